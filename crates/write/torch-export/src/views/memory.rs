//! The memory tables, in which torch_npu's allocators stand beside the graph engine's and the driver's samples.

use npuprof_base::{Nanos, Sym};
use npuprof_sink::{Rows, Table, Value, Views, cells};
use npuprof_system::{Holder, ModuleMemory, UsedMemory};
use rustc_hash::FxHashMap;

use npuprof_torch::framework::{Allocation, MemoryEvent, Totals};
use npuprof_torch::{Level, TorchProfile};

type EngineEvent = npuprof_system::MemoryEvent;

const KB: f64 = 1024.0;
const MB: f64 = 1024.0 * KB;

/// Text files have kilobytes, megabytes and microseconds; the database has bytes and nanoseconds.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Text,
    Database,
}

impl Form {
    fn pick(self, text: Value<'static>, database: impl Into<Value<'static>>) -> Value<'static> {
        if self == Self::Text { text } else { database.into() }
    }

    fn size(self, bytes: i64, unit: f64) -> Value<'static> {
        self.pick(Value::Real(bytes as f64 / unit), bytes)
    }

    fn time(self, time: Nanos) -> Value<'static> {
        self.pick(Value::Stamp(time), time)
    }

    fn device(self, id: i64) -> Value<'static> {
        self.pick(u64::try_from(id).map_or(Value::Word("NPU"), |id| Value::Numbered("NPU:", id)), id)
    }

    /// The engine does not tell what is active.
    fn totals(self, state: Option<&State>) -> [Value<'static>; 3] {
        let sizes = state.map_or([None; 3], |State { totals, stream, .. }| {
            [Some(totals.allocated), Some(totals.reserved), stream.map(|_| totals.active)]
        });
        sizes.map(|bytes| bytes.map(|bytes| self.size(bytes, MB)).into())
    }
}

/// A pool after an action. Only the graph engine's has no stream.
#[derive(Clone, Copy)]
struct State {
    time: Nanos,
    totals: Totals,
    stream: Option<i64>,
    device: i64,
}

impl From<&MemoryEvent> for State {
    fn from(event: &MemoryEvent) -> Self {
        Self { time: event.time, totals: event.totals, stream: Some(event.stream), device: event.device.into() }
    }
}

impl From<&EngineEvent> for State {
    fn from(event: &EngineEvent) -> Self {
        let [allocated, reserved] =
            [event.allocated, event.reserved].map(|bytes| i64::try_from(bytes).unwrap_or(i64::MAX));
        Self {
            time: event.time,
            totals: Totals { allocated, reserved, active: 0 },
            stream: None,
            device: event.device.into(),
        }
    }
}

impl State {
    fn plus(self, other: Self) -> Self {
        let (a, b) = (self.totals, other.totals);
        let totals = Totals {
            allocated: a.allocated.saturating_add(b.allocated),
            reserved: a.reserved.saturating_add(b.reserved),
            active: a.active.saturating_add(b.active),
        };
        Self { totals, stream: self.stream.or(other.stream), ..self }
    }
}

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

/// Adds a row for each event, and one for the sum of both pools after it.
fn with_records<'a>(table: Table<'a>, form: Form, torch: &'a TorchProfile, engine: Vec<EngineEvent>) -> Table<'a> {
    let memory = &torch.framework.memory;
    let changes = merge(&memory.events, &engine);
    let [pta, ge, both, workspace] =
        ["PTA", "GE", "PTA+GE", "WORKSPACE"].map(|name| torch.profile.strings.intern(name));
    table.groups(changes.len(), 2, move |index, rows| {
        let mut row = |component: Sym, State { time, totals, stream, device }| {
            let active = if component == ge { form.pick(Value::Null, 0) } else { form.size(totals.active, MB) };
            rows.cells(cells![
                component,
                form.time(time),
                form.size(totals.allocated, MB),
                form.size(totals.reserved, MB)
            ]);
            rows.row(cells![active, stream, form.device(device)]);
        };
        let (of_framework, of_engine) =
            (|place| State::from(memory.event(place)), |place: u32| State::from(&engine[place as usize]));
        let (component, state, other) = match changes[index] {
            Change::Framework(place, _) if memory.event(place).is_workspace => {
                return row(workspace, of_framework(place));
            }
            Change::Framework(place, other) => (pta, of_framework(place), other.map(of_engine)),
            Change::Engine(place, other) => (ge, of_engine(place), other.map(of_framework)),
        };
        row(component, state);
        row(both, other.map_or(state, |other| state.plus(other)));
    })
}

/// The row of one block: when it was made, freed, and no longer in use.
fn lifetime(form: Form, name: Value, size: i64, made: State, ends: [Option<State>; 2], rows: &mut dyn Rows) {
    rows.cells(&[name, form.size(size, KB), form.time(made.time)]);
    rows.cells(&ends.map(|end| end.map(|end| form.time(end.time)).into()));
    rows.cells(
        &ends.map(|end| end.map(|end| end.time - made.time).map(|nanos| form.pick(Value::Micros(nanos), nanos)).into()),
    );
    rows.cells(&form.totals(Some(&made)));
    rows.cells(&form.totals(ends[0].or(ends[1]).as_ref()));
    rows.row(cells![made.stream, form.device(made.device)]);
}

