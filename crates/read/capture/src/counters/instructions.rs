//! What the pipes of single cores did, from `--instr-profiling`. Some chips trace them, and others count by period.

use npuprof_base::Nanos;
use npuprof_format::Ticks;
use npuprof_format::counters::{CubePeriod, TraceWord, VectorPeriod, period_field};
use zerocopy::IntoBytes;

use super::power::nominal_mhz;
use crate::{Reader, Site};

const TRACE_PREFIX: &str = "instr.biu_perf_group";
const PERIOD_PREFIX: &str = "instr.group_";
/// The cores of a group, as its files name them.
const MEMBERS: [&str; 3] = ["aic", "aiv0", "aiv1"];
const TRACED_PIPES: [&str; 7] = ["SU", "VEC", "CUBE", "MTE1", "MTE2", "MTE3", "FIXP"];
const DEFAULT_PERIOD_CYCLES: u32 = 1000;

/// One core of a group of a cube core and two vector cores, with what it did.
pub struct Member<T> {
    pub group: u8,
    /// 0 for the cube core.
    pub place: u8,
    pub name: &'static str,
    pub activity: Vec<T>,
}

/// A time in which a pipe was busy. One of no length is a checkpoint that the pipe passed.
#[derive(Clone, Copy, Debug)]
pub struct PipeSpan {
    pub start: Nanos,
    pub end: Nanos,
    pub pipe: &'static str,
    pub block: u16,
}

#[derive(Clone, Copy, Debug)]
pub struct Period {
    pub start: Nanos,
    /// The busy cycles of the vector, scalar and cube pipes and of MTE1 to MTE3.
    pub busy: [u16; 6],
    /// For a cube core: the latency of the group's reads and writes, and then their volume.
    pub bus: Option<[u32; 4]>,
}

/// Members are in order of group and place.
#[derive(Default)]
pub struct Instructions {
    pub traces: Vec<Member<PipeSpan>>,
    pub periods: Vec<Member<Period>>,
    /// The length of a period, and of a cycle.
    pub period_cycles: u32,
    pub nanos_per_cycle: f64,
}

impl Instructions {
    pub(super) fn read(reader: &Reader, site: &Site) -> Self {
        let Some(mhz) = nominal_mhz(site) else { return Self::default() };
        let asked = ["instrProfilingFreq", "instr_profiling_freq"].iter().find_map(|key| site.sample.number(key));
        let period_cycles = asked.filter(|&cycles| cycles > 0).unwrap_or(DEFAULT_PERIOD_CYCLES);
        let nanos_per_cycle = 1000.0 / mhz;
        let period = f64::from(period_cycles) * nanos_per_cycle;
        Self {
            traces: members(site, TRACE_PREFIX, |source, _| read_trace(reader, site, source, mhz)),
            periods: members(site, PERIOD_PREFIX, |source, place| read_periods(reader, site, source, place, period)),
            period_cycles,
            nanos_per_cycle,
        }
    }
}

fn members<T>(site: &Site, prefix: &str, read: impl Fn(&str, u8) -> Vec<T>) -> Vec<Member<T>> {
    let member = |source: &str| {
        let (group, name) = source.strip_prefix(prefix)?.split_once('_')?;
        let (group, place) = (group.parse().ok()?, MEMBERS.iter().position(|&member| member == name)?);
        Some(Member { group, place: place as u8, name: MEMBERS[place], activity: read(source, place as u8) })
    };
    let mut members: Vec<_> = site.folder.streams.iter().filter_map(|stream| member(&stream.source)).collect();
    members.retain(|member| !member.activity.is_empty());
    members.sort_by_key(|member| (member.group, member.place));
    members
}

fn read_trace(reader: &Reader, site: &Site, source: &str, mhz: f64) -> Vec<PipeSpan> {
    let is_padding =
        |word: &TraceWord| [TraceWord::END, TraceWord::FILLER].iter().any(|bytes| word.as_bytes() == bytes);
    let words = reader.records(site, source, |word: &TraceWord| (!is_padding(word)).then_some(*word));
    let (mut rest, mut spans, mut unused) = (words.as_slice(), Vec::new(), 0);
    // The latest stamp's ticks and block, and the cycles since then.
    let (mut stamp, mut cycles) = (None, 0u64);
    let mut busy_since = [None; TRACED_PIPES.len()];
    while let Some(word) = rest.first() {
        if let Some((four, after)) = rest.split_first_chunk::<4>()
            && four.iter().all(|word| word.kind() == TraceWord::STAMP)
        {
            let ticks = four.iter().rev().fold(0, |ticks, word| ticks << 16 | u64::from(word.cycles.get()));
            let block = four[1].bits.get() << 8 | four[0].bits.get() & 0xFF;
            (stamp, cycles, rest) = (Some((ticks, block)), 0, after);
            continue;
        }
        rest = &rest[1..];
        // After part of a stamp, the time is unknown until the next whole one.
        stamp.take_if(|_| word.kind() == TraceWord::STAMP);
        let Some((ticks, block)) = stamp else {
            unused += 1;
            continue;
        };
        cycles += u64::from(word.cycles.get());
        let now = site.clock.time(Ticks::new(ticks.wrapping_add((cycles as f64 * site.clock.mhz() / mhz) as u64)));
        if word.kind() == TraceWord::STATE {
            for (bit, (since, pipe)) in busy_since.iter_mut().zip(TRACED_PIPES).enumerate() {
                if word.bits.get() >> bit & 1 == 1 {
                    since.get_or_insert(now);
                } else if let Some(start) = since.take() {
                    spans.push(PipeSpan { start, end: now.max(start), pipe, block });
                }
            }
        } else if let Some(pipe) = TRACED_PIPES.get(usize::from(word.kind())) {
            spans.push(PipeSpan { start: now, end: now, pipe, block });
        }
    }
    reader.skip(site, source, "no time stamp before it", unused);
    spans
}

/// Periods follow each other without a gap, from the start of the collection.
fn read_periods(reader: &Reader, site: &Site, source: &str, place: u8, period_nanos: f64) -> Vec<Period> {
    const VECTOR_PIPE: usize = 0;
    const CUBE_PIPE: usize = 2;
    let running = |pipes: &[u8; 32]| std::array::from_fn(|pipe| period_field(pipes, pipe));
    let mut periods = match place {
        0 => reader.records(site, source, |record: &CubePeriod| {
            let traffic = record.traffic();
            let fields = [traffic.latency[0], traffic.latency[1], traffic.volume[0], traffic.volume[1]];
            let bus = fields.map(|[low, middle, high]| u32::from_le_bytes([low, middle, high, 0]));
            Some(Period { start: 0, busy: running(&record.pipes()), bus: Some(bus) })
        }),
        _ => reader.records(site, source, |record: &VectorPeriod| {
            Some(Period { start: 0, busy: running(&record.pipes), bus: None })
        }),
    };
    let mut previous = [0; 6];
    for (index, period) in periods.iter_mut().enumerate() {
        let running = period.busy;
        // The counts have 12 bits, and wrap.
        period.busy = std::array::from_fn(|pipe| running[pipe].wrapping_sub(previous[pipe]) & 0xFFF);
        period.busy[if place == 0 { VECTOR_PIPE } else { CUBE_PIPE }] = 0;
        period.start = site.start.saturating_add((index as f64 * period_nanos) as Nanos).min(npuprof_base::LATEST);
        previous = running;
    }
    periods
}
