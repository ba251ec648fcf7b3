//! The events that CANN's profiler writes: calls, tasks, collectives, markers, iterations and counters.

use npuprof_exported::{Movement, Transfer, Work, add_points, call_kind, core_of, name_collective, recorded};
use npuprof_model::{Collective, HostSpan, Interval, Kernel, Launched, Marker, Nanos, Op, Quantity, Task};

use super::{Collector, Named, Shared};
use crate::event::{Arg, Event};
use crate::records::{Iteration, Unexplained};
use crate::scan::{Scanner, unescape};

/// Whether a span is in the overlap analysis or in the lane of one core, which only retell the tasks.
#[inline]
pub(super) fn is_derived(event: &Event) -> bool {
    let is_overlap = matches!(event.name, b"Computing" | b"Free" | b"Communication" | b"Communication(Not Overlapped)");
    is_overlap && event.category.is_empty() && event.all_args.len() <= b"{ }".len() || event.has(Arg::Core)
}

/// The level of a call by its name, which is all that the oldest versions give.
fn level_in(name: &[u8]) -> Option<&'static str> {
    let levels =
        [("AscendCL@", "acl"), ("Runtime@", "runtime"), ("Model@", "model"), ("Node@", "node"), ("Hccl@", "hccl")];
    levels.into_iter().find(|(prefix, _)| name.starts_with(prefix.as_bytes())).map(|(_, level)| level)
}

fn launched(event: &Event) -> Launched {
    Launched { call: event.id_in(Arg::Call), graph: event.id_in(Arg::Model), ..Launched::default() }
}

