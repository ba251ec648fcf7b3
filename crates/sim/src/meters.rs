//! What a device measures beside time: each kernel's counters, its L2 cache traffic, and the cores' frequency.

use npuprof_format::chip::TaskLog;
use npuprof_format::device::{MAGIC, PackedIds, StarsHeader};
use npuprof_format::{U16, U32, U64, layouts};
use zerocopy::FromZeros;

use crate::{Capture, Operator, Span, TaskId, Time};

/// Counts summed over a kernel's blocks on one kind of core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub cycles: u64,
    /// In the order of the events in `sample.json`. Most chips have eight.
    pub events: [u64; 10],
}

layouts! {
    struct StarsCounters {
        header: StarsHeader,
        ids: PackedIds,
        reserved: U64,
        context_type: U16,
        context: U16,
        unit: U16,
        padding: [u8; 6],
        sub_block: U16,
        block: U16,
        cycles: U64,
        overflow: U64,
        events: [U64; 8],
        ticks: [U64; 2],
    }

    struct WideCounters {
        header: StarsHeader,
        task: U32,
        cycles: U64,
        reserved: u8,
        flags: u8,
        padding: U16,
        on_vector: u8,
        rest: [u8; 11],
        events: [U64; 10],
        ticks: [U64; 2],
    }

    struct HwtsCounters {
        bits: U16,
        magic: U16,
        reserved: U16,
        task: U16,
        padding: U64,
        cycles: U64,
        overflow: U64,
        events: [U64; 8],
        stream: U32,
        rest: [u8; 28],
    }

    struct L2Counters {
        task_type: U16,
        ids: PackedIds,
        reserved: U16,
        events: [U64; 8],
    }

    struct FrequencyChange {
        ticks: U64,
        mhz: U32,
        reserved: U32,
    }

    struct FrequencyChanges {
        count: U32,
        reserved: U32,
        changes: [FrequencyChange; 55],
    }
}

impl Counters {
    fn slots<const N: usize>(&self, shared_by: u64) -> [U64; N] {
        std::array::from_fn(|slot| (self.events[slot] / shared_by).into())
    }
}

impl Capture {
    /// Switches on task-based counters, with a metric group and its events for cube cores, then for vector cores.
    pub fn select_counters(&mut self, metrics: [(&str, &str); 2]) {
        for (core, (group, events)) in ["ai_core", "aiv"].into_iter().zip(metrics) {
            self.set(&format!("{core}_profiling"), "on");
            self.set(&format!("{core}_profiling_mode"), "task-based");
            self.set(&format!("{core}_metrics"), group);
            self.set(&format!("{core}_profiling_events"), events);
        }
    }

    /// A kernel's counters on its leading cores, and on the others if it has a `ratio`.
    pub fn count(&mut self, operator: &Operator, id: TaskId, span: Span, leading: &Counters, helping: &Counters) {
        let ticks = [span.start, span.end].map(|time| self.device_ticks(time).into());
        match self.setup.hardware.chip().task_log {
            TaskLog::Stars64 => self.count_by_block(operator, id, span, leading, helping),
            TaskLog::Stars32 => {
                for (leads, counters) in [(true, leading), (false, helping)] {
                    let record = WideCounters {
                        header: StarsHeader::new(42, 0, 0),
                        task: id.task.into(),
                        cycles: counters.cycles.into(),
                        flags: u8::from(leads) | u8::from(operator.ratio > 0) << 1,
                        on_vector: (operator.core.leads_on_vector() == leads).into(),
                        events: counters.slots(1),
                        ticks,
                        ..WideCounters::new_zeroed()
                    };
                    if leads || operator.ratio > 0 {
                        self.append_device_at("ffts_profile.data", span.end, &record);
                    }
                }
            }
            TaskLog::Hwts => {
                let record = HwtsCounters {
                    bits: 3.into(),
                    magic: MAGIC.into(),
                    task: (id.task as u16).into(),
                    cycles: leading.cycles.into(),
                    events: leading.slots(1),
                    stream: u32::from(id.stream).into(),
                    ..HwtsCounters::new_zeroed()
                };
                self.append_device_at("aicore.data", span.end, &record);
            }
        }
    }

    /// One record for each helping block, then one for all leading blocks.
    fn count_by_block(&mut self, operator: &Operator, id: TaskId, span: Span, leading: &Counters, helping: &Counters) {
        let mixed = operator.core.is_mixed();
        let unit: u16 = if mixed { 4 << 13 } else { u16::from(operator.core.leads_on_vector()) << 13 };
        let whole = StarsCounters {
            header: StarsHeader::new(40, 0, 0),
            ids: self.packed_ids(id, mixed),
            context_type: u16::from(operator.core.context_type()).into(),
            unit: unit.into(),
            cycles: leading.cycles.into(),
            overflow: u64::MAX.into(),
            events: leading.slots(1),
            ticks: [span.start, span.end].map(|time| self.device_ticks(time).into()),
            ..StarsCounters::new_zeroed()
        };
        let helpers = operator.blocks * operator.ratio;
        for block in 0..helpers {
            let record = StarsCounters {
                header: StarsHeader::new(41, 0, 0),
                unit: (unit | (block % 64) << 1 | u16::from(!operator.core.leads_on_vector())).into(),
                sub_block: (block % operator.ratio).into(),
                block: (block / operator.ratio).into(),
                cycles: (helping.cycles / u64::from(helpers)).into(),
                overflow: 0.into(),
                events: helping.slots(helpers.into()),
                ..whole
            };
            self.append_device_at("ffts_profile.data", span.end, &record);
        }
        self.append_device_at("ffts_profile.data", span.end, &whole);
    }

    /// Switches on the counting of a kernel's L2 cache `events`.
    pub fn select_l2_events(&mut self, events: &str) {
        self.set("l2CacheTaskProfiling", "on");
        self.set("l2CacheTaskProfilingEvents", events);
    }

    pub fn count_l2(&mut self, id: TaskId, time: Time, events: [u64; 8]) {
        let (ids, events) = (self.packed_ids(id, false), events.map(Into::into));
        self.append_device_at("l2_cache.data", time, &L2Counters { ids, events, ..L2Counters::new_zeroed() });
    }

    /// The times at which the cores' frequency changed, and to how many MHz.
    pub fn frequencies(&mut self, changes: &[(Time, u32)]) {
        for some in changes.chunks(55) {
            let mut record = FrequencyChanges { count: (some.len() as u32).into(), ..FrequencyChanges::new_zeroed() };
            for (slot, &(time, mhz)) in record.changes.iter_mut().zip(some) {
                (slot.ticks, slot.mhz) = (self.device_ticks(time).into(), mhz.into());
            }
            self.append_device("lpmFreqConv.data", &record);
        }
    }
}
