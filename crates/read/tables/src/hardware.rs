//! The clock and the number of cores, which exports do not state, from the cycles and times of kernels.
//!
//! A kernel's cycles are summed over its blocks, and its time is that of one block times the rounds that its blocks
//! need on the cores. So `cycles / time / blocks` is the clock if all blocks ran at once, and a fraction of it if not.

use std::collections::BTreeMap;

use npuprof_exported::hardware_with;
use npuprof_format::chip;
use npuprof_model::{Device, Hardware, Op, Source, Strings, Trace};

/// Times have three decimals, so a shorter one gives no exact clock.
const LEAST_MICROS: f64 = 2.0;
pub const PLAUSIBLE_MHZ: std::ops::Range<f64> = 500.0..3000.0;
/// Most kernels fill the chip. So many different ones with the same, greatest number of blocks tell its cores.
const LEAST_WITNESSES: usize = 3;

/// The fewest cube cores of any chip that also has vector cores. A kernel with fewer blocks cannot have filled one.
const FEWEST_PAIRED_CORES: u32 = 20;

struct Measure {
    /// Its blocks, in cube cores. Each cube core has two vector cores beside it.
    cube_cores: f64,
    mhz: f64,
}

pub fn infer(trace: &mut Trace) {
    for device in trace.devices.iter_mut().filter(|_| trace.id.source != Source::Kineto) {
        if device.hardware.peak_flops.is_some() {
            continue;
        }
        let measures = measures(device, &trace.ops, &trace.strings);
        let measured = clock(&measures);
        let has_vector_cores = device.counters.named(&trace.strings, "total_cycles").is_none();
        let is_a_chip = |&cores: &u32| {
            has_vector_cores && cores >= FEWEST_PAIRED_CORES
                || chip::peaks(None, Some(cores), measured, None).name.is_some()
        };
        let cores = device.hardware.cube_cores.or_else(|| cube_cores(&measures, measured?).filter(is_a_chip));
        let peaks = chip::peaks(device.hardware.name.as_deref(), cores, device.hardware.mhz.or(measured), None);
        let peak_bandwidth = device.hardware.peak_bandwidth.or(peaks.bandwidth);
        device.hardware = Hardware { peak_bandwidth, ..hardware_with(peaks) };
    }
}

/// One for each op, from its first run that is long enough.
fn measures(device: &Device, ops: &[Op], strings: &Strings) -> Vec<Measure> {
    let counter = |name| device.counters.named(strings, name);
    let of_cube = counter("aic_total_cycles").or_else(|| counter("total_cycles")).zip(counter("aicore_time(us)"));
    let of_vector = counter("aiv_total_cycles").zip(counter("aiv_time(us)"));
    let mut is_measured = vec![false; ops.len()];
    let mut measures = Vec::new();
    for (place, kernel) in device.kernels.iter().enumerate() {
        let op = &ops[kernel.op.index()];
        if is_measured[kernel.op.index()] || op.blocks == 0 {
            continue;
        }
        let (counters, blocks_per_core) = match op.core.map(|core| &strings[core]) {
            Some("AI_CORE" | "MIX_AIC") => (of_cube, 1.0),
            Some("AI_VECTOR_CORE") => (of_vector, 2.0),
            _ => continue,
        };
        if let Some((cycles, micros)) = counters.filter(|(_, micros)| micros[place] >= LEAST_MICROS) {
            let blocks = f64::from(op.blocks);
            measures
                .push(Measure { cube_cores: blocks / blocks_per_core, mhz: cycles[place] / micros[place] / blocks });
            is_measured[kernel.op.index()] = true;
        }
    }
    measures
}

/// The highest clock that two ops agree on, to 5 MHz, or else the highest.
fn clock(measures: &[Measure]) -> Option<f64> {
    let mut votes = BTreeMap::<u32, usize>::new();
    for measure in measures.iter().filter(|measure| PLAUSIBLE_MHZ.contains(&measure.mhz)) {
        *votes.entry((measure.mhz / 5.0).round() as u32 * 5).or_default() += 1;
    }
    votes.into_iter().max_by_key(|&(mhz, votes)| (votes.min(2), mhz)).map(|(mhz, _)| mhz.into())
}

/// `None` unless enough kernels filled the chip: a wrong peak is worse than none.
fn cube_cores(measures: &[Measure], mhz: f64) -> Option<u32> {
    let at_once = || measures.iter().filter(|measure| (measure.mhz / mhz - 1.0).abs() < 0.01);
    let most = at_once().map(|measure| measure.cube_cores).reduce(f64::max)?;
    let witnesses = at_once().filter(|measure| measure.cube_cores == most).count();
    (witnesses >= LEAST_WITNESSES && most.fract() == 0.0 && most <= 64.0).then_some(most as u32)
}
