//! Ascend's and Kineto's timelines.

#![no_main]

use npuprof_fuzz::{Damage, Seed, import};
use npuprof_model::{Needs, Trace};

const TIMELINES: [&str; 2] = [
    include_str!("../../crates/read/timeline/tests/timelines/ascend.json"),
    include_str!("../../crates/read/timeline/tests/timelines/kineto.json"),
];

npuprof_fuzz::target!(TIMELINES.map(|text| Seed::of([("trace.json", text)])).into(), read);

fn read(damage: &Damage) {
    let text = damage.bytes(0);
    let read = |size| import(|trace| npuprof_timeline::read_text(text, size, Needs::ALL, trace));
    let whole = read(text.len() + 1);
    if damage.variant < 32 {
        let in_blocks = read(32 * usize::from(damage.variant));
        // Where the text is cut into blocks must not matter to a sound file.
        if let Some(whole) = whole.filter(|trace| trace.health.report().losses().next().is_none()) {
            assert_eq!(Some(counts(&whole)), in_blocks.as_ref().map(counts));
        }
    }
}

fn counts(trace: &Trace) -> (usize, usize) {
    (trace.host.spans().len(), trace.devices.iter().map(|device| device.work().count()).sum())
}
