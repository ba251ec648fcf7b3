//! One rank of a job: a host thread, and the device that it keeps busy.

use std::io;
use std::path::Path;

use npuprof_format::chip::TaskLog;
use npuprof_format::host::level;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::model::Kernel;
use super::{Call, Job, Rank, Step, Task};
use crate::device::CONTEXT_MARGIN;
use crate::metadata::date;
use crate::{Capture, Clocks, Core, Counters, MS, Marker, Operator, SECOND, Setup, Span, TaskId, TaskKind, Time, US};

pub(super) const RANKS_PER_HOST: u32 = 8;
pub(super) const MAIN_STREAM: u16 = 2;
pub(super) const COLLECTIVE_STREAM: u16 = 3;
const SIDE_STREAM: u16 = 4;
/// Every time is a multiple of this, which most chips' counters can express exactly.
const GRAIN: Time = 20;
const STEP_BEGINS: u16 = 60_000;
const STEP_ENDS: u16 = 60_001;

pub(super) struct Process<'a> {
    pub capture: Capture,
    pub step: Step,
    /// How many times as long as usual the host's work takes, and data on this rank's links.
    pub host_factor: f64,
    pub link_factor: f64,
    /// The cores' clock, unless the chip runs hot.
    usual_mhz: u32,
    job: &'a Job,
    random: SmallRng,
    /// The host thread's clock.
    now: Time,
    /// When each stream finishes what it has been given.
    idle: [Time; SIDE_STREAM as usize + 1],
    frequencies: Vec<(Time, u32)>,
}

fn setup(job: &Job, rank: u32) -> Setup {
    let (host, device) = (rank / RANKS_PER_HOST, rank % RANKS_PER_HOST);
    let mut machine = SmallRng::seed_from_u64(job.seed ^ u64::from(host) << 40);
    let (usual, host_uptime) = (Setup::on(job.hardware), machine.random_range(10_000..900_000) * SECOND);
    let clocks = Clocks {
        epoch_micros: usual.clocks.epoch_micros + (job.seed % 100_000) as i64 * 61_000_000,
        host_uptime,
        host_ticks: host_uptime as u64 / 10 + machine.random_range(0..1 << 32),
        device_uptime: host_uptime - machine.random_range(15..25) * SECOND,
        ..usual.clocks
    };
    Setup {
        clocks,
        host,
        device: device as u16,
        rank: (job.ranks > 1).then_some(rank),
        pid: machine.random_range(10_000..900_000) + device,
        slice_bytes: job.slice_bytes.unwrap_or(usual.slice_bytes),
        ..usual
    }
}

impl<'a> Process<'a> {
    pub fn new(job: &'a Job, rank: u32, parent: &Path) -> Self {
        let setup = setup(job, rank);
        let mut random = SmallRng::seed_from_u64(!job.seed ^ u64::from(rank) << 40);
        let (pid, stamp) = (setup.pid, date(&setup, Time::from(rank) * MS, "%Y%m%d%H%M%S%3f"));
        let letters: String = (0..8).map(|_| random.random_range('A'..='R')).collect();
        let mut path = parent.to_path_buf();
        path.extend(job.in_torch_folder.then(|| format!("rank{rank}_{pid}_{stamp}_ascend_pt")));
        let mut capture = Capture::new(path.join(format!("PROF_000001_{stamp}_{pid:08}{letters}")), setup);
        if job.in_torch_folder {
            // PyTorch's task queue has a thread of its own for CANN's calls.
            capture.thread = pid + 300;
        }
        if job.counters {
            capture.select_counters(job.hardware.pipe_metrics);
        }
        if let Some(events) = job.hardware.l2_events.filter(|_| job.l2_cache) {
            capture.select_l2_events(events);
        }
        // A server has run for a while, so even a short job sees its task ids wrap.
        capture.seek_task(TaskId { stream: MAIN_STREAM, task: 0xFFFF - random.random_range(20..40) });
        let (step, frequencies) = (Step { rank, ..Step::default() }, vec![(0, job.hardware.core_mhz)]);
        let (host_factor, link_factor, usual_mhz) = (1.0, 1.0, job.hardware.core_mhz);
        Self {
            capture,
            step,
            host_factor,
            link_factor,
            usual_mhz,
            job,
            random,
            now: MS,
            idle: Default::default(),
            frequencies,
        }
    }

    /// Lowers the cores' clock from the start, so that kernels take `factor` times as long.
    pub fn throttle(&mut self, factor: f64) {
        self.usual_mhz = (f64::from(self.usual_mhz) / factor) as u32;
        self.frequencies = vec![(0, self.usual_mhz)];
    }

