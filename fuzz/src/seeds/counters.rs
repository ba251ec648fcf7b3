//! Captures of what a device measures beside time.

use npuprof_sim::counters::{FusedPart, Period};
use npuprof_sim::{Capture, Core, Counters, MS, Operator};

use super::at;
use super::tasks::matmul;

const COUNTS: Counters = Counters { cycles: 100_000, events: [900, 80, 7000, 60, 500, 40, 30, 2, 1, 0] };

pub fn by_task(capture: &mut Capture) {
    capture.select_counters(capture.setup.hardware.pipe_metrics);
    let operator = matmul(capture);
    let id = capture.kernel(&operator, 2, at(1), at(2));
    capture.count(&operator, id, at(2), &COUNTS, &COUNTS);
    if capture.setup.hardware.chip().task_ids_wrap() {
        capture.frequencies(&[(MS, 1500), (2 * MS, 1400)]);
    } else {
        capture.block(id, false, 0, at(2));
        capture.die_frequency(0, MS, 1500);
        capture.fused_part(id, FusedPart { engine: 2, mission: 0, accelerator: 0, span: at(2) });
    }
}

pub fn sampled(capture: &mut Capture) {
    capture.select_sampling(capture.setup.hardware.pipe_metrics, 10);
    for (core, millis) in [(0, 10), (40, 10), (0, 20)] {
        capture.sample_core(core, millis * MS, &COUNTS);
    }
    capture.power_info(0, &[(MS, 1500), (2 * MS, 1400)]);
}

pub fn memory(capture: &mut Capture) {
    let id = capture.kernel(&Operator::new("Add", Core::Cube), 2, at(1), at(2));
    if let Some(events) = capture.setup.hardware.l2_events {
        capture.select_l2_events(events);
        capture.count_l2(id, at(2).end, [9; 8]);
    }
    capture.set("npuEvents", "0x2,0x8a,0x8b,0x8c,0x8d");
    capture.count_soc(id, 1, [9; 8]);
}

pub fn instructions(capture: &mut Capture) {
    if capture.setup.hardware.contexts {
        for core in ["0_aic", "0_aiv0"] {
            capture.periods(core, &[Period { busy: [5; 6], bus: [7; 4] }; 2]);
        }
    } else {
        capture.trace_pipes("0_aic", 0, 4 * MS, &[(10, 1), (20, 3), (5, 0)]);
    }
}
