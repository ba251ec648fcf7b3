//! `step_trace_time` and `StepTraceTime`: where each device's time went in each step.

use npuprof_base::Nanos;
use npuprof_base::intervals::{Interval, Intervals};
use npuprof_capture::Device;
use npuprof_sink::{Rows, Table, Value, Views, cells};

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

fn row(time: &StepTime, rows: &mut dyn Rows) {
    let &StepTime { computing, communicating, exposed, free, bubble, preparing, .. } = time;
    let (overlapped, stage) = (communicating - exposed, time.whole.unwrap_or(0) - bubble);
    rows.cells(cells![time.device, time.step]);
    rows.cells(&[computing, exposed, overlapped, communicating, free, stage, bubble].map(Value::Micros));
    rows.row(&[(exposed - bubble).max(0), preparing].map(Value::Micros));
}

pub fn add<'a>(torch: &'a TorchProfile, views: &mut Views<'a>) {
    if !super::has_device_tables(torch) {
        return;
    }
    views.summary(|| {
        let columns = "Device_id,Step,Computing,Communication(Not Overlapped),Overlapped,Communication,Free,Stage,\
            Bubble,Communication(Not Overlapped and Exclude Receive),Preparing";
        let mut times = all(torch);
        times.retain(|time| time.whole.is_some());
        Table::new(OUTPUT, columns.split(',')).each(times, row)
    });
}

pub fn table(torch: &TorchProfile) -> Table<'_> {
    let columns = "deviceId INTEGER, step TEXT, computing NUMERIC, communication_not_overlapped NUMERIC, \
        overlapped NUMERIC, communication NUMERIC, free NUMERIC, stage NUMERIC, bubble NUMERIC, \
        communication_not_overlapped_and_exclude_receive NUMERIC, preparing NUMERIC";
    Table::typed("StepTraceTime", columns).each(all(torch), row).even_if_empty()
}
