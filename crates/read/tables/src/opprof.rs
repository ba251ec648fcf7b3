//! The tables of `msprof op`: a folder for each launch of a kernel, with a row for each core of each block.

use std::collections::BTreeMap;

use npuprof_base::{LATEST, LargeVec};
use npuprof_model::{BlockCounters, Counter, Device, Interval, Kernel, Launched, Nanos, Op, Sym, Trace};
use rustc_hash::FxHashMap;

use crate::hardware::PLAUSIBLE_MHZ;
use crate::kernels::canonical_name;
use crate::sheet::Column;
use crate::{Table, devices};

struct Launch {
    op: Op,
    duration: Nanos,
    device: u16,
    mhz: Option<f64>,
}

/// By block and core.
type Blocks = BTreeMap<(u32, String), Vec<(Sym, f64)>>;

/// The tool replays each kernel alone and records no start time, so the kernels are placed end to end.
pub fn add(trace: &mut Trace, infos: &[&Table], blocks: &[&Table]) {
    let (mut reached, mut ops) = (trace.start, FxHashMap::default());
    let mut by_folder = FxHashMap::<_, Vec<_>>::default();
    blocks.iter().for_each(|&table| by_folder.entry(table.path.parent()).or_default().push(table));
    for info in infos {
        let launches = read_launches(info, trace);
        let mut counted = Blocks::new();
        for table in by_folder.remove(&info.path.parent()).filter(|_| launches.len() == 1).unwrap_or_default() {
            read_blocks(table, trace, &mut counted);
        }
        for Launch { op, duration, device, mhz } in launches {
            let op = *ops.entry(op).or_insert_with_key(|op| trace.add_op(op.clone()));
            let span = Interval { start: reached, end: (reached + duration).min(LATEST) };
            reached = span.end;
            let strings = trace.strings.clone();
            let device = trace.device_mut(device);
            device.hardware.mhz = device.hardware.mhz.or(mhz);
            let launched = Launched::default();
            device.kernels.push(Kernel { span, launched, op, stream: 0, task: None, layer: None, communicates: false });
            add_counters(device, std::mem::take(&mut counted), &strings);
        }
    }
}

fn read_launches(table: &Table, trace: &Trace) -> Vec<Launch> {
    let Some(sheet) = table.sheet(&trace.health) else { return Vec::new() };
    let header = &sheet.header;
    let [name, core, mhz] = ["opname", "optype", "ratedfreq"].map(|key| header.column(&[key]));
    let (blocks, device) = (header.column(&["blocknum", "blockdim"]), devices::column(header));
    let duration = header.time(&["taskduration", "duration"]);
    sheet.collect(|row| {
        let name = row.text(name).map_or(Sym::NA, |name| trace.strings.intern(&name));
        let core = row.text(core).map(|core| match &*core.to_ascii_lowercase() {
            "cube" => "AI_CORE".into(),
            "vector" => "AI_VECTOR_CORE".into(),
            "mix" => "MIX_AIC".into(),
            _ => core.to_ascii_uppercase(),
        });
        let core = core.map(|core| trace.strings.intern(&core));
        Ok(Some(Launch {
            op: Op { name, op_type: Some(name), core, blocks: row.integer(blocks)?.unwrap_or(0), ..Op::default() },
            duration: row.required_nanos(duration)?,
            device: row.device(device)?.unwrap_or(0),
            mhz: row.real(mhz)?.filter(|mhz| PLAUSIBLE_MHZ.contains(mhz)),
        }))
    })
}

/// The name that the same counter has in `op_summary`.
fn counter_name(written: &str) -> String {
    let name = canonical_name(written);
    match &*name {
        "aic_time(us)" => "aicore_time(us)".into(),
        "aic_cube_time(us)" | "aic_cube_ratio" | "aic_cube_fp16_ratio" | "aic_cube_int8_ratio" => {
            name.replace("cube", "mac")
        }
        _ => name,
    }
}

fn read_blocks(table: &Table, trace: &Trace, blocks: &mut Blocks) {
    let Some(sheet) = table.sheet(&trace.health) else { return };
    let ids @ [block, core] = ["blockid", "subblockid"].map(|key| sheet.header.column(&[key]));
    let is_counter = |&(place, name): &(usize, &String)| {
        name.contains(['_', ' ']) && ids.iter().flatten().all(|id| id.place != place)
    };
    let counter =
        |(place, name): (usize, &String)| (Column { place, scale: 0 }, trace.strings.intern(&counter_name(name)));
    let counters: Vec<_> = sheet.header.names.iter().enumerate().filter(is_counter).map(counter).collect();
    let rows = sheet.collect(|row| {
        let mut values = Vec::new();
        for &(column, name) in &counters {
            values.extend(row.real(Some(column))?.map(|value| (name, value)));
        }
        let core = row.text(core).unwrap_or_default().to_ascii_lowercase();
        Ok(row.integer(block)?.map(|block| ((block, core), values)))
    });
    for (core, mut values) in rows {
        let known = blocks.entry(core).or_default();
        values.retain(|(name, _)| known.iter().all(|(its, _)| its != name));
        known.extend(values);
    }
}

/// Gives the device's last kernel its blocks, the mean of their times and rates, and the sum of their counts.
fn add_counters(device: &mut Device, blocks: Blocks, strings: &npuprof_model::Strings) {
    let mut sums = BTreeMap::<&str, (Sym, f64, f64)>::new();
    for &(name, value) in blocks.values().flatten() {
        let (_, sum, cores) = sums.entry(&strings[name]).or_insert((name, 0.0, 0.0));
        (*sum, *cores) = (*sum + value, *cores + 1.0);
    }
    let (kernel, counters) = (device.kernels.len() - 1, &mut device.counters);
    for (text, (name, sum, cores)) in sums {
        let is_mean = ["_ratio", "_rate", "(us)", "(GB/s)"].iter().any(|part| text.contains(part));
        let place = counters.all.iter().position(|counter| counter.name == name).unwrap_or_else(|| {
            counters.all.push(Counter { name, values: LargeVec::filled(f64::NAN, kernel) });
            counters.all.len() - 1
        });
        counters.all[place].values.push(if is_mean { sum / cores } else { sum });
    }
    counters.all.iter_mut().for_each(|counter| counter.values.resize(kernel + 1, f64::NAN));
    let block = |((block, core), values): ((u32, String), _)| BlockCounters {
        kernel: kernel as u32,
        block,
        core: strings.intern(&core),
        values,
    };
    counters.blocks.extend(blocks.into_iter().map(block));
}
