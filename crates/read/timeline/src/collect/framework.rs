//! PyTorch's events on the host. torch_npu joins the items of a list into one string, and Kineto writes an array.

use npuprof_exported::{collection_kind, is_backward, python_kind};
use npuprof_model::{Category, HostSpan, Interval, SpanKind, Step, Strings, Tensors};

use super::{Collector, Shared};
use crate::event::{Arg, Event, integer};
use crate::scan::{items, unescape};

impl Collector<'_> {
    pub(super) fn add_operator(&mut self, event: &Event, span: Interval) {
        let (shared, thread) = (self.shared, event.thread());
        let causal = is_causal(event);
        let flags = [
            event.has(Arg::KinetoId),
            is_backward(event.integer(Arg::ForwardThread)),
            causal.is_some(),
            causal == Some(true),
        ];
        let [dims, types, stack, flops] =
            [Arg::InputDims, Arg::InputTypes, Arg::Stack, Arg::Flops].map(|arg| event.raw(arg));
        let key = [event.category, &thread.to_le_bytes(), &flags.map(u8::from), event.name, dims, types, stack, flops];
        let kind = self.kinds.get(key, || shared.host.kind(&operator_kind(shared, event)));
        self.records.spans.push(HostSpan::new(kind, span.start, span.end, event.id_in(Arg::Sequence)));
    }

    pub(super) fn add_python(&mut self, event: &Event, span: Interval) {
        let (Shared { strings, host, .. }, thread) = (self.shared, event.thread());
        let make = || host.kind(&python_kind(strings, &unescape(event.name), thread));
        let kind = self.kinds.get([b"python", &thread.to_le_bytes(), event.name], make);
        self.records.spans.push(HostSpan::new(kind, span.start, span.end, None));
    }

    pub(super) fn add_queue_or_collection(&mut self, event: &Event, span: Interval) {
        let (shared, thread) = (self.shared, event.thread());
        let kind = self.kinds.get([event.category, &thread.to_le_bytes(), event.name], || {
            let category = match event.category {
                b"enqueue" => Category::Enqueue,
                b"dequeue" => Category::Dequeue,
                _ => return shared.host.kind(&collection_kind(&shared.strings, thread)),
            };
            shared.host.kind(&SpanKind { category, name: shared.intern(event.name), thread, ..SpanKind::default() })
        });
        let number = event.integer(Arg::QueueId).map(|id| id as u32);
        self.records.spans.push(HostSpan::new(kind, span.start, span.end, number));
    }
}

fn operator_kind(Shared { strings, host, .. }: &Shared, event: &Event) -> SpanKind {
    let name = unescape(event.name);
    let category = match event.category {
        b"user_annotation" => Category::Annotation,
        b"cpu_op" if event.has(Arg::KinetoId) && Step::number_in(&name).is_none() => Category::Operator,
        _ => Category::of_operator(&name),
    };
    SpanKind {
        category,
        name: strings.intern(&name),
        thread: event.thread(),
        inputs: inputs(strings, event),
        stack: host.stack(strings, &event.text(Arg::Stack)),
        is_backward: is_backward(event.integer(Arg::ForwardThread)),
        is_causal: is_causal(event),
        flops: event.integer(Arg::Flops).and_then(|flops| flops.try_into().ok()).filter(|&flops| flops > 0),
        ..SpanKind::default()
    }
}

fn inputs(strings: &Strings, event: &Event) -> Tensors {
    let dims = event.raw(Arg::InputDims);
    if !dims.starts_with(b"[") {
        return Tensors::parse(strings, &unescape(dims), &event.text(Arg::InputTypes), "");
    }
    Tensors {
        shapes: items(dims).map(|shape| items(shape).filter_map(integer).collect()).collect(),
        data_types: items(event.raw(Arg::InputTypes)).map(|name| strings.intern(&unescape(name))).collect(),
        formats: Vec::new(),
    }
}

/// In PyTorch's attention operators, forward and backward, `is_causal` is the first flag after the dropout rate,
/// which is their first fractional argument.
fn is_causal(event: &Event) -> Option<bool> {
    let is_named = |word: &[u8]| event.name.windows(word.len()).any(|part| part == word);
    if !event.has(Arg::ConcreteInputs) || !is_named(b"attention") && !is_named(b"flash_attn") {
        return None;
    }
    let mut after_dropout = items(event.raw(Arg::ConcreteInputs)).skip_while(|value| !value.contains(&b'.'));
    after_dropout.find(|value| matches!(*value, b"True" | b"False")).map(|flag| flag == b"True")
}
