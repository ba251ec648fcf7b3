//! Small jobs whose answers can be worked out by hand. Times are in microseconds.

mod meetings;
mod replay;

use npuprof_base::Health;
use npuprof_model::*;

use crate::{Blame, Digest, JobGraph, Options, PathKind, Scale, Whom};

const US: Nanos = 1000;

/// One rank, with a clock of its own.
struct Rank {
    trace: Trace,
    host: HostBuilder,
    spans: Vec<HostSpan>,
    zero: Nanos,
}

impl Rank {
    fn new(rank: u32) -> Self {
        let trace = Trace::new(TraceId { rank, ..TraceId::default() }, Strings::default(), Health::new("".as_ref()));
        let zero = 1_700_000_000_000_000_000 + Nanos::from(rank) * 777_000_000_123;
        Self { trace, host: HostBuilder::default(), spans: Vec::new(), zero }
    }

    fn span(&self, start: i64, end: i64) -> Interval {
        Interval { start: self.zero + start * US, end: self.zero + end * US }
    }

    fn kernel(&mut self, name: &str, launched: Option<i64>, start: i64, end: i64) {
        let op = Op { name: self.trace.strings.intern(name), ..Op::default() };
        let known = self.trace.ops.iter().position(|known| *known == op).map(OpId::new);
        let (op, span) = (known.unwrap_or_else(|| self.trace.add_op(op)), self.span(start, end));
        let launched = Launched { at: launched.map_or(0, |at| self.zero + at * US), ..Launched::default() };
        let kernel = Kernel { span, launched, op, stream: 1, task: None, layer: None, communicates: false };
        self.trace.device_mut(0).kernels.push(kernel);
    }

    /// `group` is its name and its size.
    fn collective(&mut self, op: &str, group: (&str, u32), start: i64, end: i64) -> &mut Collective {
        let number = self.trace.device_mut(0).collectives.len();
        let collective = Collective {
            span: self.span(start, end),
            name: self.trace.strings.intern(&format!("hcom_{op}__1_{number}_1")),
            group: Some(self.trace.strings.intern(group.0)),
            group_size: Some(group.1),
            is_point_to_point: Collective::name_is_point_to_point(op),
            ..Collective::default()
        };
        let collectives = &mut self.trace.device_mut(0).collectives;
        collectives.push(collective);
        &mut collectives[number]
    }

    fn on_host(&mut self, category: Category, name: &str, start: i64, end: i64) {
        let kind = self.host.kind(&SpanKind { category, name: self.trace.strings.intern(name), ..SpanKind::default() });
        let span = self.span(start, end);
        self.spans.push(HostSpan::new(kind, span.start, span.end, None));
    }

    fn digest(mut self) -> Digest {
        self.trace.host = self.host.build(self.spans);
        for kernel in self.trace.devices[0].kernels.iter_mut() {
            kernel.launched.cause = self.trace.host.innermost(0, kernel.launched.at);
        }
        self.trace.finish();
        let device = &self.trace.devices[0];
        Digest::of(&self.trace, device, &device.steps, &Options { most_work: usize::MAX, ..Options::default() })
    }
}

fn step_with(job: &JobGraph, scale: &str, whom: Whom) -> i64 {
    (job.step_with(&[Scale { whom, ..scale.parse().unwrap() }]).unwrap() + US / 2) / US
}

/// The waits of a worker in microseconds, and the worker that came last each time.
fn waits(job: &JobGraph, worker: usize) -> Vec<(i64, Option<usize>)> {
    job.attendance(worker).map(|attendance| (attendance.wait / US, attendance.last)).collect()
}