    /// About `typical`, give or take `spread` of it.
    pub fn about(&mut self, typical: Time, spread: f64) -> Time {
        let exact = typical as f64 * self.random.random_range(1.0 - spread..1.0 + spread);
        (exact as Time / GRAIN + 1) * GRAIN
    }

    /// Lets about `typical` pass on the host.
    pub fn spend(&mut self, typical: Time) -> Span {
        let span = Span::new(self.now, self.about((typical as f64 * self.host_factor) as Time, 0.3));
        self.now = span.end;
        span
    }

    /// Records a call that began at `start` and returns soon.
    pub fn end_call(&mut self, name: &'static str, start: Time) -> Span {
        let span = Span { start, end: self.spend(US).end };
        self.capture.call(level::ACL, name, span);
        self.step.calls.push(Call { name, span });
        self.spend(3 * US);
        span
    }

    /// When a task that is submitted now can start.
    pub fn ready(&mut self, stream: u16) -> Time {
        let (latency, gap) = (self.about(6 * US, 0.3), self.about(2 * CONTEXT_MARGIN, 0.2));
        (self.now + latency).max(self.idle[usize::from(stream)] + gap)
    }

    pub fn occupy(&mut self, stream: u16, until: Time) {
        self.idle[usize::from(stream)] = until;
    }

    /// A call that submits a task which is no kernel, and ends `duration` after its start or after `awaited`.
    fn submit(&mut self, api: &'static str, kind: TaskKind, stream: u16, duration: Time, awaited: Time) {
        let (called, start) = (self.spend(2 * US), self.ready(stream));
        let run = Span { start, end: start.max(awaited) + duration };
        let id = self.capture.task(kind, stream, called.end, run);
        let launch = self.end_call(api, called.start);
        self.finished(id, kind, launch, run);
    }

    fn finished(&mut self, id: TaskId, kind: TaskKind, launch: Span, run: Span) {
        self.occupy(id.stream, run.end);
        self.step.tasks.push(Task {
            id,
            kind,
            operator: None,
            layer: None,
            launch,
            run,
            counters: None,
            l2_events: None,
        });
    }

    /// Makes the stream `waiting` wait for all that `leading` has been given.
    pub fn follow(&mut self, waiting: u16, leading: u16) {
        self.submit("aclrtRecordEvent", TaskKind::EVENT_RECORD, leading, 100, 0);
        self.submit("aclrtStreamWaitEvent", TaskKind::EVENT_WAIT, waiting, 100, self.idle[usize::from(leading)]);
    }

    pub fn begin_step(&mut self, number: u32) {
        (self.step.number, self.step.span.start) = (number, self.now);
        self.mark_step(STEP_BEGINS);
        let (bytes, called) = (32 << 10, self.spend(4 * US));
        let run = Span::new(self.ready(MAIN_STREAM), self.about(3 * US, 0.1));
        let id = self.capture.memcpy(bytes, MAIN_STREAM, called.end - US, run);
        self.capture.call(level::RUNTIME, "MemcpyAsync", Span { start: called.start + 200, ..called });
        let launch = self.end_call("aclrtMemcpyAsync", called.start);
        self.finished(id, TaskKind::MEMCPY, launch, run);
    }

    /// Has the device note an edge of the step, for the step's marks and for its marker.
    fn mark_step(&mut self, tag: u16) {
        let index = u64::from(self.step.number);
        let marks = [self.job.step_marks.then_some(tag), self.job.markers.then_some(11)];
        for tag in marks.into_iter().flatten() {
            let (called, run) = (self.spend(2 * US), Span::new(self.ready(MAIN_STREAM), 100));
            let id = self.capture.task(TaskKind::TRACE_POINT, MAIN_STREAM, called.end - 200, run);
            self.capture.trace_point(id, u32::MAX, index, tag, run.end);
            if tag >= STEP_BEGINS {
                self.capture.call_with_item(level::NODE, "step_info", called, tag.into());
            }
            self.finished(id, TaskKind::TRACE_POINT, called, run);
            self.spend(US);
        }
    }

    pub fn stall_if_planned(&mut self) {
        let stall = self.job.stall.filter(|stall| (stall.rank, stall.step) == (self.step.rank, self.step.number));
        self.now += stall.map_or(0, |stall| stall.duration / GRAIN * GRAIN);
    }