impl Collector<'_> {
    pub(super) fn add_cann_span(&mut self, event: &Event, span: Interval) {
        if event.has(Arg::Level) {
            self.add_call(event, span);
        } else if event.has(Arg::TaskType) {
            self.add_task(event, span);
        } else if event.has(Arg::TransferType) {
            self.add_transfer(event, span);
        } else if event.has(Arg::MarkerType) {
            self.add_marker(event, span);
        } else if level_in(event.name).is_some() {
            self.add_call(event, span);
        } else if event.has(Arg::Algorithm) || event.has(Arg::Call) {
            self.add_collective(event, span);
        } else {
            let unexplained = Unexplained { span, name: self.shared.intern(event.name), thread: event.thread() };
            self.records.lane(event.process()).unexplained.push(unexplained);
        }
    }

    /// A call's name has its level before it, as in `Runtime@KernelLaunch`.
    fn add_call(&mut self, event: &Event, span: Interval) {
        let (Shared { strings, host, .. }, thread) = (self.shared, event.thread());
        let kind = self.kinds.get([b"call", &thread.to_le_bytes(), event.name, event.raw(Arg::Level)], || {
            let title = unescape(event.name);
            let name = title.split_once('@').map_or(&*title, |(_, name)| name);
            let stated = event.text(Arg::Level);
            let level = recorded(&stated).or(level_in(event.name)).unwrap_or_default();
            host.kind(&call_kind(strings, name, level, thread))
        });
        self.records.spans.push(HostSpan::new(kind, span.start, span.end, event.id_in(Arg::Call)));
    }

    fn add_task(&mut self, event: &Event, span: Interval) {
        let shared = self.shared;
        let Named { work, name, op } = self.names.get([b"task", event.name, event.raw(Arg::TaskType)], || {
            let (text, task_type) = (unescape(event.name), event.text(Arg::TaskType));
            let (work, name) = (Work::of_event(&text, &task_type), shared.strings.intern(&text));
            let core = core_of(&task_type).map(|core| shared.strings.intern(core));
            let op = || (shared.op(Op { name, core, ..Op::default() }), Op::name_communicates(&text));
            Named { work, name, op: (work == Work::Kernel).then(op) }
        });
        let (thread, launched) = (event.thread(), launched(event));
        let stream = event.id_in(Arg::Stream).unwrap_or(thread);
        let lane = self.records.lane(event.process());
        if stream != thread {
            lane.stream_threads.insert(stream, thread);
        }
        if let Some((op, communicates)) = op {
            let task = event.id_in(Arg::Task);
            lane.kernels.push(Kernel { span, launched, op, stream, task, layer: None, communicates });
        } else if let Work::Task(kind) = work {
            lane.tasks.push(Task { span, launched, name, stream, kind });
        }
    }

    fn add_transfer(&mut self, event: &Event, span: Interval) {
        let bytes = event.integer(Arg::Bytes).and_then(|bytes| bytes.try_into().ok()).unwrap_or(0);
        self.records.lane(event.process()).transfers.push(Transfer {
            span,
            collective: u32::MAX,
            plane: event.thread(),
            stream: event.id_in(Arg::Stream).unwrap_or(0),
            own_rank: event.id_in(Arg::OwnRank),
            other_rank: event.id_in(Arg::OtherRank),
            bytes,
            movement: Movement::of(event.name, event.raw(Arg::Transport), event.raw(Arg::Link), bytes),
        });
    }

    fn add_collective(&mut self, event: &Event, span: Interval) {
        let strings = &self.shared.strings;
        let word = |arg| recorded(&event.text(arg)).map(|text| strings.intern(text));
        let elements = event.integer(Arg::Elements).and_then(|count| u64::try_from(count).ok());
        let collective = Collective {
            span,
            launched: launched(event),
            group_size: event.id_in(Arg::GroupSize).filter(|&size| size > 0),
            elements: elements.filter(|&count| count != u64::from(u32::MAX)),
            data_type: word(Arg::DataType),
            algorithm: word(Arg::Algorithm),
            is_retried: event.raw(Arg::Retry) == b"yes",
            ..name_collective(strings, &unescape(event.name))
        };
        self.records.lane(event.process()).collectives.push((event.thread(), collective));
    }

    fn add_marker(&mut self, event: &Event, span: Interval) {
        self.records.markers.push(Marker {
            span,
            name: self.shared.intern(event.name),
            domain: event.has(Arg::Domain).then(|| self.shared.intern(event.raw(Arg::Domain))),
            thread: event.thread(),
            is_range: !event.raw(Arg::MarkerType).starts_with(b"marker") || span.start < span.end,
            runs: Vec::new(),
        });
    }

    pub(super) fn add_iteration(&mut self, event: &Event, span: Interval) {
        if let Some(id) = event.id_in(Arg::Iteration) {
            let iteration = Iteration { span, id: id.into(), thread: event.thread() };
            self.records.lane(event.process()).iterations.push(iteration);
        }
    }

    /// Each argument of a counter is a sample of a series of its own.
    pub(super) fn add_samples(&mut self, event: &Event, time: Nanos) {
        let Self { shared, records, quantities, .. } = self;
        let add = |scanner: &mut Scanner, key: &[u8]| {
            let value = scanner.value()?;
            let wanted = quantities.get([event.name, key], || quantity(shared, &unescape(event.name), &unescape(key)));
            let number = || str::from_utf8(value).ok()?.parse::<f64>().ok().filter(|number| number.is_finite());
            if let Some(((quantity, factor), number)) = wanted.and_then(|wanted| Some((wanted, number()?))) {
                add_points(&mut records.lane(event.process()).series, quantity, [(time, number * factor)]);
            }
            Ok(())
        };
        Scanner::new(event.all_args).object(add).ok();
    }
}

/// What an argument of a counter measures, and the factor to the model's unit. `None` if it is not needed.
fn quantity(Shared { strings, needs, .. }: &Shared, counter: &str, key: &str) -> Option<(Quantity, f64)> {
    match (counter, key) {
        ("AI Core Freq" | "AI Core Freq Die 0", "MHz") => Some((Quantity::Frequency, 1.0)),
        ("APP/Memory", "KB") => needs.memory.then_some((Quantity::UsedByApplication, 1024.0)),
        ("Device/Memory", "KB") => needs.memory.then_some((Quantity::UsedOnDevice, 1024.0)),
        (_, "acc_id") => None,
        _ if !needs.series => None,
        _ if key == "value" || key == counter => Some((Quantity::Other(strings.intern(counter)), 1.0)),
        _ => Some((Quantity::Other(strings.intern(&format!("{counter}: {key}"))), 1.0)),
    }
}
