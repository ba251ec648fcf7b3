//! The nodes of the host: one chain for the program's threads, which take turns, and one for the queue's launcher.

use npuprof_base::Nanos;
use npuprof_model::{Category, Interval, SpanId, Step};
use rustc_hash::FxHashMap;

use super::build::{After, Builder, LONGEST_LAG};
use super::events::{Events, asked_at};
use super::stretches::LEAST_PIECE;
use super::{BETWEEN_OPERATORS, SETUP, Site, Work};

/// With so many tasks under way a queue may be full, and a slow launch is only waiting for room.
const FULL_QUEUE: usize = 1000;
/// From the end of the device's work until the host wakes.
const WAKING: Nanos = 8_000;

#[derive(Clone, Copy)]
struct Place {
    node: u32,
    /// The span in which the thread was.
    span: Option<SpanId>,
}

pub(super) struct Threads {
    program: Option<Place>,
    /// It tells the program's thread until the chain has a span of its own.
    first_span: Option<SpanId>,
    launcher: Option<Place>,
    /// The dequeue that the launcher was last in.
    dequeue: Option<SpanId>,
    /// The node of each enqueue that has yet to be taken out.
    asks: FxHashMap<SpanId, u32>,
    /// The node of each launch, once it has one.
    pub launches: Vec<Option<u32>>,
    pub launched: usize,
    /// The ends and the nodes of the program's synchronisations.
    synchronised: Vec<(Nanos, u32)>,
    /// A running mean of the stretches between launches while no queue is full.
    usual_stretch: Nanos,
    step_starts: Vec<Nanos>,
    pub step_edges: Vec<[Option<u32>; 2]>,
    pub work_by_step: Vec<Nanos>,
}

impl Threads {
    pub fn new(events: &Events, steps: &[Step]) -> Self {
        Self {
            program: None,
            first_span: events
                .launches
                .iter()
                .find_map(|launch| launch.queue.map(|(enqueue, _)| enqueue).or(launch.cause)),
            launcher: None,
            dequeue: None,
            asks: FxHashMap::default(),
            launches: vec![None; events.launches.len()],
            launched: 0,
            synchronised: Vec::new(),
            usual_stretch: LONGEST_LAG,
            step_starts: steps.iter().map(|step| step.host.unwrap_or(step.window).start).collect(),
            step_edges: vec![[None; 2]; steps.len()],
            work_by_step: vec![0; steps.len()],
        }
    }

    pub fn synchronised_by(&self, time: Nanos) -> Option<u32> {
        self.synchronised[..self.synchronised.partition_point(|&(end, _)| end <= time)].last().map(|&(_, node)| node)
    }
}

