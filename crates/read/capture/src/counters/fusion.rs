//! The parts of tasks that span several engines.

use npuprof_base::Nanos;
use npuprof_format::chip::TaskLog;
use npuprof_format::counters::FusionLog;
use rustc_hash::FxHashMap;

use crate::{Reader, Site};

const SOURCE: &str = "stars_soc";

/// One engine's part of a fused task.
#[derive(Clone, Copy, Debug)]
pub struct FusedPart {
    pub start: Nanos,
    pub end: Nanos,
    pub task: u32,
    /// The type of the task's queue entry.
    pub entry_type: u8,
    pub accelerator: u16,
    pub engine: &'static str,
    /// On a collective communication unit: its die and its mission.
    pub mission: Option<(u8, u8)>,
}

/// In order of start.
pub(super) fn read(reader: &Reader, site: &Site) -> Vec<FusedPart> {
    if site.chip.task_log != TaskLog::Stars32 {
        return Vec::new();
    }
    let is_fusion = |log: &FusionLog| matches!(log.header.kind(), FusionLog::START | FusionLog::END);
    let mut logs = reader.records(site, SOURCE, |log: &FusionLog| is_fusion(log).then_some(*log));
    logs.sort_by_key(|log| (log.ticks, log.header.kind()));
    let (mut open, mut parts) = (FxHashMap::default(), Vec::new());
    for log in &logs {
        // A task's parts overlap, so the engine tells whose end this is.
        let key = (log.task.get(), log.engine.get());
        if log.header.kind() == FusionLog::START {
            open.insert(key, log);
        } else if let Some(start) = open.remove(&key) {
            parts.push(part(site, start, log));
        }
    }
    reader.skip(site, SOURCE, "half of a fused task's part", (logs.len() - 2 * parts.len()) as u64);
    parts.sort_by_key(|part| part.start);
    parts
}

fn part(site: &Site, start: &FusionLog, end: &FusionLog) -> FusedPart {
    const ENGINES: [&str; 5] = ["CPU", "AICPU", "AICORE", "CCU", "CCU"];
    const FIRST_CCU: u32 = 3;
    let (bits, began) = (start.engine.get(), site.clock.time(start.ticks));
    let engine = (bits & 0x1F).checked_ilog2();
    let die = engine.and_then(|engine| engine.checked_sub(FIRST_CCU));
    FusedPart {
        start: began,
        end: site.clock.time(end.ticks).max(began),
        task: start.task.get(),
        entry_type: start.header.entry_type(),
        accelerator: start.accelerator.get(),
        engine: engine.map_or("UNKNOWN", |engine| ENGINES[engine as usize]),
        mission: die.map(|die| (die as u8, (bits >> 5 & 0xF) as u8)),
    }
}
