//! Runs the graphs of all workers again, with some of their work scaled.
//!
//! Each worker keeps its own clock. What passes between workers is only how much later than measured one of them
//! reaches a collective, and how long the others had to spare.

use npuprof_base::{LATEST, Nanos};

use crate::graph::{Edge, Graph, Join, Node};
use crate::meetings::Part;
use crate::one_offs::Cuts;
use crate::{Digest, JobGraph, Scale};

/// Where the source does not tell the time on links, all of a transfer but this much counts as such.
const USUAL_START_UP: Nanos = 15_000;

/// How a meeting went in a replay.
#[derive(Clone, Copy)]
struct Release {
    /// How much later than measured the transfer began.
    delay: Nanos,
    /// The least wait of any replayed member. It was for one that is not replayed.
    unexplained: Nanos,
    /// The worker that came last, and its node.
    last: (usize, u32),
    /// The longest time on links of any member, as measured and as scaled.
    link: [Nanos; 2],
}

/// One worker in a replay.
#[derive(Default)]
pub(crate) struct Run {
    /// When each node ended, counted from the graph's origin.
    pub ends: Vec<Nanos>,
    /// For each label, the factors of its work and of its lags.
    factors: Vec<[f64; 2]>,
    /// For each kind of call, the factors of its time on links and of the rest of its transfer.
    call_factors: Vec<[f64; 2]>,
    finished: usize,
}

pub(crate) struct Replay<'a> {
    pub job: &'a JobGraph<'a>,
    pub runs: Vec<Run>,
    releases: Vec<Option<Release>>,
}

/// Times are kept far from the limits of their type, whatever the factors.
#[inline]
fn scaled(time: Nanos, factor: f64) -> Nanos {
    if factor == 1.0 { time } else { ((time as f64 * factor) as Nanos).clamp(-LATEST / 4, LATEST / 4) }
}

impl Run {
    fn new(place: usize, worker: &Digest, scales: &[Scale]) -> Self {
        let Some(graph) = &worker.graph else { return Self::default() };
        let own: Vec<_> = scales.iter().filter(|scale| scale.applies_to(place, worker)).collect();
        let factor = |covers: &dyn Fn(&Scale) -> bool| {
            own.iter().filter(|scale| covers(scale)).map(|scale| scale.factor).product()
        };
        let factors = graph.labels.iter().map(|label| {
            let work = factor(&|scale| scale.target.covers(graph, label));
            [work, if label.work.is_on_host() { work } else { 1.0 }]
        });
        let call_factors = (worker.calls.kinds.iter())
            .map(|kind| [0, 1].map(|part| factor(&|scale| scale.target.covers_call(worker, kind)[part])));
        let ends = Vec::with_capacity(graph.nodes.len());
        Self { ends, factors: factors.collect(), call_factors: call_factors.collect(), finished: 0 }
    }

    /// When one of a node's edges lets it begin.
    #[inline]
    pub fn ready(&self, node: &Node, edge: Edge) -> Option<Nanos> {
        Some(self.ends[edge.node()?].saturating_add(scaled(edge.1.into(), self.factors[node.label as usize][1])))
    }

    #[inline]
    fn run(&mut self, node: &Node) {
        let start = self.ready(node, node.after[0]).max(self.ready(node, node.after[1])).unwrap_or(0);
        let end = start.saturating_add(scaled(node.work, self.factors[node.label as usize][0]));
        self.ends.push(end.clamp(-LATEST / 4, LATEST / 4));
    }
}

impl<'a> Replay<'a> {
    pub fn of(job: &'a JobGraph<'a>, scales: &[Scale]) -> Self {
        Self::with_cuts(job, scales, &Cuts::default())
    }

    pub fn with_cuts(job: &'a JobGraph<'a>, scales: &[Scale], cuts: &Cuts) -> Self {
        let runs = job.workers.iter().enumerate().map(|(place, worker)| Run::new(place, worker, scales)).collect();
        let mut replay = Self { job, runs, releases: vec![None; job.meetings.count()] };
        for &(worker, stop) in &job.schedule.turns {
            let (worker, stop) = (worker as usize, stop as usize);
            let Some(graph) = &job.workers[worker].graph else { continue };
            let nodes = cuts.nodes.get(&worker).unwrap_or(&graph.nodes);
            while replay.runs[worker].ends.len() < stop {
                let run = &mut replay.runs[worker];
                let join = graph.joins.get(run.finished).filter(|join| (join.finish as usize) < stop);
                let plain = &nodes[run.ends.len()..join.map_or(stop, |join| join.finish as usize)];
                plain.iter().for_each(|node| run.run(node));
                if let Some(join) = join {
                    let end = replay.finish(worker, graph, join, cuts);
                    replay.runs[worker].ends.push(end.clamp(-LATEST / 4, LATEST / 4));
                    replay.runs[worker].finished += 1;
                }
            }
        }
        replay
    }

