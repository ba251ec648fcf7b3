//! The spans on the host: CANN's calls, and PyTorch's operators, queue, Python frames and garbage collections.

use npuprof_base::{LargeVec, order};
use npuprof_exported::{call_kind, collection_kind, is_backward, python_kind};
use npuprof_model::{
    Category, Host, HostBuilder, HostSpan, Interval, Launched, Nanos, SpanKind, StackId, Step, Sym, Tensors,
};
use rustc_hash::FxHashMap;

use crate::export::Export;
use crate::sqlite::Value;

/// What the rows of one kind of span in `PYTORCH_API` have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FrameworkKind {
    name: Sym,
    thread: u32,
    api_type: Option<u32>,
    is_backward: bool,
    /// The shapes and the types of the inputs. Schema 1.0 has each in the other's column.
    inputs: [Sym; 2],
    chain: Option<u32>,
}

/// The thread and the start of the operator that made each call, for a file that lacks the calls.
pub struct Callers(Vec<(u32, u32, Nanos)>);

impl Callers {
    pub fn link<'a>(&self, host: &Host, work: impl Iterator<Item = &'a mut Launched>) {
        for launched in work.filter(|launched| launched.cause.is_none()) {
            let place = launched.call.and_then(|call| self.0.binary_search_by_key(&call, |caller| caller.0).ok());
            launched.cause = place.and_then(|place| host.innermost(self.0[place].1, self.0[place].2));
        }
    }
}

pub fn read(export: &Export) -> (Host, Callers) {
    let (builder, mut spans) = (HostBuilder::default(), LargeVec::new());
    add_calls(export, &builder, &mut spans);
    let callers = add_framework(export, &builder, &mut spans);
    export.database.events(
        "GC_RECORD",
        ["startNs", "endNs", "globalTid"],
        |&[start, end, thread]| Some((start.until(end)?, thread.thread())),
        |(Interval { start, end }, thread)| {
            spans.push(HostSpan::new(builder.kind(&collection_kind(&export.strings, thread)), start, end, None));
        },
    );
    (builder.build(spans), callers)
}

fn add_calls(export: &Export, builder: &HostBuilder, spans: &mut LargeVec<HostSpan>) {
    let (levels, mut kinds) = (export.enumeration("ENUM_API_TYPE"), FxHashMap::default());
    export.database.events(
        "CANN_API",
        ["startNs", "endNs", "connectionId", "name", "type", "globalTid"],
        |&[start, end, id, name, level, thread]| {
            Some((start.until(end)?, id.id(), (export.sym(name), level.id(), thread.thread())))
        },
        |(span, id, key @ (name, level, thread))| {
            let kind = *kinds.entry(key).or_insert_with(|| {
                let strings = &export.strings;
                builder.kind(&call_kind(strings, &strings[name], levels.name(level.map(i64::from)), thread))
            });
            spans.push(HostSpan::new(kind, span.start, span.end, id));
        },
    );
}

