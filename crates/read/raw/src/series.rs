//! What was sampled or logged over time.

use npuprof_capture::Profile;
use npuprof_model::{Nanos, Needs, Quantity, Series, Trace};
use npuprof_system::{Holder, used_memory};

pub(crate) fn add(trace: &mut Trace, profile: &Profile, needs: Needs) {
    for (device, (source, site)) in trace.devices.iter_mut().zip(profile.devices_with_sites()) {
        let of_first_die = source.counters.power.frequency.iter().filter(|level| level.die.unwrap_or(0) == 0);
        push(&mut device.series, Quantity::Frequency, of_first_die.map(|level| (level.time, level.value)));
        if needs.memory {
            let samples = used_memory(profile, site);
            for (holder, quantity) in
                [(Holder::Device, Quantity::UsedOnDevice), (Holder::Application, Quantity::UsedByApplication)]
            {
                let theirs = samples.iter().filter(|used| used.holder == holder);
                push(&mut device.series, quantity, theirs.map(|used| (used.time, used.total() as f64)));
            }
        }
    }
}

/// Adds a series, unless it has no point.
pub(crate) fn push(all: &mut Vec<Series>, quantity: Quantity, points: impl Iterator<Item = (Nanos, f64)>) {
    all.extend(Some(Series { quantity, points: points.collect() }).filter(|series| !series.points.is_empty()));
}
