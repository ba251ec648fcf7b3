//! What a device measures beside time: each kernel's counters, its L2 cache traffic, and the cores' frequency.

use npuprof_format::U64;
use npuprof_format::chip::TaskLog;
use npuprof_format::counters::{CacheCounters, HwtsCounters, PowerChanges, StarsCounters, WideCounters};
use npuprof_format::device::{MAGIC, StarsHeader};
use zerocopy::FromZeros;

use crate::{Capture, Operator, Span, TaskId, Time};

/// Counts summed over a kernel's blocks on one kind of core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub cycles: u64,
    /// In the order of the events in `sample.json`. Most chips have eight.
    pub events: [u64; 10],
}

impl Counters {
    pub(crate) fn slots<const N: usize>(&self, shared_by: u64) -> [U64; N] {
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
                        header: StarsHeader::new(WideCounters::KERNEL, 0, 0),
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
            header: StarsHeader::new(StarsCounters::KERNEL, 0, 0),
            ids: self.packed_ids(id, mixed),
            context_type: operator.core.context_type(),
            unit: unit.into(),
            cycles: leading.cycles.into(),
            unused: u64::MAX.into(),
            events: leading.slots(1),
            ticks: [span.start, span.end].map(|time| self.device_ticks(time).into()),
            ..StarsCounters::new_zeroed()
        };
        let helpers = operator.blocks * operator.ratio;
        for block in 0..helpers {
            let record = StarsCounters {
                header: StarsHeader::new(StarsCounters::BLOCK, 0, 0),
                unit: (unit | (block % 64) << 1 | u16::from(!operator.core.leads_on_vector())).into(),
                sub_block: (block % operator.ratio).into(),
                block: (block / operator.ratio).into(),
                cycles: (helping.cycles / u64::from(helpers)).into(),
                unused: 0.into(),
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
        self.append_device_at("l2_cache.data", time, &CacheCounters { ids, events, ..CacheCounters::new_zeroed() });
    }

    /// The times at which the cores' frequency changed, and to how many MHz.
    pub fn frequencies(&mut self, changes: &[(Time, u32)]) {
        self.power_changes("lpmFreqConv.data", PowerChanges::FREQUENCY, changes);
    }

    pub(crate) fn power_changes(&mut self, stem: &str, quantity: u32, changes: &[(Time, u32)]) {
        let empty = PowerChanges { quantity: quantity.into(), ..PowerChanges::new_zeroed() };
        for some in changes.chunks(empty.changes.len()) {
            let mut record = PowerChanges { count: (some.len() as u32).into(), ..empty };
            for (slot, &(time, value)) in record.changes.iter_mut().zip(some) {
                (slot.ticks, slot.value) = (self.device_ticks(time).into(), value.into());
            }
            self.append_device(stem, &record);
        }
    }
}
