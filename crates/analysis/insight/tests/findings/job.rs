//! Small jobs in which the ranks meet after each step, and whose hosts wait for each kernel. Times are in microseconds.

use npuprof_base::Health;
use npuprof_insight::{By, Finding, Preparation, Question, Summary, Top};
use npuprof_model::*;

pub const US: Nanos = 1000;

pub struct Rank {
    pub trace: Trace,
    host: HostBuilder,
    spans: Vec<HostSpan>,
    now: Nanos,
    /// As in a table of kernels, nothing of the host is recorded.
    pub hides_host: bool,
}

impl Rank {
    pub fn call(&mut self, name: &str, micros: Nanos) {
        let kind = SpanKind { category: Category::Call, name: self.trace.strings.intern(name), ..SpanKind::default() };
        let start = self.now;
        self.now += micros * US;
        self.spans.push(HostSpan::new(self.host.kind(&kind), start, self.now, None));
    }

    /// The host launches some work and waits for it.
    fn run(&mut self, micros: Nanos) -> (Interval, Launched) {
        self.call("launch", 1);
        let launched = Launched { at: if self.hides_host { 0 } else { self.now - 1 }, ..Launched::default() };
        let span = Interval { start: self.now + US, end: self.now + (1 + micros) * US };
        self.call("aclrtSynchronizeStream", micros + 2);
        (span, launched)
    }

    pub fn kernel(&mut self, name: &str, rows: i64, micros: Nanos) {
        let inputs = Tensors { shapes: vec![vec![rows, 64]], ..Tensors::default() };
        let op = Op { name: self.trace.strings.intern(name), inputs, ..Op::default() };
        let op = self.trace.ops.iter().position(|known| *known == op).map_or_else(|| self.trace.add_op(op), OpId::new);
        let (span, launched) = self.run(micros);
        let kernel = Kernel { span, launched, op, stream: 0, task: None, layer: None, communicates: false };
        self.trace.device_mut(0).kernels.push(kernel);
    }
}

pub struct Job(pub Vec<Rank>);

impl Job {
    /// `work` gets the numbers of the step and of the rank. `meet` ends each step.
    pub fn new(ranks: u32, steps: u64, work: impl Fn(&mut Rank, u64, u32), meet: impl Fn(&mut Self, u64)) -> Self {
        let rank = |rank| {
            let id = TraceId { rank, capture: rank, ..TraceId::default() };
            let trace = Trace::new(id, Strings::default(), Health::new("run".as_ref()));
            Rank { trace, host: HostBuilder::default(), spans: Vec::new(), now: 1000 * US, hides_host: false }
        };
        let mut job = Self((0..ranks).map(rank).collect());
        for step in 1..=steps {
            let start = job.0[0].now;
            job.0.iter_mut().zip(0..).for_each(|(rank, number)| work(rank, step, number));
            meet(&mut job, step);
            for rank in &mut job.0 {
                rank.trace.device_mut(0).steps.push(Step::on_device(step, Interval { start, end: rank.now }));
            }
        }
        job
    }

    pub fn all_reduce(&mut self, micros: Nanos, describe: impl Fn(&mut Collective)) {
        let (last, size) = (self.0.iter().map(|rank| rank.now).max().unwrap(), self.0.len() as u32);
        for rank in &mut self.0 {
            let (span, launched) = rank.run((last - rank.now) / US + micros);
            let name = format!("hcom_allReduce__1_{}_1", rank.trace.device_mut(0).collectives.len());
            let (name, group) = (rank.trace.strings.intern(&name), Some(rank.trace.strings.intern("all")));
            let mut one = Collective {
                span,
                launched,
                name,
                group,
                group_size: Some(size),
                stream: Some(0),
                ..Collective::default()
            };
            describe(&mut one);
            rank.trace.device_mut(0).collectives.push(one);
        }
    }

    pub fn top(self, question: &Question) -> Top {
        let summarize = |Rank { mut trace, host, spans, hides_host, .. }: Rank| {
            trace.host = host.build(if hides_host { Vec::new() } else { spans });
            for kernel in trace.devices[0].kernels.iter_mut() {
                kernel.launched.cause = trace.host.innermost(0, kernel.launched.at);
            }
            trace.finish();
            Preparation::apply(&question.preparation, &mut trace).unwrap();
            Summary::of(&trace, question)
        };
        Top::new(&self.0.into_iter().map(summarize).collect(), By::Type)
    }

    /// All but the heaviest kernel.
    pub fn findings(self) -> Vec<Finding> {
        self.top(&Question::default()).findings.into_iter().filter(|found| found.code != "heaviest-kernel").collect()
    }
}
