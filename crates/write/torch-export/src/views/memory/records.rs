//! `memory_record` and `MEMORY_RECORD`: each pool's totals after every allocation and release.

use npuprof_base::{Nanos, Sym};
use npuprof_capture::Site;
use npuprof_sink::{Columns, Table, Value, columns};
use npuprof_system::{Holder, UsedMemory};
use npuprof_torch::TorchProfile;
use npuprof_torch::framework::MemoryEvent;
use rustc_hash::FxHashMap;

use super::{DEVICE, EngineEvent, KB, PoolState, STREAM, device_name, megabytes};

const SUMMARY: &str = "memory_record";
const COMPONENT: &str =
    "PyTorch's pool (`PTA`), the graph engine's (`GE`), their sum, the workspaces, or the whole `APP`";
const TIME: &str = "When the pool changed";
const ALLOCATED: &str = "The size of its live blocks";
const RESERVED: &str = "What it has taken from the device";
const ACTIVE: &str = "The size of its blocks that a stream may still use";

/// An event of torch_npu's or of the engine's, and the latest of the other on its device, as places in their lists.
#[derive(Clone, Copy)]
enum Change {
    Framework(u32, Option<u32>),
    Engine(u32, Option<u32>),
}

fn merge(own: &[MemoryEvent], engine: &[EngineEvent]) -> Vec<Change> {
    let mut latest = FxHashMap::<i64, [Option<u32>; 2]>::default();
    let (mut own, mut engine) = (own.iter().zip(0..).peekable(), engine.iter().zip(0..).peekable());
    let next = || match engine.next_if(|(event, _)| own.peek().is_none_or(|(other, _)| event.time < other.time)) {
        Some((event, place)) => {
            let [framework, engine] = latest.entry(event.device.into()).or_default();
            *engine = Some(place);
            Some(Change::Engine(place, *framework))
        }
        None => own.next().map(|(event, place)| {
            let [framework, engine] = latest.entry(event.device.into()).or_default();
            *framework = if event.is_workspace { *framework } else { Some(place) };
            Change::Framework(place, *engine)
        }),
    };
    std::iter::from_fn(next).collect()
}

/// A row of the text file. Sizes are in megabytes.
struct PrintedRecord {
    component: Sym,
    time: Nanos,
    allocated: Option<f64>,
    reserved: f64,
    active: Option<f64>,
    stream: Option<i64>,
    device: i64,
}

fn summary_columns<'a>() -> Columns<'a, PrintedRecord> {
    columns! { |record: &PrintedRecord|
        "Component": Text = record.component => COMPONENT,
        "Timestamp(us)": Time = Value::Stamp(record.time) => TIME,
        "Total Allocated(MB)": Real = record.allocated => ALLOCATED,
        "Total Reserved(MB)": Real = record.reserved => RESERVED,
        "Total Active(MB)": Real = record.active => ACTIVE,
        "Stream Ptr": Integer = record.stream => STREAM,
        "Device Type": Text = device_name(record.device) => DEVICE,
    }
}

/// The rows with what the driver says that the application holds.
pub fn of_application<'a>(torch: &TorchProfile, site: &Site, samples: &'a [UsedMemory]) -> Table<'a> {
    let (component, start, device) = (torch.profile.strings.intern("APP"), torch.profile.session.start, site.id());
    let record = move |index: usize| {
        let sample = Some(&samples[index]).filter(|of| of.holder == Holder::Application && of.time >= start)?;
        let (time, reserved) = (sample.time, (sample.total() / 1024) as f64 / KB);
        Some(PrintedRecord {
            component,
            time,
            allocated: None,
            reserved,
            active: None,
            stream: None,
            device: device.into(),
        })
    };
    Table::of_some(SUMMARY, samples.len(), record, summary_columns())
}

pub fn summary<'a>(torch: &'a TorchProfile, engine: &'a [EngineEvent]) -> Table<'a> {
    let graph_engine = torch.profile.strings.intern("GE");
    let printed = move |component, PoolState { time, totals, stream, device }| PrintedRecord {
        component,
        time,
        allocated: Some(megabytes(totals.allocated)),
        reserved: megabytes(totals.reserved),
        active: (component != graph_engine).then(|| megabytes(totals.active)),
        stream,
        device,
    };
    of_changes(SUMMARY, torch, engine, printed, summary_columns())
}

pub fn table<'a>(torch: &'a TorchProfile, engine: &'a [EngineEvent]) -> Table<'a> {
    let columns = columns! { |(component, state): &(Sym, PoolState)|
        "component": Integer = *component => COMPONENT,
        "timestamp": Integer = state.time => TIME,
        "totalAllocated": Integer = state.totals.allocated => ALLOCATED,
        "totalReserved": Integer = state.totals.reserved => RESERVED,
        "totalActive": Integer = state.totals.active => ACTIVE,
        "streamPtr": Integer = state.stream => STREAM,
        "deviceId": Integer = state.device => DEVICE,
    };
    of_changes("MEMORY_RECORD", torch, engine, |component, state| (component, state), columns)
}

/// A row for each event, and one for the sum of both pools after it.
fn of_changes<'a, R: 'a>(
    name: &str,
    torch: &'a TorchProfile,
    engine: &'a [EngineEvent],
    row: impl Fn(Sym, PoolState) -> R + Send + Sync + 'a,
    columns: Columns<'a, R>,
) -> Table<'a> {
    let memory = &torch.framework.memory;
    let changes = merge(&memory.events, engine);
    let [pta, ge, both, workspace] =
        ["PTA", "GE", "PTA+GE", "WORKSPACE"].map(|name| torch.profile.strings.intern(name));
    let count = changes.len();
    let rows_at = move |index: usize, add_row: &mut dyn FnMut(R)| {
        let of_framework = |place| PoolState::from(memory.event(place));
        let of_engine = |place: u32| PoolState::from(&engine[place as usize]);
        let (component, state, other) = match changes[index] {
            Change::Framework(place, _) if memory.event(place).is_workspace => {
                return add_row(row(workspace, of_framework(place)));
            }
            Change::Framework(place, other) => (pta, of_framework(place), other.map(of_engine)),
            Change::Engine(place, other) => (ge, of_engine(place), other.map(of_framework)),
        };
        add_row(row(component, state));
        add_row(row(both, other.map_or(state, |other| state.plus(other))));
    };
    Table::of_groups(name, count, 2, rows_at, columns)
}