fn add_framework(export: &Export, builder: &HostBuilder, spans: &mut LargeVec<HostSpan>) -> Callers {
    let (types, stacks) = (export.enumeration("ENUM_API_TYPE"), stacks(export, builder));
    let pair = |&[id, connection]: &[Value; 2]| Some((id.id()?, connection.integer()? as u32));
    let mut connections = export.database.all("CONNECTION_IDS", ["id", "connectionId"], pair);
    order::sort_by_key(&mut connections, |&(id, _)| id);
    let (mut kinds, mut callers, mut place) = (FxHashMap::default(), Vec::new(), 0);
    export.database.events(
        "PYTORCH_API",
        [
            "startNs",
            "endNs",
            "globalTid",
            "connectionId",
            "name",
            "sequenceNumber",
            "fwdThreadId",
            "inputShapes",
            "inputDtypes",
            "callchainId",
            "type",
        ],
        |&[start, end, thread, connection, name, sequence, forward, shapes, data_types, chain, api_type]| {
            let kind = FrameworkKind {
                name: export.sym(name),
                thread: thread.thread(),
                api_type: api_type.id(),
                is_backward: is_backward(forward.integer()),
                inputs: [shapes, data_types].map(|list| export.sym(list)),
                chain: chain.id(),
            };
            Some((start.until(end)?, connection.id(), sequence.id(), kind))
        },
        |(span, connection, sequence, key)| {
            let (kind, category) = *kinds.entry(key).or_insert_with(|| {
                let stack = key.chain.and_then(|chain| stacks.get(&chain)).copied();
                let kind = framework_kind(export, key, types.name(key.api_type.map(i64::from)), stack);
                (builder.kind(&kind), kind.category)
            });
            let mut connected = connection.into_iter().flat_map(|wanted| {
                place = order::partition_near(&connections, place, |&(id, _)| id < wanted);
                connections[place..].iter().take_while(move |&&(id, _)| id == wanted).map(|&(_, other)| other)
            });
            let number = if category.is_operator() {
                callers.extend(connected.map(|call| (call, key.thread, span.start)));
                sequence
            } else {
                connected.next()
            };
            spans.push(HostSpan::new(kind, span.start, span.end, number));
        },
    );
    order::sort_by_key(&mut callers, |&caller| caller);
    Callers(callers)
}

fn framework_kind(export: &Export, key: FrameworkKind, api_type: &str, stack: Option<StackId>) -> SpanKind {
    let (strings, FrameworkKind { thread, is_backward, .. }) = (&export.strings, key);
    let name = &strings[key.name];
    let category = match (api_type, name.split('@').next()) {
        ("trace", _) => return python_kind(strings, name, thread),
        ("queue" | "", Some("Enqueue")) => Category::Enqueue,
        ("queue" | "", Some("Dequeue")) => Category::Dequeue,
        _ => Category::of_operator(name),
    };
    let [mut shapes, mut data_types] = key.inputs.map(|list| if list == Sym::NA { "" } else { &strings[list] });
    if shapes.contains(char::is_alphabetic) {
        (shapes, data_types) = (data_types, shapes);
    }
    let inputs = Tensors::parse(strings, shapes, data_types, "");
    SpanKind { category, name: key.name, thread, inputs, stack, is_backward, ..SpanKind::default() }
}

fn stacks(export: &Export, builder: &HostBuilder) -> FxHashMap<u32, StackId> {
    let frame = |&[id, depth, text]: &[Value; 3]| Some((id.id()?, depth.id()?, export.sym(text)));
    let mut frames = export.database.all("PYTORCH_CALLCHAINS", ["id", "stackDepth", "stack"], frame);
    order::sort_by_key(&mut frames, |&(id, depth, _)| (id, depth));
    // torch_npu gives each call a chain of its own, so most chains repeat.
    let mut known = FxHashMap::<Vec<Sym>, _>::default();
    let stack = |chain: &[(u32, u32, Sym)]| {
        let stack = *known.entry(chain.iter().map(|frame| frame.2).collect()).or_insert_with_key(|frames| {
            let texts: Vec<_> = frames.iter().map(|&frame| &export.strings[frame]).collect();
            builder.stack(&export.strings, &texts.join(";"))
        });
        Some((chain[0].0, stack?))
    };
    frames.chunk_by(|a, b| a.0 == b.0).filter_map(stack).collect()
}

/// The steps of `STEP_TIME`, each with its time on the device. A trace prefers PyTorch's ranges where it has them.
pub fn steps(export: &Export, work: impl Iterator<Item = (Nanos, Interval)>) -> Vec<Step> {
    let step = |&[id, start, end]: &[Value; 3]| Some((id.integer()?.try_into().ok()?, start.until(end)?));
    let mut marks = export.database.all("STEP_TIME", ["id", "startNs", "endNs"], step);
    marks.sort_by_key(|(_, span)| span.start);
    Step::marked_on_host(marks, work)
}
