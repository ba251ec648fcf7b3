//! The counters of a device's kernels, as columns.

use npuprof_base::LargeVec;
use npuprof_capture::counters::{Field, by_side, sides};
use npuprof_capture::{Device, Profile, Site};
use npuprof_model::{Counter, Counters, Needs};

pub(crate) fn of(profile: &Profile, device: &Device, site: &Site, needs: Needs) -> Counters {
    let Some(meters) = device.counters.meters() else { return Counters::default() };
    let sides = sides(site, meters);
    let tasks = (0..device.tasks.len()).filter(|&task| profile.kernel(device, &device.tasks[task]).is_some());
    let (kernel_count, mut fields, mut all) = (tasks.clone().count(), Vec::new(), Vec::new());
    for (side, &(meter, prefix)) in sides.iter().enumerate() {
        for field in Field::in_tables(site, meter).into_iter().filter(|field| field.is_supported(meter)) {
            let name = field.title(meter, prefix);
            if needs.all_counters || Counters::is_basic(&name) {
                fields.push((side, field));
                all.push(Counter {
                    name: profile.strings.intern(&name),
                    values: LargeVec::with_capacity(kernel_count),
                });
            }
        }
    }
    for task in tasks {
        let readings = by_side(device, task, sides.len()).unwrap_or_default();
        for (&(side, field), counter) in fields.iter().zip(&mut all) {
            counter.values.push(readings[side].as_ref().map_or(f64::NAN, |reading| field.of(reading)));
        }
    }
    Counters { all, blocks: Vec::new() }
}
