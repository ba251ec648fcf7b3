//! The device time that each operator launched.

use npuprof_model::{Nanos, SpanId, TaskKind, Trace};

/// Kernels, copies and collectives count. Waits for events do not, as the device does no work in them.
pub struct OperatorTimes {
    /// For each span.
    total: Vec<Nanos>,
    own: Vec<Nanos>,
}

impl OperatorTimes {
    pub fn of(trace: &Trace) -> Self {
        let host = &trace.host;
        let mut own = vec![0 as Nanos; host.spans().len()];
        for device in &trace.devices {
            let kernels = device.kernels.iter().map(|kernel| (kernel.span, kernel.launched));
            let copies = device.tasks.iter().filter(|task| task.kind == TaskKind::Copy);
            let collectives = device.collectives.iter().map(|collective| (collective.span, collective.launched));
            for (ran, launched) in kernels.chain(copies.map(|task| (task.span, task.launched))).chain(collectives) {
                if let Some(cause) = launched.cause {
                    own[cause.index()] = own[cause.index()].saturating_add(ran.duration());
                }
            }
        }
        let mut total = own.clone();
        for (index, span) in host.spans().iter().enumerate().rev() {
            let Some(parent) = span.parent.map(SpanId::index) else { continue };
            total[parent] = total[parent].saturating_add(total[index]);
            if !host.kinds()[span.kind.index()].category.is_operator() {
                own[parent] = own[parent].saturating_add(own[index]);
            }
        }
        Self { total, own }
    }

    /// All that was launched beneath a span.
    pub fn total(&self, span: SpanId) -> Nanos {
        self.total[span.index()]
    }

    /// What was launched beneath a span and in no operator inside it.
    pub fn own(&self, span: SpanId) -> Nanos {
        self.own[span.index()]
    }
}
