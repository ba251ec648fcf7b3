//! How long a kernel's cores worked, and how much they can have counted in that time.

use npuprof_base::Nanos;

use super::formula::CoreKind;
use super::meter::Meter;
use super::power::{Level, Power};
use super::tally::{Counts, Tally};
use crate::{Device, Host, Site, Task};

/// The counters start up to this long before a sub-task does.
const LEAD_MICROS: f64 = 20.0;
/// A factor on the most cycles, for cores that run above their nominal frequency.
const HEADROOM: f64 = 2.0;
/// Upper bounds of the cores and their frequency, for a capture that has lost its `info.json`.
const MOST_CORES: u32 = 128;
const MOST_MHZ: f64 = 2000.0;

pub(super) struct Timing<'a> {
    host: &'a Host,
    device: &'a Device,
    meters: &'a [Meter; 2],
    changes: &'a [Level],
    /// The vendor keeps hundredths of a microsecond, except for the built-in groups of some chips.
    rounds: bool,
}

/// The most cycles that `cores` of a meter can count in some time.
pub(super) fn most_cycles(meter: &Meter, cores: u32, duration: Nanos) -> f64 {
    let mhz = if meter.mhz > 0.0 { meter.mhz } else { MOST_MHZ };
    (duration as f64 / 1000.0 + LEAD_MICROS) * mhz * HEADROOM * f64::from(if cores > 0 { cores } else { MOST_CORES })
}

/// Rounds as a decimal printer does: by the exact value, and a true tie to even.
fn hundredths(value: f64) -> f64 {
    let scaled = value * 100.0;
    let error = if scaled.fract() == 0.5 { value.mul_add(100.0, -scaled) } else { 0.0 };
    (if error == 0.0 { scaled } else { scaled + 0.25f64.copysign(error) }).round_ties_even() / 100.0
}

impl<'a> Timing<'a> {
    pub fn new(site: &Site, host: &'a Host, device: &'a Device, meters: &'a [Meter; 2], power: &'a Power) -> Self {
        let rounds = meters[0].is_custom || !(site.chip.has_split_cores() && site.chip.task_ids_wrap());
        // Real kernels would outlast their tasks if the changes in `lpmInfoConv` were applied to the built-in groups.
        let applies = site.chip.has_stars() && (rounds || !power.is_from_info);
        Self { host, device, meters, changes: if applies { &power.changes } else { &[] }, rounds }
    }

    fn task(&self, place: u32) -> &Task {
        &self.device.tasks[place as usize]
    }

    /// The blocks on the leading cores and on the helping ones. They are 0 if the host did not report them.
    #[inline]
    pub fn blocks(&self, place: u32) -> [u32; 2] {
        let operator = self.device.launch(self.task(place)).operator.map(|id| self.host.operator(id));
        operator.map_or([0; 2], |operator| [operator.blocks, operator.mix_blocks])
    }

    /// Blocks run in waves of one on each core, and a wave lasts as long as the average block.
    #[inline]
    pub fn derived_micros(&self, place: u32, kind: CoreKind, counts: &Counts, blocks: u32) -> f64 {
        let (meter, end) = (&self.meters[kind as usize], self.task(place).end);
        let earlier = &self.changes[..self.changes.partition_point(|change| change.time <= end)];
        let mhz = earlier.last().map_or(meter.mhz, |change| change.value);
        match (blocks, meter.cores) {
            (0, _) => 0.0,
            (_, cores) if cores == 0 || mhz == 0.0 => f64::NAN,
            (_, cores) => counts.cycles() / mhz / f64::from(blocks) * f64::from(blocks.div_ceil(cores)),
        }
    }

    /// Sets a tally's task and time, and marks its impossible counts.
    #[inline]
    pub fn complete(&self, tally: &mut Tally, place: u32, counts: &Counts, micros: f64, has_wrapped: bool) {
        let meter = &self.meters[tally.kind() as usize];
        let most = most_cycles(meter, meter.cores, self.task(place).duration());
        tally.link = place;
        tally.micros = if self.rounds { hundredths(micros) } else { micros };
        tally.doubts = counts.doubts(most).with_cycles(has_wrapped);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_ties_round_by_their_exact_value() {
        assert_eq!([2.675, 0.125, 0.375, 1.115, 8.345].map(hundredths), [2.67, 0.12, 0.38, 1.11, 8.35]);
    }
}
