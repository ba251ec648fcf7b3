//! What the L2 cache and the memory management unit counted for each kernel.

use npuprof_base::units::agreeing;
use npuprof_base::{LargeVec, Sym};
use npuprof_format::U64;
use npuprof_format::counters::{CacheCounters, SocCounters, WideSocCounters, soc_unit};
use npuprof_format::device::PackedIds;

use super::finder::Finder;
use super::meter::{EVENTS_MISSING, IMPOSSIBLE, parse_events, share};
use crate::{Device, Host, NO_ID, Reader, Site, Task, TaskKey};

const CACHE_SOURCE: &str = "l2_cache";
const SOC_SOURCE: &str = "socpmu";
const TLB_LOOKUPS: &[u16] = &[0x8a];
const TLB_HITS: &[u16] = &[0x8c, 0x8d];
const TLB_MISSES: &[u16] = &[0x2];

/// What one unit counted for one kernel.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub stream: u32,
    pub task: u32,
    /// `N/A` if its kernel was not logged.
    pub operator: Sym,
    /// NaN if it is unknown or impossible.
    pub values: [f64; 2],
}

/// Each list is in the order of its file.
#[derive(Default)]
pub struct Memory {
    /// The hit rate and the victim rate.
    pub cache: LargeVec<Traffic>,
    /// The hit rate and the miss rate.
    pub tlb: LargeVec<Traffic>,
    /// The number of faults, as the first value.
    pub page_faults: LargeVec<Traffic>,
}

/// Two rates, each a sum of events divided by a third sum. A sum lists its events' slots, if all were counted.
struct Rates {
    parts: [Option<Vec<usize>>; 2],
    whole: Option<Vec<usize>>,
    /// Whether an event that this chip should count is not in the list.
    lacks_events: bool,
}

impl Rates {
    fn new(list: &str, parts: [&[u16]; 2], whole: &[u16]) -> Self {
        let events = parse_events(list);
        let slot = |wanted: &u16| events.iter().take(8).position(|event| event == wanted);
        let slots = |sum: &[u16]| if sum.is_empty() { None } else { sum.iter().map(slot).collect() };
        let lacks_events = parts.into_iter().chain([whole]).flatten().any(|event| slot(event).is_none());
        Self { parts: parts.map(slots), whole: slots(whole), lacks_events }
    }

    fn of(&self, counts: &[U64; 8]) -> [f64; 2] {
        let sum = |slots: &Option<Vec<usize>>| {
            slots.as_ref().map_or(f64::NAN, |slots| slots.iter().map(|&slot| counts[slot].get() as f64).sum())
        };
        self.parts.each_ref().map(|part| share(sum(part), sum(&self.whole)))
    }

    fn report(&self, reader: &Reader, site: &Site, (source, unit): (&str, &str), rows: &[Traffic]) {
        if self.lacks_events && !rows.is_empty() {
            reader.find(&EVENTS_MISSING, site, source, format!("the {unit} did not count every event of its rates"));
        }
        let was_counted = self.parts.each_ref().map(|part| part.is_some() && self.whole.is_some());
        let is_spoilt = |row: &&Traffic| (0..2).any(|rate| was_counted[rate] && row.values[rate].is_nan());
        if let count @ 1.. = rows.iter().filter(is_spoilt).count() {
            let cause = format!("{} a {unit} rate that cannot be true", agreeing(count, "kernel has", "kernels have"));
            reader.find(&IMPOSSIBLE, site, source, cause);
        }
    }
}

