//! `step_trace_time` and `StepTraceTime`: where each device's time went in each step.

use npuprof_base::Nanos;
use npuprof_base::intervals::Interval;
use npuprof_capture::Device;
use npuprof_model::{Breakdown, Step};
use npuprof_sink::{ColumnType, Columns, Table, Value, Views, columns};

use npuprof_torch::TorchProfile;

const OUTPUT: &str = "step_trace_time";

struct StepRow {
    device: u16,
    /// `None` stands for the whole of a profile without steps.
    step: Option<u64>,
    /// Its duration reaches from the first to the last of the spans that start in the step.
    time: Breakdown,
    /// Whether any span does.
    has_activity: bool,
    /// Waiting to receive from the stage before.
    bubble: Nanos,
    /// From the step's start on the host to the device's first work.
    preparing: Nanos,
}

/// The spans that start in a window. torch_npu counts each in full for that step, where a trace would cut it.
fn starting_in(spans: &[Interval], window: Interval) -> &[Interval] {
    let before = |time| spans.partition_point(|span| span.start < time);
    &spans[before(window.start)..before(window.end)]
}

fn total(spans: &[Interval]) -> Nanos {
    spans.iter().map(Interval::duration).fold(0, Nanos::saturating_add)
}

fn of_device(torch: &TorchProfile, device: &Device) -> Vec<StepRow> {
    let (overlap, strings) = (torch.profile.overlap(device), &torch.profile.strings);
    if overlap.activity.computing.is_empty() && overlap.activity.communicating.is_empty() {
        return Vec::new();
    }
    let receives =
        device.comm.collectives.iter().filter(|collective| strings[collective.name].starts_with("hcom_receive"));
    let receives: Vec<_> = receives.map(|collective| collective.span()).collect();
    let measure = |step, window, began: Option<Nanos>| {
        let ([computing, communicating, exposed, free], bubbles) =
            (overlap.sets().map(|set| starting_in(set, window)), starting_in(&receives, window));
        let first = |sets: &[&[Interval]]| sets.iter().filter_map(|set| Some(set.first()?.start)).min();
        let all = [computing, communicating, exposed, free, bubbles];
        let last = all.iter().filter_map(|set| Some(set.last()?.end)).max();
        StepRow {
            device: device.id,
            step,
            time: Breakdown {
                duration_ns: first(&all).zip(last).map_or(0, |(start, end)| end - start),
                computing_ns: total(computing),
                communication_ns: total(communicating),
                exposed_ns: total(exposed),
                idle_ns: total(free),
            },
            has_activity: last.is_some(),
            bubble: total(bubbles),
            preparing: first(&[computing, communicating]).zip(began).map_or(0, |(work, began)| work - began),
        }
    };
    if torch.steps.is_empty() {
        let first_op = torch.framework.ops.all.first().map(|op| op.start);
        return vec![measure(None, Interval { start: 0, end: Nanos::MAX }, first_op)];
    }
    torch
        .steps
        .iter()
        .map(|step: &Step| measure(Some(step.id), step.device, step.host.map(|host| host.start)))
        .collect()
}

fn all(torch: &TorchProfile) -> Vec<StepRow> {
    torch.profile.devices.iter().flat_map(|device| of_device(torch, device)).collect()
}

/// All times are in microseconds.
fn summary_columns<'a>() -> Columns<'a, StepRow> {
    columns! { |row: &StepRow|
        let StepRow { time, bubble, preparing, .. } = *row;
        let (communicating, exposed) = (time.communication_ns, time.exposed_ns);
        "Device_id": Integer = row.device => "The device",
        "Step": Integer = row.step => "The step, or nothing for the whole of a profile without steps",
        "Computing": Real = Value::Micros(time.computing_ns) => "The time in which a kernel computed",
        "Communication(Not Overlapped)": Real = Value::Micros(exposed) => "The communication that no computing hid",
        "Overlapped": Real = Value::Micros(communicating - exposed) => "The communication that computing hid",
        "Communication": Real = Value::Micros(communicating) => "The time in which a collective ran",
        "Free": Real = Value::Micros(time.idle_ns) => "The time in which the device did neither",
        "Stage": Real = Value::Micros(time.duration_ns - bubble) => "The step's time without the bubble",
        "Bubble": Real = Value::Micros(bubble) => "The time spent receiving from another pipeline stage",
        "Communication(Not Overlapped and Exclude Receive)": Real = Value::Micros((exposed - bubble).max(0))
            => "The communication that no computing hid, without the bubble",
        "Preparing": Real = Value::Micros(preparing) => "The time from the step's start on the host to the device's first work",
    }
}

pub fn add<'a>(torch: &'a TorchProfile, views: &mut Views<'a>) {
    if !super::has_device_tables(torch) {
        return;
    }
    views.summary(|| {
        let mut times = all(torch);
        times.retain(|row| row.has_activity);
        Table::of(OUTPUT, times, summary_columns())
    });
}

pub fn table(torch: &TorchProfile) -> Table<'_> {
    let columns = summary_columns().renamed(&[
        ("Device_id", "deviceId"),
        ("Step", "step"),
        ("Computing", "computing"),
        ("Communication(Not Overlapped)", "communication_not_overlapped"),
        ("Overlapped", "overlapped"),
        ("Communication", "communication"),
        ("Free", "free"),
        ("Stage", "stage"),
        ("Bubble", "bubble"),
        ("Communication(Not Overlapped and Exclude Receive)", "communication_not_overlapped_and_exclude_receive"),
        ("Preparing", "preparing"),
    ]);
    let mut table = Table::of("StepTraceTime", all(torch), columns).even_if_empty();
    // These are the types that torch_npu declares.
    for column in &mut table.columns {
        column.kind = match column.kind {
            ColumnType::Real => ColumnType::Numeric,
            _ if column.name == "step" => ColumnType::Text,
            kind => kind,
        };
    }
    table
}
