//! The lanes of `--instr-profiling`.

use npuprof_capture::counters::{Instructions, Member, Period};
use npuprof_capture::{Device, Nanos, Site};
use npuprof_sink::{Event, Lane, Phase, Process, Thread, Value, Views, args};

use super::process;

const SWITCH: &str = "biu_perf";
const SORT_INDEX: u32 = 32;
const PIPES: [&str; 6] = ["Vector", "Scalar", "Cube", "Mte1", "Mte2", "Mte3"];
const TRAFFIC: [&str; 4] = ["Latency Read", "Latency Write", "Bandwidth Read", "Bandwidth Write"];

pub(super) fn add<'a>(device: &'a Device, site: &'a Site, views: &mut Views<'a>) {
    let instructions = &device.counters.instructions;
    views.lane(|| trace_lane(site, instructions));
    for member in &instructions.periods {
        views.lane(|| pipes_lane(site, instructions, member));
        if member.place == 0 {
            views.lane(|| bus_lane(site, member));
        }
    }
}

fn trace_lane<'a>(site: &Site, instructions: &'a Instructions) -> Lane<'a> {
    let mut lane = Lane::new(SWITCH, process(site, "Biu Perf", SORT_INDEX));
    for (member, id) in instructions.traces.iter().zip(0i64..) {
        lane.threads.push(Thread { id, name: format!("Group{}-{}", member.group, member.name), sort_index: None });
        lane = lane.each(&member.activity, move |span, events| {
            let args = args!["Core Type" => Value::Word(member.name), "Block Id" => span.block];
            events.add(&Event::span(Value::Word(span.pipe), id, span.start, span.end).args(args));
        });
    }
    lane
}

/// One of a group's four lanes. There are more of them than sort indexes, so they differ above the process's id.
fn group_lane<'a>(site: &Site, name: String, (group, place): (u8, u8), threads: &[&str]) -> Lane<'a> {
    const SPARE_INDEX: u32 = 12;
    let number = 4 * u32::from(group) + u32::from(place);
    let process = Process::new(site.pid.wrapping_add(number), Some(site.id()), name, SPARE_INDEX);
    let process = Process { sort_index: 36 + number, ..process };
    Lane::new(SWITCH, process).threads((0..).zip(threads.iter().map(|&name| name.into())))
}

fn pipes_lane<'a>(site: &Site, instructions: &'a Instructions, member: &'a Member<Period>) -> Lane<'a> {
    let Member { group, place, name, .. } = *member;
    let first_vector_core = u32::from(site.chip.last_cube_core) + 2 * u32::from(group);
    let core = if place == 0 { group.into() } else { first_vector_core + u32::from(place) };
    let lane = group_lane(site, format!("{name}_core{core}_group{group}"), (group, place), &PIPES);
    lane.each(&member.activity, |period, events| {
        for ((thread, pipe), cycles) in (0..).zip(PIPES).zip(period.busy).filter(|&(_, cycles)| cycles > 0) {
            let duration = (f64::from(cycles) * instructions.nanos_per_cycle).round() as Nanos;
            let ratio = f64::from(cycles) / f64::from(instructions.period_cycles);
            let event = Event::new(Phase::Span { duration }, Value::Word(pipe), thread, period.start);
            events.add(&event.args(args!["cycle_num" => cycles, "ratio" => ratio]));
        }
    })
}

fn bus_lane<'a>(site: &Site, member: &'a Member<Period>) -> Lane<'a> {
    let lane = group_lane(site, format!("biu_group{}", member.group), (member.group, 3), &TRAFFIC);
    lane.each(&member.activity, |period, events| {
        for ((thread, name), flow) in (0..).zip(TRAFFIC).zip(period.bus.into_iter().flatten()) {
            events
                .add(&Event::new(Phase::Counter, Value::Word(name), thread, period.start).args(args!["flow" => flow]));
        }
    })
}
