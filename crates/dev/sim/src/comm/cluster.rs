//! Data-parallel training on several servers, with faults planted in it.
//!
//! ```text
//! compute    ├────── forward ──────┤                 ├ update ┤
//! side       ├ broadcast ┤
//! gradients                        ├── all-reduce ──┤
//! ```

use std::io;
use std::path::{Path, PathBuf};

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::{ASCEND_910B, Capture, Clocks, Collective, Core, Hardware, Link, MS, Operator, SECOND, Setup, SlowRank};
use crate::{Span, TaskKind, Time, Transfer, US};

const MODEL: u32 = 1;
const COMPUTE_STREAM: u16 = 2;
/// Nanoseconds between a task and the next that waits for it.
const GAP: Time = 500;
const BYTES_PER_NANOSECOND: f64 = 24.0;

#[derive(Clone, Debug)]
pub struct Cluster {
    pub hardware: Hardware,
    /// They form a ring.
    pub ranks: u32,
    /// Each server booted at another time.
    pub ranks_per_server: u32,
    /// Those of model 1, numbered from 1.
    pub iterations: u32,
    pub seed: u64,
    pub slow_rank: Option<SlowRank>,
    pub slow_link: Option<SlowLink>,
}

/// Data takes `factor` times as long from one rank to the next.
#[derive(Clone, Copy, Debug)]
pub struct SlowLink {
    pub from: u32,
    pub factor: f64,
}

/// One rank's capture, and what happened in it.
#[derive(Clone, Debug)]
pub struct Member {
    pub path: PathBuf,
    pub clocks: Clocks,
    pub iterations: Vec<Span>,
    /// In each iteration a broadcast, which computing hides, and an all-reduce, which the update waits for.
    pub collectives: Vec<Collective>,
}

impl Default for Cluster {
    fn default() -> Self {
        Self {
            hardware: ASCEND_910B,
            ranks: 6,
            ranks_per_server: 3,
            iterations: 2,
            seed: 1,
            slow_rank: None,
            slow_link: None,
        }
    }
}

struct Running {
    capture: Capture,
    member: Member,
    /// The host runs ahead of the device.
    host_time: Time,
}

impl Running {
    fn next_launch(&mut self) -> Span {
        self.host_time += 10 * US;
        Span::new(self.host_time, 8 * US)
    }

    fn kernel(&mut self, op_type: &str, run: Span) -> Time {
        let launch = self.next_launch();
        self.capture.kernel(&Operator::new(op_type, Core::Cube), COMPUTE_STREAM, launch, run);
        run.end + GAP
    }

    fn mark(&mut self, iteration: u32, tag: u16, time: Time) {
        let (submitted, run) = (self.next_launch().start, Span::new(time, 100));
        let id = self.capture.task(TaskKind::TRACE_POINT, COMPUTE_STREAM, submitted, run);
        self.capture.trace_point(id, MODEL, iteration.into(), tag, time);
    }
}

impl Cluster {
    /// Writes one capture for each rank into the folder `parent`.
    pub fn write(&self, parent: &Path) -> io::Result<Vec<Member>> {
        let mut ranks: Vec<_> = (0..self.ranks).map(|rank| self.boot(rank, parent)).collect();
        let (mut random, mut now) = (SmallRng::seed_from_u64(self.seed), MS);
        for iteration in 1..=self.iterations {
            now = self.iterate(&mut ranks, iteration, now, &mut random) + 100 * US;
        }
        ranks.into_iter().map(|running| running.capture.finish().map(|_| running.member)).collect()
    }

    fn boot(&self, rank: u32, parent: &Path) -> Running {
        let (host, usual) = (rank / self.ranks_per_server, Clocks::default());
        let longer = Time::from(host) * 3_907 * SECOND;
        let clocks =
            Clocks { host_uptime: usual.host_uptime + longer, device_uptime: usual.device_uptime + longer, ..usual };
        let (device, path) = ((rank % self.ranks_per_server) as u16, parent.join(format!("PROF_{rank:06}")));
        let setup = Setup { clocks, device, host, rank: Some(rank), pid: 4242 + rank, ..Setup::on(self.hardware) };
        let member = Member { path: path.clone(), clocks, iterations: Vec::new(), collectives: Vec::new() };
        Running { capture: Capture::new(path, setup), member, host_time: 0 }
    }