impl Builder<'_> {
    pub fn count_host_work(&mut self, node: u32) {
        let (end, node) = (self.end_of(node), self.graph.nodes[node as usize]);
        if self.labels.all[node.label as usize].work.is_on_host() {
            let step = self.threads.step_starts.partition_point(|&start| start < end).saturating_sub(1);
            self.threads.work_by_step[step] = self.threads.work_by_step[step].saturating_add(node.work);
        }
    }

    /// The host works until `end`, where it is in `span`. It was in `from` before.
    fn work(&mut self, after: [After; 2], from: Option<SpanId>, end: Nanos, span: Option<SpanId>) -> Place {
        let (first, place) = (self.ends.len() as u32, self.add_work(after, from, end, span));
        self.locate_in(first, span.or(from));
        place
    }

    fn locate_in(&mut self, first: u32, span: Option<SpanId>) {
        self.locate(first, |builder| Some(Site::Thread(builder.trace.host.kind(span?).thread)));
    }

    fn add_work(&mut self, mut after: [After; 2], from: Option<SpanId>, end: Nanos, span: Option<SpanId>) -> Place {
        let label = match span {
            Some(span) => self.labels.leading_to(span),
            None => self.labels.plain(Work::Host, BETWEEN_OPERATORS),
        };
        let Some(start) = self.ready(after) else { return Place { node: self.anchor(end), span } };
        let usual = self.threads.usual_stretch;
        let is_full = self.threads.launched.saturating_sub(self.streams.done) >= FULL_QUEUE;
        let room = self.streams.ended_by(end).next().filter(|ended| is_full && ended.end > start + usual);
        if let Some(room) = room.filter(|room| end - room.end <= usual + LONGEST_LAG) {
            let own = self.add_until(after, start + usual, label);
            self.count_host_work(own);
            let blocked = self.labels.plain(Work::Blocked, "waits for room in a queue");
            return Place { node: self.add_until([Some((own, 0)), Some((room.node, 0))], end, blocked), span };
        }
        if end - start >= LEAST_PIECE {
            let mut reached = start;
            for (piece, spent_in) in self.pieces(Interval { start, end }, [from, span]) {
                let spent = match spent_in {
                    _ if self.is_setup(piece) => self.labels.plain(Work::Blocked, SETUP),
                    Some(span) => self.labels.spent_in(span),
                    // The launcher runs none of the program's code, so it was only slow to wake.
                    None if span.is_some_and(|span| self.is_launchers(span)) => label,
                    None => self.labels.plain(Work::Host, BETWEEN_OPERATORS),
                };
                let awaited = spent_in.and_then(|span| self.awaited_in(piece, span));
                let woken = awaited.map_or(piece.start, |awaited| awaited.end);
                for (until, label) in [(piece.start, label), (woken, self.joint), (piece.end, spent)] {
                    if until > reached {
                        after[1] = awaited.filter(|_| until == woken).map(|awaited| (awaited.node, 0)).or(after[1]);
                        let node = self.add_until(after, until, label);
                        self.count_host_work(node);
                        (after, reached) = ([Some((node, 0)), None], until);
                    }
                }
            }
        } else if !is_full {
            self.threads.usual_stretch += ((end - start).max(0) - usual) / 16;
        }
        let node = self.add_until(after, end, label);
        self.count_host_work(node);
        Place { node, span }
    }

    fn is_launchers(&self, span: SpanId) -> bool {
        let host = &self.trace.host;
        host.lineage(span).any(|id| host.kind(id).category == Category::Dequeue)
    }

    fn continue_program(&mut self, end: Nanos, span: Option<SpanId>) -> u32 {
        // The host worked from the start of the first step, also where it does not mark that.
        let opening = (end > self.graph.origin).then_some(Place { node: Self::ORIGIN, span: None });
        let before = self.threads.program.or(opening);
        let from = before.and_then(|at| at.span).or(self.threads.first_span);
        let place = self.work([before.map(|at| (at.node, 0)), None], from, end, span);
        self.threads.program = Some(Place { span: span.or(from), ..place });
        place.node
    }

    /// The launcher's last node, and the rest of its dequeue.
    fn launcher_done(&self) -> After {
        let (node, dequeue) = (self.threads.launcher?.node, self.threads.dequeue?);
        Some((node, (self.trace.host.span(dequeue).end - self.end_of(node)).max(0)))
    }

    /// Before the program calls the runtime itself, it waits unrecorded until the launcher has emptied the queue.
    fn call_directly(&mut self, end: Nanos, call: Option<SpanId>) -> u32 {
        let host = &self.trace.host;
        let outer =
            call.and_then(|call| host.lineage(call).take_while(|&id| host.kind(id).category == Category::Call).last());
        let called = outer.map_or(end, |outer| host.span(outer).start.min(end));
        let drained = self.launcher_done().filter(|&(node, rest)| self.end_of(node) + rest <= called);
        if let Some(((node, rest), before)) = drained.zip(self.threads.program) {
            let (since, emptied) = (self.end_of(before.node), self.end_of(node) + rest);
            if emptied > since {
                // Its own work ends with the last thing that it is known to have done.
                let ids = outer.map_or(&[][..], |outer| host.spans_of(host.kind(outer).thread));
                let latest = ids[..ids.partition_point(|&id| host.span(id).start < emptied)].last();
                let edges = latest.into_iter().flat_map(|&id| host.lineage(id)).map(|id| host.span(id));
                let known = edges.flat_map(|span| [span.start, span.end]).filter(|&edge| edge <= called).max();
                let waited = called - emptied <= LONGEST_LAG;
                let own = self.continue_program(known.filter(|_| waited).unwrap_or(called).max(since), call);
                let label = self.graph.nodes[own as usize].label;
                let node = self.add_until([Some((own, 0)), drained], called, label);
                self.locate_in(node, call);
                self.threads.program = Some(Place { node, span: call });
            }
        }
        self.continue_program(end, call)
    }

    pub fn host_passes(&mut self, step: usize, steps: &[Step], is_end: bool) {
        let Some(span) = steps[step].host else { return };
        let node = self.continue_program(if is_end { span.end } else { span.start }, None);
        self.threads.step_edges[step][usize::from(is_end)] = Some(node);
    }

    pub fn ask(&mut self, dequeue: SpanId) {
        let Some(enqueue) = self.trace.host.span(dequeue).parent else { return };
        let node = self.continue_program(asked_at(&self.trace.host, (enqueue, dequeue)), Some(enqueue));
        self.threads.asks.insert(enqueue, node);
    }

    pub fn launch(&mut self, place: u32) {
        let launch = self.events.launches[place as usize];
        let node = match launch.queue {
            Some((enqueue, dequeue)) => {
                let before = self.threads.launcher;
                let goes_on = self.threads.dequeue == Some(dequeue);
                let done = if goes_on { before.map(|at| (at.node, 0)) } else { self.launcher_done() };
                let asked = self.threads.asks.remove(&enqueue).map(|node| (node, 0));
                let at = self.work([done, asked], None, launch.at, launch.cause);
                (self.threads.launcher, self.threads.dequeue) = (Some(at), Some(dequeue));
                at.node
            }
            None => self.call_directly(launch.at, launch.cause),
        };
        self.threads.launched += 1;
        self.threads.launches[place as usize] = Some(node);
    }

    /// A call that waited for the device has returned.
    pub fn synchronise(&mut self, call: SpanId) {
        let (host, span) = (&self.trace.host, self.trace.host.span(call).span());
        let is_launcher = self.is_launchers(call);
        let before = if is_launcher { self.threads.launcher } else { self.threads.program };
        let is_in_call = |at: Place| at.span.is_some_and(|span| host.lineage(span).any(|id| id == call));
        let called = match before.filter(|at| self.end_of(at.node) > span.start) {
            // The call itself launched what it waits for.
            Some(at) if is_in_call(at) => at.node,
            // The chain went on meanwhile, so some other thread made the call.
            Some(_) => return,
            None if is_launcher => self.work([before.map(|at| (at.node, 0)), None], None, span.start, Some(call)).node,
            None => self.call_directly(span.start, Some(call)),
        };
        let awaited = self.streams.ended_by(Nanos::MAX).next().map(|ended| (ended.node, WAKING + self.events.skew));
        let label = self.labels.named(Work::Blocked, host.kind(call).name);
        let at = Place { node: self.add_until([Some((called, 0)), awaited], span.end, label), span: Some(call) };
        self.locate_in(at.node, Some(call));
        if is_launcher {
            self.threads.launcher = Some(at);
        } else {
            self.threads.program = Some(at);
            self.threads.synchronised.push((span.end, at.node));
        }
    }
}
