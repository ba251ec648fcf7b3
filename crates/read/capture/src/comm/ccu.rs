//! The CCU, a unit on each die that runs collectives as programs of loops and waits.

use npuprof_base::Nanos;
use npuprof_format::Ticks;
use npuprof_format::comm::{CcuChannels, CcuInstruction, CcuLoop, CcuMission, CcuPeers, CcuWait};
use npuprof_format::host::Additional;
use rustc_hash::FxHashMap;

use super::aicpu::streams_by_task;
use super::codes::{Number, RESERVED};
use crate::{Device, Reader, Site};

const MISSIONS: [&str; 2] = ["ccu0.instr", "ccu1.instr"];
const CHANNELS: [&str; 2] = ["ccu0.stat", "ccu1.stat"];
/// The stream of a task that the host did not report.
const NO_STREAM: u32 = 0xFFFF;
const TICKS_PER_DELAY: i64 = 4;

/// A task and one of its instructions.
type Instruction = (u32, u16);

/// The host's description of each loop and wait instruction of the CCU's programs.
#[derive(Default)]
pub struct Programs {
    loops: FxHashMap<Instruction, Loop>,
    waits: FxHashMap<Instruction, Wait>,
}

#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub die: u8,
    pub bytes: u64,
    /// The operation, and the types of its input and output.
    pub reduction: Option<[Number; 3]>,
}

#[derive(Clone, Debug)]
pub struct Wait {
    pub die: u8,
    pub mask: u32,
    channels: Vec<u16>,
}

/// One record of the CCU.
#[derive(Clone, Copy, Debug)]
pub struct Mission {
    pub stream: u32,
    pub task: u32,
    pub loop_instruction: u16,
    pub wait_instruction: u16,
    /// The start and the end of the loop, if one ran.
    pub looped: Option<(Nanos, Nanos)>,
    /// The start of the wait, if there was one, and how long each rank's signal took.
    pub waited: Option<(Nanos, [u32; 16])>,
}

/// How many ticks a channel took for a packet.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub time: Nanos,
    pub channel: u16,
    pub least: u32,
    pub mean: u32,
    pub most: u32,
}

pub struct Ccu {
    pub missions: Vec<Mission>,
    pub samples: Vec<Sample>,
    /// For each channel, in order of time: its greatest mean delay so far.
    peaks: FxHashMap<u16, Vec<(Nanos, u32)>>,
}

impl Programs {
    pub fn read(reader: &Reader) -> Self {
        let Some(site) = &reader.session.host else { return Self::default() };
        let name = |head: &CcuInstruction| (head.task.get(), head.instruction.get());
        let loops = reader.records(site, "ccu_group_info", |record: &Additional| {
            let info: &CcuLoop = record.body();
            let reduction = [info.reduction, info.input_type, info.output_type].map(Number::from);
            let reduction = Some(reduction).filter(|&[operation, ..]| operation != RESERVED);
            Some((name(&info.head), Loop { die: info.head.die, bytes: info.bytes.get(), reduction }))
        });
        let waits = reader.records(site, "ccu_wait_signal_info", |record: &Additional| {
            let info: &CcuWait = record.body();
            let wait = Wait { die: info.head.die, mask: info.mask.get(), channels: channels(&info.peers).collect() };
            Some((name(&info.head), wait))
        });
        let tasks = reader.records(site, "ccu_task_info", |_: &Additional| Some(()));
        reader.skip(site, "ccu_task_info", "no output shows this type", tasks.len() as u64);
        let mut programs = Self { loops: loops.into_iter().rev().collect(), ..Self::default() };
        for (name, wait) in waits {
            // An instruction with more than 16 channels has several records.
            programs.waits.entry(name).and_modify(|first| first.channels.extend(&wait.channels)).or_insert(wait);
        }
        programs
    }

    pub fn loop_of(&self, mission: &Mission) -> Option<&Loop> {
        self.loops.get(&(mission.task, mission.loop_instruction))
    }

    pub fn wait_of(&self, mission: &Mission) -> Option<&Wait> {
        self.waits.get(&(mission.task, mission.wait_instruction))
    }
}

