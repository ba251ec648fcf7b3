//! Iterations, as the table `step_trace` and as one thread of the timeline for each model.

use std::collections::BTreeSet;

use npuprof_capture::graph::{Iteration, Stretch};
use npuprof_capture::{Device, Nanos, Site};
use npuprof_sink::{Column, ColumnType, Columns, Event, Events, Lane, Phase, Table, Value, args, columns};

use crate::views::hardware_process;

const FILE: &str = "step_trace";
const DATA_GAP: &str = "Data_aug Bound";
/// The tables of corrupt data must not grow by a pair of columns for each record. The timeline has every collective.
const MAX_COLLECTIVE_COLUMNS: usize = 4096;

/// It has every iteration, also where only some are exported, and two columns for each collective of the busiest.
pub fn table(devices: &[Device]) -> Table<'_> {
    let of_devices = devices.iter().map(|device| (device.id, device.graph.iterations.all()));
    let rows: Vec<_> = of_devices.flat_map(|(id, all)| all.iter().map(move |iteration| (id, iteration))).collect();
    let stamp = |time: Option<Nanos>| Value::or_na(time.map(Value::Stamp));
    let micros = |time: Option<Nanos>| Value::or_na(time.map(Value::Micros));
    let own = columns! { |&(device, iteration): &(u16, &Iteration)|
        "Device_id": Integer = device => "The device",
        "Iteration ID": Integer = iteration.id => "The number of the iteration",
        "FP Start(us)": Time = stamp(iteration.forward_start) => "When its forward pass began",
        "BP End(us)": Time = stamp(iteration.backward_end) => "When its backward pass ended",
        "Iteration End(us)": Time = Value::Stamp(iteration.span.end) => "When it ended",
        "Iteration Time(us)": Real = Value::Micros(iteration.span.duration()) => "How long it took",
        "FP to BP Time(us)": Real = micros(iteration.forward_to_backward()) => "The time of both passes",
        "Iteration Refresh(us)": Real = micros(iteration.refresh()) => "The time from the backward pass to its end",
        "Data Aug Bound(us)": Real = micros(iteration.data_gap) => "The time from the iteration before to the forward pass",
        "Model ID": Integer = iteration.model => "The graph that it is an iteration of",
    };
    let most = rows.iter().map(|(_, iteration)| iteration.collectives.len()).max().unwrap_or(0);
    let pair = [
        Column::new("Reduce Start(us)", ColumnType::Time, "When one of its collectives began"),
        Column::new("Reduce Duration(us)", ColumnType::Real, "How long that collective took"),
    ];
    let list = std::iter::repeat_n(pair, most.min(MAX_COLLECTIVE_COLUMNS)).flatten().collect();
    let collectives = Columns::computed(list, |(_, iteration): &(u16, &Iteration), cells| {
        for (pair, Stretch { span, .. }) in cells.chunks_exact_mut(2).zip(&iteration.collectives) {
            pair.copy_from_slice(&[Value::Stamp(span.start), Value::Micros(span.duration())]);
        }
    });
    Table::of(FILE, rows, own.and(collectives))
}

/// The application's steps come just before the first model.
fn thread(model: u32) -> u32 {
    model.wrapping_add(70_000)
}

pub fn lane<'a>(device: &'a Device, site: &Site) -> Lane<'a> {
    let shown: Vec<_> = device.graph.iterations.shown().collect();
    let models: BTreeSet<_> = shown.iter().map(|iteration| iteration.model).collect();
    let threads = models.into_iter().map(|model| (thread(model).into(), format!("Step Trace(Model ID:{model})")));
    let lane = Lane { repeats_process: true, ..Lane::new(FILE, hardware_process(site)) };
    let process = lane.process.id;
    lane.threads(threads).also_in(FILE).each(shown, move |iteration: &&Iteration, events| {
        let Iteration { id, span, forward_start, backward_end, .. } = **iteration;
        let whole =
            Event::span(Value::Numbered("Iteration ", id.into()), thread(iteration.model), span.start, span.end);
        events.add(&whole.category("Iteration Time").args(args![
            "Iteration ID" => id,
            "FP Start" => Value::or_na(forward_start.map(Value::Stamp)),
            "BP End" => Value::or_na(backward_end.map(Value::Stamp)),
            "Iteration End" => Value::Stamp(span.end),
            "Iteration Time(us)" => Value::Micros(span.duration()),
        ]));
        add_passes(iteration, process, events);
        add_stretches(iteration, events);
    })
}

/// The forward and backward passes, the refresh, and an arrow across the wait for the next iteration's data.
fn add_passes(iteration: &Iteration, process: u64, events: &mut dyn Events) {
    let (Some(forward), Some(backward)) = (iteration.forward_start, iteration.backward_end) else { return };
    let (id, thread, end) = (u64::from(iteration.id), thread(iteration.model), iteration.span.end);
    let passes = Event::span(Value::Numbered("FP_BP Time ", id), thread, forward, backward);
    events.add(&passes.category("FP_BP Time").args(args![
        "Iteration ID" => id,
        "FP Start" => Value::Stamp(forward),
        "BP End" => Value::Stamp(backward),
        "FP_BP Time(us)" => Value::Micros(backward - forward),
    ]));
    let refresh = Event::span(Value::Numbered("Iteration Refresh ", id), thread, backward, end);
    events.add(&refresh.category("Iteration Refresh").args(args![
        "Iteration ID" => id,
        "BP End" => Value::Stamp(backward),
        "Iteration End" => Value::Stamp(end),
        "Iteration Refresh(us)" => Value::Micros(end - backward),
    ]));
    let flow = format!("{DATA_GAP} {process}_{thread}");
    let arrow =
        |phase, id, time| Event::new(phase, Value::Numbered("Data_aug Bound ", id), thread, time).category(DATA_GAP);
    let arrives = arrow(Phase::FlowStep { id: Value::Word(&flow) }, id.saturating_sub(1), forward);
    events.add(&arrives.args(args!["Iteration ID" => id]));
    let leaves = arrow(Phase::FlowStart { id: Value::Word(&flow) }, id, backward.midpoint(end));
    events.add(&leaves.args(args!["Data_aug Bound(us)" => Value::Micros(iteration.data_gap.unwrap_or(0))]));
}

fn add_stretches(iteration: &Iteration, events: &mut dyn Events) {
    let (thread, prefix) = (thread(iteration.model), format!("Reduce_{}_", iteration.id));
    for (Stretch { span, .. }, number) in iteration.collectives.iter().zip(0..) {
        events.add(
            &Event::span(Value::Numbered(&prefix, number), thread, span.start, span.end).category("Reduce").args(&[
                (Value::Word("Iteration ID"), iteration.id.into()),
                (Value::Numbered("Reduce Start ", number), Value::Stamp(span.start)),
                (Value::Numbered("Reduce End ", number), Value::Stamp(span.end)),
            ]),
        );
    }
    for Stretch { span, .. } in &iteration.fetches {
        events.add(&Event::span(Value::Word("GetNext"), thread, span.start, span.end).category("GetNext Time").args(
            args![
                "GetNext Start" => Value::Stamp(span.start),
                "GetNext End" => Value::Stamp(span.end),
                "GetNext Time(us)" => Value::Micros(span.duration()),
            ],
        ));
    }
}