    pub fn kernel(&mut self, kernel: &Kernel) {
        let (operator, stream) = (&kernel.operator, if kernel.aside { SIDE_STREAM } else { MAIN_STREAM });
        let (called, launch) = (self.spend(2 * US), self.spend(9 * US));
        let margin = if operator.core.is_mixed() { CONTEXT_MARGIN } else { 0 };
        if kernel.aside {
            self.occupy(stream, self.idle[usize::from(stream)].max(self.idle[usize::from(MAIN_STREAM)]));
        }
        let run = Span::new(self.ready(stream) + margin, self.duration(kernel));
        let id = self.capture.kernel(operator, stream, launch, run);
        self.end_call(kernel.api, called.start);
        self.occupy(stream, run.end + margin);

        let on_cores = operator.core != Core::AiCpu;
        let counters = (on_cores && self.job.counters).then(|| self.count(operator, id, run));
        let counts_l2 = on_cores && self.job.l2_cache && self.job.hardware.l2_events.is_some();
        let l2_events = counts_l2.then(|| self.count_l2(id, run));
        let (kind, operator) = (operator.core.task_kind(), Some(operator.clone()));
        self.step.tasks.push(Task { id, kind, operator, layer: kernel.layer, launch, run, counters, l2_events });
    }

    fn mhz(&self) -> u32 {
        self.frequencies.last().map_or(self.job.hardware.core_mhz, |&(_, mhz)| mhz)
    }

    fn duration(&mut self, kernel: &Kernel) -> Time {
        let slow_kernel = self.job.slow_kernel.filter(|slow| *slow.op_type == *kernel.operator.op_type);
        let slow_rank = self.job.slow_rank.filter(|slow| slow.rank == self.step.rank);
        let factor = slow_kernel.map_or(1.0, |slow| slow.factor) * slow_rank.map_or(1.0, |slow| slow.factor);
        let throttling = f64::from(self.job.hardware.core_mhz) / f64::from(self.mhz());
        self.about((kernel.typical as f64 * factor * throttling) as Time, 0.05)
    }

    fn count(&mut self, operator: &Operator, id: TaskId, run: Span) -> [Counters; 2] {
        const PERCENT_BUSY: [u64; 10] = [70, 12, 35, 25, 85, 18, 4, 1, 9, 0];
        let events = self.job.hardware.pipe_metrics[0].1.bytes().filter(|&byte| byte == b',').count() + 1;
        let per_block = run.duration() as u64 * u64::from(self.mhz()) / 1000 * self.random.random_range(80..96) / 100;
        let [leading, helping] = [operator.blocks, operator.blocks * operator.ratio].map(|blocks| {
            let mut counters = Counters { cycles: per_block * u64::from(blocks), ..Counters::default() };
            for (count, percent) in counters.events[..events].iter_mut().zip(PERCENT_BUSY) {
                *count = per_block * percent * self.random.random_range(60..100) / 10_000 * u64::from(blocks);
            }
            counters
        });
        self.capture.count(operator, id, run, &leading, &helping);
        [leading, helping]
    }

    fn count_l2(&mut self, id: TaskId, run: Span) -> [u64; 8] {
        let events = [10, 60, 40, 10, 40, 30, 5, 2]
            .map(|share| run.duration() as u64 * share * self.random.random_range(90..100) / 1000);
        self.capture.count_l2(id, run.end, events);
        events
    }

    pub fn end_step(&mut self) -> Step {
        self.mark_step(STEP_ENDS);
        let start = self.now;
        self.now = self.idle.into_iter().fold(start, Time::max) + self.about(8 * US, 0.3);
        self.end_call("aclrtSynchronizeStream", start);
        self.step.span.end = self.now;
        if self.job.markers {
            let marker = Marker::new(self.step.number.into(), &format!("step {}", self.step.number), self.step.span);
            self.capture.marker(&marker);
            self.step.markers.push(marker);
        }
        // Now and then the chip runs hot for a step.
        let mhz = self.usual_mhz - if self.step.number % 16 == 2 { 150 } else { 0 };
        if mhz != self.mhz() && self.reports_frequency() {
            self.frequencies.push((self.now, mhz));
        }
        self.spend(40 * US);
        let next = Step { rank: self.step.rank, ..Step::default() };
        std::mem::replace(&mut self.step, next)
    }

    fn reports_frequency(&self) -> bool {
        self.job.hardware.contexts || self.job.hardware.chip().task_log == TaskLog::Stars32
    }

    pub fn finish(mut self) -> io::Result<Rank> {
        if !self.reports_frequency() {
            self.frequencies.clear();
        }
        self.capture.frequencies(&self.frequencies);
        self.capture.reach(self.now);
        let setup = self.capture.setup.clone();
        Ok(Rank { path: self.capture.finish()?, setup, frequencies: self.frequencies, steps: Vec::new() })
    }
}
