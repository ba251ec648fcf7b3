//! Small traces of a program that calls modules and operators and launches kernels.

use npuprof_base::Health;
use npuprof_insight::diff::{Run, Sampling};
use npuprof_insight::{By, Diff, Preparation, Question, Selection, Summary, Top};
use npuprof_model::{
    Category, HostBuilder, HostSpan, Interval, Kernel, Launched, Nanos, Op, OpId, Strings, Tensors, Trace, TraceId,
};

pub const US: Nanos = 1000;

/// The host waits for each kernel.
pub struct Program {
    trace: Trace,
    host: HostBuilder,
    spans: Vec<HostSpan>,
    pub now: Nanos,
}

impl Program {
    pub fn new() -> Self {
        let trace = Trace::new(TraceId::default(), Strings::default(), Health::new("run".as_ref()));
        Self { trace, host: HostBuilder::default(), spans: Vec::new(), now: 1000 * US }
    }

    pub fn within(&mut self, category: Category, name: &str, body: impl FnOnce(&mut Self)) {
        let kind = npuprof_model::SpanKind { category, name: self.trace.strings.intern(name), ..Default::default() };
        let (kind, start) = (self.host.kind(&kind), self.now);
        self.now += 10;
        body(self);
        self.now += 10;
        let number = (category == Category::Call).then_some(self.spans.len() as u32);
        self.spans.push(HostSpan::new(kind, start, self.now, number));
    }

    /// A kernel of which the host recorded nothing. With 0 `rows` it has no shapes.
    pub fn kernel(&mut self, name: &str, rows: i64, duration: Nanos) {
        let (name, shapes) = (self.trace.strings.intern(name), if rows > 0 { vec![vec![rows, 64]] } else { vec![] });
        let op = Op { name, inputs: Tensors { shapes, ..Tensors::default() }, ..Op::default() };
        let op = self.trace.ops.iter().position(|known| *known == op).map_or_else(|| self.trace.add_op(op), OpId::new);
        let (span, launched) = (Interval { start: self.now + US, end: self.now + US + duration }, Launched::default());
        let kernel = Kernel { span, launched, op, stream: 0, task: None, layer: None, communicates: false };
        self.trace.device_mut(0).kernels.push(kernel);
        self.now = span.end;
    }

    /// An operator that launches kernels of so many microseconds. Those inside it follow its name, after `>`.
    pub fn operator(&mut self, names: &str, kernels: &[(&str, Nanos)]) {
        let (name, inner) = names.split_once('>').map_or((names, None), |(name, inner)| (name, Some(inner)));
        self.within(Category::Operator, name, |program| match inner {
            Some(inner) => program.operator(inner, kernels),
            None => {
                for &(kernel, micros) in kernels {
                    let call = Some(program.spans.len() as u32);
                    program.within(Category::Call, "launch", |_| ());
                    program.kernel(kernel, 0, micros * US);
                    program.trace.devices[0].kernels.last_mut().unwrap().launched.call = call;
                }
            }
        });
    }

    pub fn summary(self, by: By, sampling: Sampling) -> Summary {
        let mut trace = self.trace;
        trace.host = self.host.build(self.spans);
        let calls: std::collections::HashMap<_, _> = trace.host.calls().collect();
        for kernel in trace.devices.iter_mut().flat_map(|device| device.kernels.iter_mut()) {
            kernel.launched.cause = kernel.launched.call.map(|call| calls[&call]);
        }
        trace.finish();
        Preparation::default().apply(&mut trace).unwrap();
        Summary::of(&trace, &Question { by: Some(by), sampling, gaps: 0, ..Question::default() })
    }

    pub fn run(self, by: By) -> Run {
        Run::of(&self.summary(by, Sampling::All), by)
    }

    /// What `top --json` prints.
    pub fn json(self, by: By) -> serde_json::Value {
        serde_json::to_value(Top::new(&self.summary(by, Sampling::Baseline), by)).unwrap()
    }
}

pub fn diff(before: &Run, after: &Run, by: By) -> Diff {
    Diff::new([before, after], by, &Selection::default()).unwrap()
}
