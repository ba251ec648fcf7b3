//! Says why counters that a user may expect are not there.

use npuprof_capture::counters::{self, CoreKind};
use npuprof_capture::{Device, Profile, Setting, Site};

use super::samples::SUMMARIES;
use crate::views::absence::why;

const COLUMNS: &str = "counter columns in op_summary";

pub(super) fn explain(profile: &Profile) {
    let Some(site) = profile.session.devices.first() else { return };
    let lacks = |has: &dyn Fn(&Device) -> bool| !profile.devices.iter().any(has);
    let absent = |output, why: String| profile.health.absent(output, why);
    let is_on = |keys: &[&str]| keys.iter().any(|key| site.sample.is_on(key));
    let counts_cores = site.setting(Setting::Counters) == Some(true);

    if lacks(&|device| device.counters.meters().is_some()) && !lacks(&|device| !device.tasks.is_empty()) {
        let why = match (counts_cores, counters::is_sampled(site)) {
            (false, _) => why(profile, Setting::Counters, "sample.json does not say which counters were on"),
            (true, true) => "the cores were sampled; collect with --aic-mode=task-based".into(),
            (true, false) => why_empty(site, counters::source(site), "belongs to a task that was logged"),
        };
        absent(COLUMNS, why);
    }
    if counts_cores && counters::is_sampled(site) {
        let kinds = CoreKind::BOTH.into_iter().zip(SUMMARIES);
        for (kind, summary) in kinds.filter(|&(kind, _)| kind == CoreKind::Cube || site.chip.has_stars()) {
            if lacks(&|device| device.counters.sampled.iter().any(|sampled| sampled.meter.kind == kind)) {
                absent(summary, why_empty(site, counters::source(site), "is a sample of such a core"));
            }
        }
    }
    if is_on(&["l2CacheTaskProfiling"]) && lacks(&|device| !device.counters.memory.cache.is_empty()) {
        let source = if site.sample.text("npuEvents").is_some() { "socpmu" } else { "l2_cache" };
        absent("l2_cache", why_empty(site, source, "is the L2 cache's"));
    }
    if site.sample.text("npuEvents").is_some_and(|events| events.contains("SMMU:"))
        && lacks(&|device| !device.counters.memory.tlb.is_empty())
    {
        absent("soc_pmu", why_empty(site, "socpmu", "is the TLB's"));
    }
    let has_instructions = |device: &Device| {
        let instructions = &device.counters.instructions;
        !instructions.traces.is_empty() || !instructions.periods.is_empty()
    };
    if is_on(&["instrProfiling", "instr_profiling"]) && lacks(&has_instructions) {
        absent("Biu Perf", why_empty(site, "instr", "has a time"));
    }
}

/// Why a source that was switched on gave nothing. `wanted` is what none of its records does.
fn why_empty(site: &Site, source: &str, wanted: &str) -> String {
    let has_data = site.folder.streams.iter().any(|stream| stream.source.starts_with(source) && stream.bytes() > 0);
    match (site.chip_is_known, has_data) {
        (false, _) => "this chip is unknown, so its counters cannot be decoded".into(),
        (true, false) => format!("it was asked for, but the capture has no {source} data"),
        (true, true) => format!("no record in {source} {wanted}"),
    }
}
