//! The counters of a device's kernels, as columns.

use npuprof_base::LargeVec;
use npuprof_capture::counters::{Field, by_side, sides};
use npuprof_capture::{Device, Profile, Site};
use npuprof_model::{Counter, Counters, Needs};
use rayon::prelude::*;

const KERNELS_PER_CHUNK: usize = 1 << 13;

pub(crate) fn of(profile: &Profile, device: &Device, site: &Site, needs: Needs) -> Counters {
    let Some(meters) = device.counters.meters() else { return Counters::default() };
    let sides = sides(site, meters);
    let tasks: LargeVec<_> = (0..device.tasks.len() as u32)
        .filter(|&task| profile.kernel(device, &device.tasks[task as usize]).is_some())
        .collect();
    let (mut fields, mut names) = (Vec::new(), Vec::new());
    for (side, &(meter, prefix)) in sides.iter().enumerate() {
        for field in Field::in_tables(site, meter).into_iter().filter(|field| field.is_supported(meter)) {
            let name = field.title(meter, prefix);
            if needs.all_counters || Counters::is_basic(&name) {
                fields.push((side, field));
                names.push(profile.strings.intern(&name));
            }
        }
    }
    let unfilled = |name| Counter { name, values: LargeVec::filled(f64::NAN, tasks.len()) };
    let mut all: Vec<_> = names.into_par_iter().map(unfilled).collect();
    let mut columns: Vec<_> = all.iter_mut().map(|counter| counter.values.chunks_mut(KERNELS_PER_CHUNK)).collect();
    let chunks = tasks
        .chunks(KERNELS_PER_CHUNK)
        .map(|tasks| (tasks, columns.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>()));
    chunks.collect::<Vec<_>>().into_par_iter().for_each(|(tasks, mut columns)| {
        for (place, &task) in tasks.iter().enumerate() {
            let Some(readings) = by_side(device, task as usize, sides.len()) else { continue };
            for (&(side, field), column) in fields.iter().zip(&mut columns) {
                if let Some(reading) = &readings[side] {
                    column[place] = field.of(reading);
                }
            }
        }
    });
    Counters { all, blocks: Vec::new() }
}