impl Memory {
    pub(super) fn read(reader: &Reader, site: &Site, host: &Host, device: &Device) -> Self {
        let cache_source = if site.folder.has(CACHE_SOURCE) { CACHE_SOURCE } else { SOC_SOURCE };
        if !site.folder.has(cache_source) {
            return Self::default();
        }
        let (cache, tlb) = rates(site);
        let mut memory = Self::decode(reader, site, device.has_wide_streams, &cache, &tlb);
        cache.report(reader, site, (cache_source, "L2 cache"), &memory.cache);
        tlb.report(reader, site, (SOC_SOURCE, "TLB"), &memory.tlb);
        // A task is counted once, however many sub-tasks it has.
        let stands_for_task = |task: &Task| {
            let launch = device.launch(task);
            launch.operator.is_some() && !launch.is_split && matches!(launch.key.context, NO_ID | 0)
        };
        let finder = Finder::new(site, device, false, &stands_for_task);
        let lists = [&mut memory.cache, &mut memory.tlb, &mut memory.page_faults];
        for (rows, source) in lists.into_iter().zip([cache_source, SOC_SOURCE, SOC_SOURCE]) {
            let key = |row: &Traffic| TaskKey { stream: row.stream, task: row.task, context: NO_ID };
            finder.match_untimed((site, source), rows, key, |row, place| {
                let operator = place.and_then(|place| device.launch(&device.tasks[place as usize]).operator);
                row.operator = operator.map_or(Sym::NA, |id| host.operator(id).name);
            });
        }
        memory
    }

    fn decode(reader: &Reader, site: &Site, has_wide_streams: bool, cache: &Rates, tlb: &Rates) -> Self {
        let row = |unit: u16, (stream, task): (u32, u32), counts: &[U64; 8]| {
            let values = match unit {
                soc_unit::L2_CACHE => cache.of(counts),
                soc_unit::TLB => tlb.of(counts),
                _ => [counts[0].get() as f64, 0.0],
            };
            Some((unit, Traffic { stream, task, operator: Sym::NA, values }))
        };
        let unpack = |ids: &PackedIds| {
            let (stream, task) = ids.unpack(has_wide_streams, 0);
            (stream.into(), task.into())
        };
        let (of_cache, _) = reader.decode(site, CACHE_SOURCE, |(): &mut (), _, record: &CacheCounters| {
            row(soc_unit::L2_CACHE, unpack(&record.ids), &record.events)
        });
        let (of_soc, _) = match site.chip.task_ids_wrap() {
            true => reader.decode(site, SOC_SOURCE, |(): &mut (), _, record: &SocCounters| {
                row(record.unit.get(), unpack(&record.ids), &record.events)
            }),
            false => reader.decode(site, SOC_SOURCE, |(): &mut (), _, record: &WideSocCounters| {
                row(record.unit.get(), (record.stream.get().into(), record.task.get()), &record.events)
            }),
        };
        let (mut memory, mut unknown) = (Self::default(), Vec::new());
        for (unit, row) in of_cache.into_iter().chain(of_soc) {
            match unit {
                soc_unit::L2_CACHE => memory.cache.push(row),
                soc_unit::TLB => memory.tlb.push(row),
                soc_unit::PAGE_FAULTS => memory.page_faults.push(row),
                other => unknown.push((other, 1)),
            }
        }
        reader.unknown_records(site, SOC_SOURCE, unknown);
        memory
    }
}

/// The rates of the L2 cache and of the TLB. `npuEvents` reads like `HA:0xf6,0xfb;SMMU:0x2,0x8a`.
fn rates(site: &Site) -> (Rates, Rates) {
    let of_unit = |unit: &str| {
        let mut lists = site.sample.text("npuEvents")?.split(';').filter_map(|part| part.split_once(':'));
        lists.find(|(name, _)| name.trim().eq_ignore_ascii_case(unit)).map(|(_, list)| list)
    };
    let (events, list) = (&site.chip.cache_events, site.sample.text("l2CacheTaskProfilingEvents").or(of_unit("HA")));
    (
        Rates::new(list.unwrap_or_default(), [events.hits, events.victims], events.requests),
        Rates::new(of_unit("SMMU").unwrap_or_default(), [TLB_HITS, TLB_MISSES], TLB_LOOKUPS),
    )
}
