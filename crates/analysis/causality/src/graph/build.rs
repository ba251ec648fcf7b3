//! Makes the graph from the events, one after the other.

use npuprof_base::Nanos;
use npuprof_model::{Device, Interval, Intervals, Step, Trace};

use super::device::Streams;
use super::events::{Event, Events};
use super::host::Threads;
use super::labels::Labels;
use super::{Edge, Graph, Node, Site, StepNodes, UNRECORDED, Work};
use crate::Options;

/// A delay of more than this is no lag between two nodes, but work that needs a name.
pub(super) const LONGEST_LAG: Nanos = 20_000;

/// A node, and the usual lag after it.
pub(super) type After = Option<(u32, Nanos)>;

pub(super) struct Builder<'a> {
    pub trace: &'a Trace,
    pub device: &'a Device,
    pub events: &'a Events,
    /// For each of the device's kernels.
    pub is_fusible: &'a [bool],
    pub setup: Intervals,
    pub graph: Graph,
    /// When each node was measured to end.
    pub ends: Vec<Nanos>,
    pub labels: Labels<'a>,
    pub threads: Threads,
    pub streams: Streams,
    /// The label of nodes that only join others.
    pub joint: u32,
    /// The label of delays for which no launch is recorded.
    pub unrecorded: u32,
    has_sites: bool,
}

impl Graph {
    /// The graph of some steps and the time between them. `calls` are places among the device's collectives.
    pub(crate) fn of(
        (trace, device): (&Trace, &Device),
        steps: &[Step],
        calls: &[usize],
        is_fusible: &[bool],
        options: &Options,
    ) -> Option<Self> {
        let window = steps.first()?.window.hull(steps.last()?.window);
        // The host did not stop at the edges of inferred steps, which may well lie inside a synchronising call.
        let steps: Vec<_> =
            steps.iter().map(|step| Step { host: step.host.filter(|_| !step.inferred), ..*step }).collect();
        let steps = &steps[..];
        let events = Events::of(trace, device, steps, calls, window);
        let mut labels = Labels::new(trace, options.modules);
        let joint = labels.plain(Work::Task, "unexplained delays on the device");
        let unrecorded = labels.plain(Work::Host, UNRECORDED);
        let graph = Self { origin: window.start, has_launches: !events.launches.is_empty(), ..Self::default() };
        let (threads, streams) = (Threads::new(&events, steps), Streams::new(&events));
        let (events, ends, has_sites) = (&events, Vec::new(), options.has_sites);
        let mut builder = Builder {
            trace,
            device,
            events,
            is_fusible,
            setup: device.setup.iter().copied().collect(),
            graph,
            ends,
            labels,
            threads,
            streams,
            joint,
            unrecorded,
            has_sites,
        };
        builder.anchor(window.start);
        for &(_, event) in &events.order {
            match event {
                Event::HostBeginsStep(step) => builder.host_passes(step as usize, steps, false),
                Event::HostEndsStep(step) => builder.host_passes(step as usize, steps, true),
                Event::Ask(dequeue) => builder.ask(dequeue),
                Event::Launch(launch) => builder.launch(launch),
                Event::Synchronised(call) => builder.synchronise(call),
                Event::Arrival(item) => builder.arrive(item),
                Event::ItemEnds(item) => builder.end_item(item),
            }
        }
        builder.add_steps(steps);
        let Builder { mut graph, labels, .. } = builder;
        graph.nodes.shrink_to_fit();
        Some(Self { labels: labels.all, texts: labels.texts, ..graph })
    }
}

impl Builder<'_> {
    /// The first node, which stands for all that came before the first step.
    pub const ORIGIN: u32 = 0;

    pub fn end_of(&self, node: u32) -> Nanos {
        self.ends[node as usize]
    }

    /// When the usual lags would have let a node begin.
    pub fn ready(&self, after: [After; 2]) -> Option<Nanos> {
        after.into_iter().flatten().map(|(node, lag)| self.end_of(node) + lag).max()
    }

    fn push(&mut self, node: Node, end: Nanos) -> u32 {
        self.graph.nodes.push(node);
        self.ends.push(end);
        self.ends.len() as u32 - 1
    }

    /// Tells where the nodes from `first` on ran.
    #[inline]
    pub fn locate(&mut self, first: u32, site: impl FnOnce(&Self) -> Option<Site>) {
        if self.has_sites {
            let site = site(self).unwrap_or_default();
            self.graph.sites.resize(first as usize, Site::Unknown);
            self.graph.sites.resize(self.ends.len(), site);
        }
    }

    /// A node that keeps its time whatever changes.
    pub fn anchor(&mut self, time: Nanos) -> u32 {
        self.push(Node { work: time - self.graph.origin, label: self.joint, after: [Edge::NONE; 2] }, time)
    }

    /// A node that worked in `span`. Whichever of `after` was ready last held it up until then.
    pub fn add(&mut self, after: [After; 2], span: Interval, label: u32) -> u32 {
        let ready = self.ready(after);
        let edge = |after: After| {
            let (node, usual) = after?;
            let measured = span.start - self.end_of(node);
            let lag = if Some(self.end_of(node) + usual) == ready { measured } else { usual.min(measured) };
            Some(Edge(node as i32, lag.try_into().ok()?))
        };
        let mut edges = after.map(|after| edge(after).unwrap_or(Edge::NONE));
        let is_tight =
            |edge: &Edge| edge.node().is_some_and(|node| self.ends[node] + Nanos::from(edge.1) == span.start);
        // Only damaged times leave a node with nothing that explains its start.
        if !edges.iter().any(is_tight) {
            edges[1] = Edge(self.anchor(span.start) as i32, 0);
        }
        self.push(Node { work: span.duration(), label, after: edges }, span.end)
    }

    /// A node that works from when `after` lets it until `end`.
    pub fn add_until(&mut self, after: [After; 2], end: Nanos, label: u32) -> u32 {
        match self.ready(after) {
            Some(ready) => self.add(after, Interval { start: ready.min(end), end }, label),
            None => self.anchor(end),
        }
    }

    /// A step begins once the host has begun it and the one before has ended. It ends when both sides are through.
    fn add_steps(&mut self, steps: &[Step]) {
        let mut before = Self::ORIGIN;
        for (place, step) in steps.iter().enumerate() {
            let [host_begins, host_ends] = self.threads.step_edges[place];
            let mut edge = |on_host: Option<u32>, before: u32, time: Nanos| {
                let on_device = self.streams.ended_by(time).next().map(|ended| ended.node);
                let latest = on_device.filter(|&node| self.end_of(node) > self.end_of(before)).unwrap_or(before);
                // Where the host marks no steps, it is through when it has done what it did by then.
                let on_host = on_host.or_else(|| self.threads.synchronised_by(time));
                self.add_until([Some((latest, 0)), on_host.map(|node| (node, 0))], time, self.unrecorded)
            };
            let begin = edge(host_begins, before, step.window.start);
            let end = edge(host_ends, begin, step.window.end);
            let (measured, host_time) = (step.window.duration(), self.threads.work_by_step[place]);
            self.graph.steps.push(StepNodes { id: step.id, begin, end, measured, host_time, weight: StepNodes::WHOLE });
            before = end;
        }
    }
}
