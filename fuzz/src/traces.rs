//! The promises that every importer's trace must keep.

use std::path::Path;

use npuprof_base::{Error, Health, LATEST};
use npuprof_model::{Activity, Strings, Trace, TraceId};

/// The trace that `read` fills, finished and checked. `None` if the input is refused.
pub fn import(read: impl FnOnce(&mut Trace) -> Result<(), Error>) -> Option<Trace> {
    let mut trace = Trace::new(TraceId::default(), Strings::default(), Health::new(Path::new("")));
    read(&mut trace).ok()?;
    trace.finish();
    check(&trace);
    Some(trace)
}

pub fn check(trace: &Trace) {
    let on_host = trace.host.spans().iter().map(|span| span.span());
    let mut spans: Vec<_> = on_host.chain(trace.markers.iter().map(|marker| marker.span)).collect();
    for device in &trace.devices {
        spans.extend(device.work().map(|(span, _)| span).chain(device.steps.iter().map(|step| step.window)));
        assert!(device.counters.all.iter().all(|counter| counter.values.len() == device.kernels.len()));
        assert!(device.kernels.iter().all(|kernel| kernel.op.index() < trace.ops.len()));
        let activity = Activity::of(device);
        assert!(device.steps.iter().all(|step| activity.of_step(step).idle_ns >= 0));
    }
    for span in spans {
        assert!(0 <= span.start && span.start <= span.end && span.end <= LATEST, "{span:?}");
    }
}
