//! Ascend's and Kineto's timelines, read from memory.

#![no_main]

use npuprof_fuzz::{Edit, import};
use npuprof_model::{Needs, Trace};

const SEEDS: [&[u8]; 2] = [
    include_bytes!("../../crates/read/timeline/tests/timelines/ascend.json"),
    include_bytes!("../../crates/read/timeline/tests/timelines/kineto.json"),
];

fn counts(trace: &Trace) -> (usize, usize) {
    (trace.host.spans().len(), trace.devices.iter().map(|device| device.work().count()).sum())
}

libfuzzer_sys::fuzz_target!(|input: (bool, u8, Vec<Edit>)| {
    let (is_kineto, block_size, edits) = input;
    let mut text = SEEDS[usize::from(is_kineto)].to_vec();
    edits.iter().for_each(|edit| edit.apply(&mut text));
    let read = |size| import(|trace| npuprof_timeline::read_text(&text, size, Needs::ALL, trace).map(drop));
    let (whole, in_blocks) = (read(text.len() + 1), read(4 * usize::from(block_size)));
    // Where the text is cut into blocks must not matter to a sound file.
    if let Some(whole) = whole.filter(|trace| trace.health.report().losses().next().is_none()) {
        assert_eq!(Some(counts(&whole)), in_blocks.as_ref().map(counts));
    }
});
