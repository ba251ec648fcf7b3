//! For the importers that read from memory.

use std::path::Path;
use std::sync::LazyLock;

use npuprof_base::{Error, Health, LATEST};
use npuprof_model::{Activity, Strings, Trace, TraceId};

/// Each input is too small to share among threads.
static POOL: LazyLock<rayon::ThreadPool> =
    LazyLock::new(|| rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build().unwrap());

/// The trace that `read` fills, finished and checked against the model's promises. `None` if the input is refused.
pub fn import(read: impl FnOnce(&mut Trace) -> Result<(), Error> + Send) -> Option<Trace> {
    POOL.install(|| {
        let mut trace = Trace::new(TraceId::default(), Strings::default(), Health::new(Path::new("")));
        read(&mut trace).ok()?;
        trace.finish();
        check(&trace);
        Some(trace)
    })
}

fn check(trace: &Trace) {
    let on_host = trace.host.spans().iter().map(|span| span.span());
    let mut spans: Vec<_> = on_host.chain(trace.markers.iter().map(|marker| marker.span)).collect();
    for device in &trace.devices {
        spans.extend(device.work().map(|(span, _)| span).chain(device.steps.iter().map(|step| step.window)));
        assert!(device.counters.all.iter().all(|counter| counter.values.len() == device.kernels.len()));
        assert!(device.kernels.iter().all(|kernel| kernel.op.index() < trace.ops.len()));
        let activity = Activity::of(device);
        assert!(device.steps.iter().all(|step| activity.of_step(step).idle_ns >= 0));
    }
    spans.iter().for_each(|span| assert!(0 <= span.start && span.start <= span.end && span.end <= LATEST));
}
