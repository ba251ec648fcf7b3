//! A lane of the timeline: one process of the trace-event format.

use npuprof_base::Nanos;
use npuprof_base::intervals::Interval;

use crate::{Part, Value};

#[derive(Clone, Debug)]
pub struct Process {
    pub id: u64,
    pub name: String,
    /// `CPU` or `NPU 3`.
    pub label: String,
    pub sort_index: u32,
}

impl Process {
    /// A lane of the host, or of a device, in the profiled process `pid`. Viewers take the id apart again.
    pub fn new(pid: u32, device: Option<u16>, name: impl Into<String>, sort_index: u32) -> Self {
        const HOST: u16 = 31;
        let id = u64::from(pid << 10 | sort_index << 5 | u32::from(device.unwrap_or(HOST)));
        Self { id, name: name.into(), label: device.map_or("CPU".into(), |id| format!("NPU {id}")), sort_index }
    }
}

#[derive(Clone, Debug)]
pub struct Thread {
    pub id: i64,
    pub name: String,
    pub sort_index: Option<i64>,
}

#[derive(Clone, Copy, Debug)]
pub enum Phase<'a> {
    Span {
        duration: Nanos,
    },
    Instant,
    /// Each argument is one series.
    Counter,
    /// The two ends of an arrow have one category and one id.
    FlowStart {
        id: Value<'a>,
    },
    /// A point on the way of an arrow that goes on.
    FlowStep {
        id: Value<'a>,
    },
    FlowEnd {
        id: Value<'a>,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    pub phase: Phase<'a>,
    pub name: Value<'a>,
    pub thread: i64,
    pub time: Nanos,
    /// A word of our own.
    pub category: Option<&'a str>,
    pub args: &'a [(Value<'a>, Value<'a>)],
}

impl<'a> Event<'a> {
    #[inline]
    pub fn new(phase: Phase<'a>, name: impl Into<Value<'a>>, thread: impl Into<i64>, time: Nanos) -> Self {
        Self { phase, name: name.into(), thread: thread.into(), time, category: None, args: &[] }
    }

    #[inline]
    pub fn span(name: impl Into<Value<'a>>, thread: impl Into<i64>, start: Nanos, end: Nanos) -> Self {
        Self::new(Phase::Span { duration: end - start }, name, thread, start)
    }

    #[inline]
    pub fn counter(name: impl Into<Value<'a>>, time: Nanos) -> Self {
        Self::new(Phase::Counter, name, 0, time)
    }

    #[inline]
    pub fn category(self, category: &'a str) -> Self {
        Self { category: Some(category), ..self }
    }

    #[inline]
    pub fn args(self, args: &'a [(Value<'a>, Value<'a>)]) -> Self {
        Self { args, ..self }
    }
}

/// Where a lane's events go.
pub trait Events {
    fn add(&mut self, event: &Event);
}

pub type EmitEvents<'a> = dyn Fn(usize, &mut dyn Events) + Send + Sync + 'a;

pub struct Lane<'a> {
    /// Its switch in the file given to `--reports`.
    pub switch: &'static str,
    pub process: Process,
    /// Whether to name the process even though an earlier lane of the file has the same one.
    pub repeats_process: bool,
    pub threads: Vec<Thread>,
    pub parts: Vec<Part<EmitEvents<'a>>>,
    /// A timeline file that has this lane beside the main one, such as `step_trace`.
    pub also_in: Option<&'static str>,
}

impl<'a> Lane<'a> {
    pub fn new(switch: &'static str, process: Process) -> Self {
        Self { switch, process, repeats_process: false, threads: Vec::new(), parts: Vec::new(), also_in: None }
    }

    /// Names threads, which are sorted by their ids.
    pub fn threads(mut self, threads: impl IntoIterator<Item = (i64, String)>) -> Self {
        self.threads.extend(threads.into_iter().map(|(id, name)| Thread { id, name, sort_index: Some(id) }));
        self
    }

    /// Adds a few events, or none, for each index below `items`.
    pub fn events(mut self, items: usize, emit: impl Fn(usize, &mut dyn Events) + Send + Sync + 'a) -> Self {
        self.parts.push(Part { items, most_per_item: 1, emit: Box::new(emit) });
        self
    }

    /// Adds a few events, or none, for each item of a borrowed or owned list.
    pub fn each<T>(
        self,
        items: impl AsRef<[T]> + Send + Sync + 'a,
        emit: impl Fn(&T, &mut dyn Events) + Send + Sync + 'a,
    ) -> Self {
        self.events(items.as_ref().len(), move |index, events| emit(&items.as_ref()[index], events))
    }

    pub fn also_in(self, file: &'static str) -> Self {
        Self { also_in: Some(file), ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.parts.iter().all(|part| part.items == 0)
    }
}

/// Passes on the events that touch a window of time.
struct Within<'e> {
    window: Interval,
    events: &'e mut dyn Events,
}

impl Events for Within<'_> {
    fn add(&mut self, event: &Event) {
        let duration = if let Phase::Span { duration } = event.phase { duration } else { 0 };
        if event.time < self.window.end
            && (event.time >= self.window.start || event.time + duration > self.window.start)
        {
            self.events.add(event);
        }
    }
}

impl Lane<'_> {
    /// Keeps only the events that touch a window. A span that reaches into it stays whole.
    pub fn cut(&mut self, window: Interval) {
        for part in &mut self.parts {
            let emit = std::mem::replace(&mut part.emit, Box::new(|_, _| {}));
            part.emit = Box::new(move |item, events| emit(item, &mut Within { window, events }));
        }
    }
}