fn channels(peers: &CcuPeers) -> impl Iterator<Item = u16> {
    let pairs = peers.channels.iter().zip(&peers.ranks).map(|(channel, rank)| (channel.get(), rank.get()));
    pairs.filter(|&(channel, rank)| channel != u16::MAX && rank != u32::MAX).map(|(channel, _)| channel)
}

impl Mission {
    fn new(site: &Site, record: &CcuMission, streams: &FxHashMap<u32, u32>) -> Option<Self> {
        let start = |ticks: Ticks| (ticks != Ticks::UNSET).then(|| site.clock.time(ticks));
        let loop_end = site.clock.time(record.loop_end_ticks);
        let mut delays =
            record.signal_delays.map(|delay| site.clock.duration(i64::from(delay.get()) * TICKS_PER_DELAY) as u32);
        delays.reverse();
        let mission = Self {
            stream: streams.get(&record.task.get()).copied().unwrap_or(NO_STREAM),
            task: record.task.get(),
            loop_instruction: record.loop_instruction.get(),
            wait_instruction: record.wait_instruction.get(),
            looped: start(record.loop_start_ticks).map(|start| (start, loop_end.max(start))),
            waited: start(record.wait_start_ticks).map(|start| (start, delays)),
        };
        (mission.looped.is_some() || mission.waited.is_some()).then_some(mission)
    }

    /// The start and the end of the wait, and the rank whose signal ended it.
    pub fn wait(&self) -> Option<(Nanos, Nanos, u32)> {
        let (start, delays) = self.waited?;
        let (delay, rank) = delays.into_iter().zip(0..).max()?;
        Some((start, start + Nanos::from(delay), rank))
    }
}

impl Ccu {
    /// `None` if the device has no `ccu*` streams.
    pub fn read(reader: &Reader, site: &Site, device: &Device) -> Option<Self> {
        MISSIONS.iter().chain(&CHANNELS).find(|source| site.folder.has(source))?;
        let (streams, mut missions, mut samples) = (streams_by_task(device), Vec::new(), Vec::new());
        for source in MISSIONS {
            let records = reader.records(site, source, |record| Some(Mission::new(site, record, &streams)));
            reader.skip(
                site,
                source,
                "no time stamp",
                records.iter().filter(|mission| mission.is_none()).count() as u64,
            );
            missions.extend(records.into_iter().flatten());
        }
        for source in CHANNELS {
            samples.extend(reader.fold(site, source, |samples, _, record| add_samples(samples, site, record)).concat());
        }
        let mut peaks = FxHashMap::<u16, Vec<_>>::default();
        samples
            .iter()
            .for_each(|sample: &Sample| peaks.entry(sample.channel).or_default().push((sample.time, sample.mean)));
        for delays in peaks.values_mut() {
            delays.sort_unstable();
            (1..delays.len()).for_each(|place| delays[place].1 = delays[place].1.max(delays[place - 1].1));
        }
        Some(Self { missions, samples, peaks })
    }

    /// Of a wait's channels, the one with the greatest mean delay before `end`, and that delay in ticks.
    pub fn slowest_channel(&self, wait: &Wait, end: Nanos) -> Option<(u16, u32)> {
        let peak = |&channel: &u16| {
            let delays = self.peaks.get(&channel)?;
            Some((channel, delays[..delays.partition_point(|&(time, _)| time < end)].last()?.1))
        };
        wait.channels.iter().rev().filter_map(peak).filter(|&(_, delay)| delay > 0).max_by_key(|&(_, delay)| delay)
    }
}

fn add_samples(samples: &mut Vec<Sample>, site: &Site, record: &CcuChannels) {
    let used = record.channels().zip(0..).filter(|(sample, _)| sample.ticks != Ticks::UNSET);
    samples.extend(used.map(|(sample, channel)| Sample {
        time: site.clock.time(sample.ticks),
        channel,
        least: sample.least_delay.get(),
        mean: sample.mean_delay.get(),
        most: sample.most_delay.get(),
    }));
}
