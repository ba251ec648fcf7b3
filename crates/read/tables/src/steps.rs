//! Steps from the `Step Id` of kernels, from `step_trace_time.csv`, and from the iterations in `step_trace*.csv`.

use std::collections::BTreeMap;

use npuprof_base::LATEST;
use npuprof_model::{Breakdown, Interval, Nanos, Step, Trace};

use crate::Table;
use crate::communication::Reported;
use crate::devices::{self, DeviceIds};

/// A row of `step_trace_time.csv`.
#[derive(Clone, Copy)]
pub struct StepTime {
    pub device: Option<u16>,
    /// A profile without steps has one row, without a number.
    pub id: Option<u64>,
    pub computing: Nanos,
    pub communication: Nanos,
    pub exposed: Nanos,
    pub free: Nanos,
    /// From the step's start on the host to the device's first work.
    pub preparing: Nanos,
}

/// No step lasts ten days. The bound keeps sums from overflowing.
const LONGEST: Nanos = 1_000_000_000_000_000;

impl StepTime {
    pub fn is_plausible(&self) -> bool {
        [self.computing, self.communication, self.exposed, self.free].iter().all(|time| (0..LONGEST).contains(time))
    }

    fn preparing(&self) -> Nanos {
        if (0..LONGEST).contains(&self.preparing) { self.preparing } else { 0 }
    }
}

pub fn read_times(table: &Table, trace: &Trace, times: &mut Vec<StepTime>) {
    let Some(sheet) = table.sheet(&trace.health) else { return };
    let micros = |key| sheet.header.with_unit(&[key], &[("", 3), ("us", 3)]);
    let [computing, communication, exposed, free, preparing] =
        ["computing", "communication", "communicationnotoverlapped", "free", "preparing"].map(micros);
    let (device, step) = (devices::column(&sheet.header), sheet.header.column(&["step", "stepid"]));
    times.extend(sheet.collect(|row| {
        let exposed = row.required_nanos(exposed)?;
        let time = StepTime {
            device: row.device(device)?,
            id: row.integer(step)?,
            computing: row.required_nanos(computing)?,
            communication: row.nanos(communication)?.unwrap_or(exposed),
            exposed,
            free: row.required_nanos(free)?,
            // It is negative where the device still works on the step before.
            preparing: row.nanos(preparing).ok().flatten().unwrap_or(0),
        };
        time.is_plausible().then_some(Some(time)).ok_or(crate::sheet::BadRow::unused("the step lasts for weeks".into()))
    }));
}

/// Steps around the work that bears their numbers.
pub fn around(work: impl Iterator<Item = (u64, Interval)>, times: &[StepTime]) -> Vec<Step> {
    let mut steps: Vec<_> = hulls(work).into_iter().map(|(id, span)| Step::on_device(id, span)).collect();
    steps.sort_by_key(|step| step.device.start);
    let preparing: BTreeMap<_, _> = times.iter().filter_map(|time| Some((time.id?, time.preparing()))).collect();
    for place in 0..steps.len() {
        let Step { id, device, .. } = steps[place];
        let began = preparing.get(&id).map(|preparing| (device.start - preparing).max(0));
        steps[place].window.start = began.unwrap_or(device.start);
        if let Some(before) = place.checked_sub(1).map(|before| &mut steps[before]) {
            // A step lasts until the host begins the next. Where that is unknown, the wait belongs to the next.
            let follows = before.id + 1 == id;
            let end = before.window.end.max(began.filter(|_| follows).unwrap_or(0)).min(device.start);
            (before.window.end, before.device.end) = (end, end);
            if follows {
                steps[place].window.start = end;
            }
        }
    }
    steps
}

fn hulls(work: impl Iterator<Item = (u64, Interval)>) -> BTreeMap<u64, Interval> {
    let mut hulls = BTreeMap::<_, Interval>::new();
    for (id, span) in work {
        hulls.entry(id).and_modify(|hull| *hull = hull.hull(span)).or_insert(span);
    }
    hulls
}

/// Gives a device without kernels the steps that the table states.
///
/// The table has their lengths only. They follow each other, placed so that each holds its collectives.
pub fn add_stated(trace: &mut Trace, times: &[StepTime], reported: &Reported, usual_device: u16) {
    let ids = DeviceIds::new(trace, times.iter().map(|time| time.device), usual_device);
    let mut by_device = BTreeMap::<_, BTreeMap<_, _>>::new();
    for time in times {
        by_device.entry(ids.of(time.device)).or_default().insert(time.id.unwrap_or(0), time);
    }
    let held = hulls(reported.collectives.iter().map(|(step, collective)| (step.unwrap_or(0), collective.span)));
    let mut reached = trace.start;
    for (device, times) in by_device {
        let device = trace.device_mut(device);
        if !device.kernels.is_empty() {
            continue;
        }
        device.steps.clear();
        for (id, time) in times {
            // The wait for the first work of a later step is in the free time of the step before.
            let idle_ns = time.free + if device.steps.is_empty() { time.preparing() } else { 0 };
            let duration_ns = time.computing + time.exposed + idle_ns;
            let start = match held.get(&id) {
                Some(held) if device.steps.is_empty() => (held.end - duration_ns).min(held.start).max(0),
                Some(held) => reached.max(held.end - duration_ns).min(held.start),
                None => reached,
            };
            let end = (start + duration_ns).max(held.get(&id).map_or(0, |held| held.end)).min(LATEST);
            if let Some(before) = device.steps.last_mut() {
                before.window.end = before.window.end.min(start).max(before.window.start);
            }
            let (computing_ns, communication_ns, exposed_ns) = (time.computing, time.communication, time.exposed);
            let stated = Some(Breakdown { duration_ns, computing_ns, communication_ns, exposed_ns, idle_ns });
            device.steps.push(Step { stated, ..Step::on_device(id, Interval { start, end }) });
            reached = end;
        }
    }
}

/// Gives a device without steps the iterations that the program marked, or else those of the model that ran most.
pub fn add_iterations(trace: &mut Trace, table: &Table, usual_device: u16) {
    let Some(sheet) = table.sheet(&trace.health) else { return };
    let header = &sheet.header;
    let (device, id, model) = (devices::column(header), header.column(&["iterationid"]), header.column(&["modelid"]));
    let (end, duration) = (header.time(&["iterationend"]), header.time(&["iterationtime"]));
    let rows = sheet.collect(|row| {
        let (Some(id), Some(end), Some(duration)) = (row.integer(id)?, row.nanos(end)?, row.nanos(duration)?) else {
            return Ok(None);
        };
        let step = Step::on_device(id, Interval { start: (end - duration).max(0), end });
        Ok(Some((row.device(device)?.or(table.device), row.integer(model)?.unwrap_or(u32::MAX), step)))
    });
    let mut runs = BTreeMap::<u32, usize>::new();
    rows.iter().for_each(|&(_, model, _)| *runs.entry(model).or_default() += 1);
    let chosen = runs.into_iter().rev().max_by_key(|&(model, runs)| (model == u32::MAX, runs)).map(|(model, _)| model);
    let ids = DeviceIds::new(trace, rows.iter().map(|&(device, ..)| device), usual_device);
    for device in trace.devices.iter_mut().filter(|device| device.steps.is_empty()) {
        let own = rows.iter().filter(|&&(id, model, _)| ids.of(id) == device.id && Some(model) == chosen);
        device.steps = own.map(|&(.., step)| step).collect();
    }
}