    /// A part's time on links as measured and as scaled, and the factor of the rest of its transfer.
    fn link_time(&self, part: &Part) -> ([Nanos; 2], f64) {
        let (call, transfer) = (self.job.call(part), self.job.transfer(part));
        let link = call.link_time().unwrap_or(transfer - USUAL_START_UP).clamp(0, transfer);
        let [factor, rest] = self.runs[part.worker as usize].call_factors[call.kind as usize];
        ([link, scaled(link, factor)], rest)
    }

    /// Members that are not replayed are taken to keep their distance from the last one that is.
    fn release(&self, meeting: usize) -> Option<Release> {
        let (mut latest, mut least_wait, mut link) = (None, Nanos::MAX, [0, 0]);
        for part in self.job.meetings.parts(meeting) {
            let worker = part.worker as usize;
            let Some((graph, place)) =
                self.job.workers[worker].graph.as_ref().zip(self.job.schedule.joins[worker][part.call as usize])
            else {
                continue;
            };
            let join = graph.joins[place as usize];
            let Some(arrival) = self.runs[worker].ends.get(join.arrival as usize) else { continue };
            let lateness = (arrival - (self.job.call(part).start - graph.origin)).saturating_sub(part.wait);
            latest = latest.filter(|&(latest, _)| latest >= lateness).or(Some((lateness, (worker, join.arrival))));
            least_wait = least_wait.min(part.wait);
            let (own, _) = self.link_time(part);
            link = [link[0].max(own[0]), link[1].max(own[1])];
        }
        latest.map(|(lateness, last)| Release {
            delay: lateness.saturating_add(least_wait),
            unexplained: least_wait,
            last,
            link,
        })
    }

    fn finish(&mut self, worker: usize, graph: &Graph, join: &Join, cuts: &Cuts) -> Nanos {
        let (meeting, part) = self.job.meetings.of(worker, join.call);
        if self.releases[meeting].is_none() {
            self.releases[meeting] = self.release(meeting);
        }
        let (delay, slowest) = self.releases[meeting].map_or((0, [0, 0]), |release| (release.delay, release.link));
        let (transfer, (own, rest)) = (self.job.transfer(part), self.link_time(part));
        // A member that stayed as long as the slowest link was busy may have been waiting for that link.
        let [link, scaled_link] = if transfer >= slowest[0] - slowest[0] / 10 { slowest } else { own };
        let released = (self.job.call(part).start - graph.origin + part.wait).saturating_add(delay);
        let arrival = self.runs[worker].ends[join.arrival as usize];
        let transfer = scaled(transfer - link, rest).saturating_add(scaled_link);
        released.max(arrival).saturating_add((transfer - cuts.transfers.get(&meeting).unwrap_or(&0)).max(0))
    }

    /// When the last replayed member reached a meeting, on the clock of one worker; how long it then waited for the
    /// others; and that member with its node.
    pub fn last_arrival(
        &self,
        worker: usize,
        graph: &Graph,
        join: &Join,
        meeting: usize,
    ) -> (Nanos, Nanos, (usize, u32)) {
        let (own, (_, part)) = (self.runs[worker].ends[join.arrival as usize], self.job.meetings.of(worker, join.call));
        let measured = self.job.call(part).start - graph.origin + part.wait;
        let last = self.releases[meeting]
            .map(|release| (measured.saturating_add(release.delay) - release.unexplained, release.last));
        let (time, last) = last.filter(|&(time, _)| time > own).unwrap_or((own, (worker, join.arrival)));
        (time, self.releases[meeting].map_or(0, |release| release.unexplained), last)
    }

    /// The start and the end of each step of a worker that counts.
    pub fn steps(&self, worker: usize) -> impl Iterator<Item = [Nanos; 2]> {
        let graph = self.job.workers[worker].graph.iter();
        let steps = graph.flat_map(move |graph| &graph.steps[self.job.schedule.counted[worker].clone()]);
        steps.map(move |step| [step.begin, step.end].map(|node| self.runs[worker].ends[node as usize]))
    }

    pub fn mean_step(&self) -> Option<Nanos> {
        let (mut time, mut weight) = (0, 0);
        for ((worker, run), counted) in self.job.workers.iter().zip(&self.runs).zip(&self.job.schedule.counted) {
            for step in worker.graph.iter().flat_map(|graph| &graph.steps[counted.clone()]) {
                let duration = run.ends[step.end as usize] - run.ends[step.begin as usize];
                (time, weight) =
                    (time + i128::from(duration) * i128::from(step.weight), weight + i128::from(step.weight));
            }
        }
        i128::checked_div(time, weight).map(|mean| mean as Nanos)
    }
}
