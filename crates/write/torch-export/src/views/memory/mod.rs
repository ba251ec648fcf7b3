//! The memory tables, in which torch_npu's allocators stand beside the graph engine's and the driver's samples.
//!
//! Text files have kilobytes, megabytes and microseconds. The database has bytes and nanoseconds.

mod blocks;
mod records;

use npuprof_base::Nanos;
use npuprof_capture::Site;
use npuprof_sink::{Table, Value, Views, columns};
use npuprof_system::{ModuleMemory, SystemSamples, Timed};
use npuprof_torch::framework::{MemoryEvent, Totals};
use npuprof_torch::{Level, TorchProfile};

type EngineEvent = npuprof_system::MemoryEvent;

const KB: f64 = 1024.0;
const MB: f64 = 1024.0 * KB;

const STREAM: &str = "The address of the stream that the block is for";
const DEVICE: &str = "The device whose memory it is";

fn megabytes(bytes: i64) -> f64 {
    bytes as f64 / MB
}

fn device_name(id: i64) -> Value<'static> {
    u64::try_from(id).map_or(Value::Word("NPU"), |id| Value::Numbered("NPU:", id))
}

/// A pool after an action. Only the graph engine's has no stream.
#[derive(Clone, Copy)]
struct PoolState {
    time: Nanos,
    totals: Totals,
    stream: Option<i64>,
    device: i64,
}

impl From<&MemoryEvent> for PoolState {
    fn from(event: &MemoryEvent) -> Self {
        Self { time: event.time, totals: event.totals, stream: Some(event.stream), device: event.device.into() }
    }
}

impl From<&EngineEvent> for PoolState {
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

impl PoolState {
    /// The graph engine does not tell what is active.
    fn active(&self) -> Option<i64> {
        self.stream.map(|_| self.totals.active)
    }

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

fn module_samples<'a>(torch: &TorchProfile, site: &'a Site, samples: &'a Timed<ModuleMemory>) -> Table<'a> {
    let (samples, start) = (samples.all(), torch.profile.session.start);
    let columns = columns! { |sample: &ModuleMemory|
        "Device_id": Integer = site.id() => DEVICE,
        "Component": Text = sample.name() => "The component of CANN",
        "Timestamp(us)": Time = Value::Stamp(sample.time) => "When the sample was taken",
        "Total Reserved(MB)": Real = (sample.bytes / 1024) as f64 / KB => "The memory that it has reserved",
        "Device": Text = device_name(site.id().into()) => DEVICE,
    };
    let if_captured = move |index: usize| Some(samples[index]).filter(|sample| sample.time >= start);
    Table::of_some("npu_module_mem", samples.len(), if_captured, columns)
}

pub fn add<'a>(torch: &'a TorchProfile, views: &mut Views<'a>) {
    let (samples, session) = (SystemSamples::of(&torch.profile), &torch.profile.session);
    let engine = samples.memory_events();
    if torch.settings.level >= Level::Zero {
        for (site, modules) in samples.module_memory().with_sites(session) {
            views.summary(|| module_samples(torch, site, modules));
        }
    }
    for (site, used) in samples.used_memory().with_sites(session) {
        views.summary(|| records::of_application(torch, site, used.all()));
    }
    views.summary(|| records::summary(torch, engine));
    views.summary(|| blocks::summary(torch, engine));
    views.table(|| blocks::table(torch, engine));
    views.table(|| records::table(torch, engine));
}
