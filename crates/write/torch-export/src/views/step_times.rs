//! `step_trace_time` and `StepTraceTime`: where each device's time went in each step.

use npuprof_base::Nanos;
use npuprof_base::intervals::{Interval, Intervals};
use npuprof_capture::Device;
use npuprof_sink::{ColumnType, Columns, Table, Value, Views, columns};

use npuprof_torch::TorchProfile;

const OUTPUT: &str = "step_trace_time";

struct StepTime {
    device: u16,
    /// `None` stands for the whole of a profile without steps.
    step: Option<u64>,
    computing: Nanos,
    communicating: Nanos,
    exposed: Nanos,
    free: Nanos,
    /// Waiting to receive from the stage before.
    bubble: Nanos,
    /// From the first to the last of all these.
    whole: Option<Nanos>,
    /// From the step's start on the host to the device's first work.
    preparing: Nanos,
}

/// A span counts in full for the step that it starts in.
fn starting_in(spans: &[Interval], window: Interval) -> &[Interval] {
    let before = |time| spans.partition_point(|span| span.start < time);
    &spans[before(window.start)..before(window.end)]
}

fn total(spans: &[Interval]) -> Nanos {
    spans.iter().map(Interval::duration).fold(0, Nanos::saturating_add)
}

fn of_device(torch: &TorchProfile, device: &Device) -> Vec<StepTime> {
    let (overlap, strings) = (torch.profile.overlap(device), &torch.profile.strings);
    if overlap.computing.is_empty() && overlap.communicating.is_empty() {
        return Vec::new();
    }
    let receives =
        device.comm.collectives.iter().filter(|collective| strings[collective.name].starts_with("hcom_receive"));
    let receives: Vec<_> = receives.map(|collective| collective.span()).collect();
    let sets: [&Intervals; 4] = [&overlap.computing, &overlap.communicating, &overlap.exposed, &overlap.free];
    let measure = |step, window, began: Option<Nanos>| {
        let ([computing, communicating, exposed, free], bubbles) =
            (sets.map(|set| starting_in(set, window)), starting_in(&receives, window));
        let first = |sets: &[&[Interval]]| sets.iter().filter_map(|set| Some(set.first()?.start)).min();
        let all = [computing, communicating, exposed, free, bubbles];
        let last = all.iter().filter_map(|set| Some(set.last()?.end)).max();
        StepTime {
            device: device.id,
            step,
            computing: total(computing),
            communicating: total(communicating),
            exposed: total(exposed),
            free: total(free),
            bubble: total(bubbles),
            whole: first(&all).zip(last).map(|(start, end)| end - start),
            preparing: first(&[computing, communicating]).zip(began).map_or(0, |(work, began)| work - began),
        }
    };
    if torch.steps.is_empty() {
        let first_op = torch.framework.ops.all.first().map(|op| op.start);
        return vec![measure(None, Interval { start: 0, end: Nanos::MAX }, first_op)];
    }
    torch.steps.iter().map(|step| measure(Some(step.id), step.device, Some(step.host.start))).collect()
}

fn all(torch: &TorchProfile) -> Vec<StepTime> {
    torch.profile.devices.iter().flat_map(|device| of_device(torch, device)).collect()
}

/// All times are in microseconds.
fn summary_columns<'a>() -> Columns<'a, StepTime> {
    columns! { |time: &StepTime|
        let StepTime { computing, communicating, exposed, free, bubble, preparing, .. } = *time;
        "Device_id": Integer = time.device => "The device",
        "Step": Integer = time.step => "The step, or nothing for the whole of a profile without steps",
        "Computing": Real = Value::Micros(computing) => "The time in which a kernel computed",
        "Communication(Not Overlapped)": Real = Value::Micros(exposed) => "The communication that no computing hid",
        "Overlapped": Real = Value::Micros(communicating - exposed) => "The communication that computing hid",
        "Communication": Real = Value::Micros(communicating) => "The time in which a collective ran",
        "Free": Real = Value::Micros(free) => "The time in which the device did neither",
        "Stage": Real = Value::Micros(time.whole.unwrap_or(0) - bubble) => "The step's time without the bubble",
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
        times.retain(|time| time.whole.is_some());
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