fn with_allocations<'a>(table: Table<'a>, form: Form, torch: &'a TorchProfile, engine: &[EngineEvent]) -> Table<'a> {
    let (memory, strings) = (&torch.framework.memory, &torch.profile.strings);
    let mut theirs = npuprof_system::allocations(engine);
    for allocation in theirs.iter_mut().filter(|_| form == Form::Text) {
        allocation.made.operator = strings.intern(&format!("cann::{}", &strings[allocation.made.operator]));
    }
    let table =
        table.each(&memory.allocations, move |&Allocation { op, allocated, freed, inactive }: &Allocation, rows| {
            let name = if op == Sym::EMPTY { form.pick(Value::Null, npuprof_capture::NO_ID) } else { op.into() };
            let (made, ends) =
                (memory.event(allocated), [freed, inactive].map(|place| Some(memory.event(place?).into())));
            lifetime(form, name, made.size, made.into(), ends, rows);
        });
    table.each(theirs, move |npuprof_system::Allocation { made, released }, rows| {
        lifetime(form, made.operator.into(), made.size, made.into(), [released.as_ref().map(State::from), None], rows);
    })
}

/// The table of `memory_record`, with what the driver says that the application holds.
fn application_samples(torch: &TorchProfile) -> Table<'_> {
    let columns =
        "Component,Timestamp(us),Total Allocated(MB),Total Reserved(MB),Total Active(MB),Stream Ptr,Device Type";
    torch.profile.session.devices.iter().fold(Table::new("memory_record", columns.split(',')), |table, site| {
        let mut samples = npuprof_system::used_memory(&torch.profile, site);
        samples.retain(|sample| sample.holder == Holder::Application && sample.time >= torch.profile.session.start);
        table.each(samples, move |sample: &UsedMemory, rows| {
            let (time, held) = (Value::Stamp(sample.time), (sample.total() / 1024) as f64 / KB);
            rows.row(cells![
                "APP",
                time,
                Value::Null,
                held,
                Value::Null,
                Value::Null,
                Form::Text.device(site.id().into())
            ]);
        })
    })
}

fn module_samples(torch: &TorchProfile) -> Table<'_> {
    let columns = "Device_id,Component,Timestamp(us),Total Reserved(MB),Device";
    torch.profile.session.devices.iter().fold(Table::new("npu_module_mem", columns.split(',')), |table, site| {
        let mut samples = npuprof_system::module_memory(&torch.profile, site);
        samples.retain(|sample| sample.time >= torch.profile.session.start);
        table.each(samples, move |sample: &ModuleMemory, rows| {
            let (time, reserved) = (Value::Stamp(sample.time), (sample.bytes / 1024) as f64 / KB);
            rows.row(cells![site.id(), sample.name(), time, reserved, Form::Text.device(site.id().into())]);
        })
    })
}

pub fn add<'a>(torch: &'a TorchProfile, views: &mut Views<'a>) {
    let engine = npuprof_system::memory_events(&torch.profile);
    if engine.is_empty() && torch.framework.memory.allocations.is_empty() {
        torch.profile.health.absent("operator_memory", "no allocation was recorded; profile with profile_memory=True");
    }
    if torch.settings.level >= Level::Zero {
        views.summary(|| module_samples(torch));
    }
    views.summary(|| with_records(application_samples(torch), Form::Text, torch, engine.clone()));
    views.summary(|| {
        let columns = "Name,Size(KB),Allocation Time(us),Release Time(us),Active Release Time(us),Duration(us),\
            Active Duration(us),Allocation Total Allocated(MB),Allocation Total Reserved(MB),Allocation Total Active(MB),\
            Release Total Allocated(MB),Release Total Reserved(MB),Release Total Active(MB),Stream Ptr,Device Type";
        with_allocations(Table::new("operator_memory", columns.split(',')), Form::Text, torch, &engine)
    });
    views.table(|| {
        let columns = "name INTEGER, size INTEGER, allocationTime INTEGER, releaseTime INTEGER, activeReleaseTime INTEGER, \
            duration INTEGER, activeDuration INTEGER, allocationTotalAllocated INTEGER, allocationTotalReserved INTEGER, \
            allocationTotalActive INTEGER, releaseTotalAllocated INTEGER, releaseTotalReserved INTEGER, \
            releaseTotalActive INTEGER, streamPtr INTEGER, deviceId INTEGER";
        with_allocations(Table::typed("OP_MEMORY", columns), Form::Database, torch, &engine)
    });
    views.table(|| {
        let columns = "component INTEGER, timestamp INTEGER, totalAllocated INTEGER, totalReserved INTEGER, \
            totalActive INTEGER, streamPtr INTEGER, deviceId INTEGER";
        with_records(Table::typed("MEMORY_RECORD", columns), Form::Database, torch, engine)
    });
}