    /// Returns when the last rank ends it.
    fn iterate(&self, ranks: &mut [Running], iteration: u32, start: Time, random: &mut SmallRng) -> Time {
        let mut forward = |(running, rank): (&mut Running, u32)| {
            let factor = self.slow_rank.filter(|slow| slow.rank == rank).map_or(1.0, |slow| slow.factor);
            let duration = (4e6 * factor * random.random_range(0.99..1.01)) as Time / 100 * 100;
            running.mark(iteration, 0, start);
            running.kernel("MatMul", Span::new(start + GAP, duration))
        };
        let arrivals: Vec<_> = ranks.iter_mut().zip(0..).map(&mut forward).collect();
        self.collective(ranks, "hcom_broadcast_", 3, 1 << 20, &vec![start + 2 * US; arrivals.len()]);
        let ends = self.collective(ranks, "hcom_allReduce_", 4, 20 << 20, &arrivals);
        let update = |(running, summed): (&mut Running, Time)| {
            let end = running.kernel("ApplyAdam", Span::new(summed + GAP, 300 * US));
            running.mark(iteration, 1, end);
            running.member.iterations.push(Span { start, end });
            end
        };
        ranks.iter_mut().zip(ends).map(update).max().unwrap_or(start)
    }

    /// No rank sends before the last has arrived, and none leaves before the slowest link is done. Returns the ends.
    fn collective(
        &self,
        ranks: &mut [Running],
        name: &'static str,
        stream: u16,
        elements: u64,
        arrivals: &[Time],
    ) -> Vec<Time> {
        let bytes = 2 * elements;
        let on_wire = |rank: u32| {
            let factor = self.slow_link.filter(|slow| slow.from == rank).map_or(1.0, |slow| slow.factor);
            (bytes as f64 / BYTES_PER_NANOSECOND * factor) as Time
        };
        let ready = arrivals.iter().max().unwrap_or(&0) + Link::local_time(bytes) + 2 * US;
        let done = ready + (0..self.ranks).map(on_wire).max().unwrap_or(0) + 5 * US;
        let take_part = |((running, &arrival), rank): ((&mut Running, &Time), u32)| {
            let transfers = self.transfers(rank, bytes, on_wire(rank), [arrival, ready, done]);
            let (group, launch) = ("world".into(), running.next_launch());
            let collective = Collective { name, group, rank, ranks: self.ranks, elements, stream, launch, transfers };
            running.capture.collective(&collective);
            let end = collective.run().end;
            running.member.collectives.push(collective);
            end
        };
        ranks.iter_mut().zip(arrivals).zip(0..).map(take_part).collect()
    }

    fn transfers(&self, rank: u32, bytes: u64, on_wire: Time, [mut now, ready, done]: [Time; 3]) -> Vec<Transfer> {
        let peer = (rank + 1) % self.ranks;
        let link = if rank / self.ranks_per_server == peer / self.ranks_per_server { Link::Hccs } else { Link::Roce };
        let mut plan = link.exchange(bytes, on_wire);
        plan.insert(plan.len() - 1, ("Notify_Wait", link, 0, 0));
        let last_wait = plan.len() - 2;
        let run = |(place, (name, link, bytes, nanos))| {
            let signal = if place == last_wait { done } else { ready };
            let begins = if name == "Notify_Wait" { now.max(signal) } else { now };
            let run = Span { start: now, end: (begins + nanos + 600) / 100 * 100 };
            now = run.end + 100;
            Transfer { name, peer: (link != Link::OnChip).then_some(peer), link, bytes, run }
        };
        plan.into_iter().enumerate().map(run).collect()
    }
}
