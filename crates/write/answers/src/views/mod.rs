//! The documented views of a trace, declared once for SQL, Parquet and Arrow.
//!
//! Every source gives the same columns. A cell is null, an integer, a real or text, and its symbols are the trace's.
//! New columns go at the end, so that `SELECT *` keeps its order.

mod device;
mod host;
mod kernels;

use std::sync::LazyLock;

use npuprof_base::Health;
use npuprof_model::{Device, Nanos, Needs, Step, Strings, Trace, TraceId};
use npuprof_sink::{Table, columns};

pub struct View {
    pub name: &'static str,
    /// What a trace must be loaded with to fill it.
    pub needs: Needs,
    fill: for<'a> fn(&'static str, &'a Trace) -> Table<'a>,
}

const USUAL: Needs = Needs { memory: false, all_counters: false, series: false };

pub static VIEWS: [View; 10] = [
    View { name: "kernels", needs: USUAL, fill: kernels::kernels },
    View { name: "api_calls", needs: USUAL, fill: host::api_calls },
    View { name: "markers", needs: USUAL, fill: host::markers },
    View { name: "collectives", needs: USUAL, fill: device::collectives },
    View { name: "steps", needs: USUAL, fill: device::steps },
    View { name: "captures", needs: USUAL, fill: captures },
    View { name: "operators", needs: USUAL, fill: host::operators },
    View { name: "modules", needs: USUAL, fill: host::modules },
    View { name: "allocations", needs: Needs { memory: true, ..USUAL }, fill: device::allocations },
    View { name: "counters", needs: Needs { all_counters: true, ..USUAL }, fill: kernels::counters },
];

impl View {
    /// Its columns. It may have a row, which means nothing.
    pub fn declaration(&self) -> Table<'static> {
        static NOTHING: LazyLock<Trace> =
            LazyLock::new(|| Trace::new(TraceId::default(), Strings::default(), Health::new("".as_ref())));
        self.table(&NOTHING)
    }

    pub fn table<'a>(&self, trace: &'a Trace) -> Table<'a> {
        (self.fill)(self.name, trace).even_if_empty()
    }

    /// Its name and those of its columns, for a message.
    pub fn outline(&self) -> String {
        let columns: Vec<_> = self.declaration().columns.into_iter().map(|column| column.name).collect();
        format!("{}: {}", self.name, columns.join(", "))
    }
}

/// Null for a number that SQLite cannot hold, which only a damaged record gives.
fn integer(number: impl TryInto<i64>) -> Option<i64> {
    number.try_into().ok()
}

fn step_at(steps: &[Step], time: Nanos) -> Option<i64> {
    integer(Step::at(steps, time)?.id)
}

/// One item of a list that each device has.
#[derive(Clone, Copy)]
struct OnDevice<'a> {
    device: &'a Device,
    /// The device's place in the trace.
    device_place: usize,
    place: usize,
    /// Its number among those of all devices.
    id: usize,
}

/// How many items all devices have, and the item with each number.
fn on_devices<'a>(
    trace: &'a Trace,
    count: fn(&Device) -> usize,
) -> (usize, impl Fn(usize) -> OnDevice<'a> + Send + Sync) {
    let mut firsts = vec![0];
    trace.devices.iter().for_each(|device| firsts.push(firsts[firsts.len() - 1] + count(device)));
    (firsts[firsts.len() - 1], move |id| {
        let device_place = firsts.partition_point(|&first| first <= id) - 1;
        OnDevice { device: &trace.devices[device_place], device_place, place: id - firsts[device_place], id }
    })
}

fn captures<'a>(name: &'static str, trace: &'a Trace) -> Table<'a> {
    let hardware = trace.devices.iter().map(|device| &device.hardware).find(|hardware| hardware.name.is_some());
    let hardware = hardware.or(trace.devices.first().map(|device| &device.hardware));
    let path = trace.id.path.to_string_lossy();
    let columns = columns! { |_: &()|
        "capture": Integer = trace.id.capture => "The number of the profile among those that were read",
        "path": Text = &*path => "Its folder or file",
        "rank": Integer = trace.id.rank => "The rank of its process",
        "source": Text = trace.id.source.name() => "What it was read from: raw, database, text, opprof or kineto",
        "chip": Text = hardware.and_then(|hardware| hardware.name.as_ref()) => "The name of the chip",
        "job": Integer = trace.id.job => "Profiles with the same number are ranks of one run",
        "start_ns": Integer = Some(trace.start).filter(|&start| start > 0) => "When the collection began",
        "peak_tflops": Real = hardware.and_then(|hardware| Some(hardware.peak_flops? / 1e12)) => "The peak for FP16 and BF16",
        "peak_gb_per_s": Real = hardware.and_then(|hardware| Some(hardware.peak_bandwidth? / 1e9)) => "The memory's peak",
    };
    Table::of(name, [()], columns)
}
