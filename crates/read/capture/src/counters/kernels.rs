//! The counters of each task, when they were collected by task.

use npuprof_base::LargeVec;
use npuprof_base::units::agreeing;
use npuprof_format::chip::TaskLog;
use rayon::prelude::*;

use super::blocks::BlockEdges;
use super::meter::{IMPOSSIBLE, Meter, Reading};
use super::power::Power;
use super::records::Decoder;
use super::tally::{Counts, LargeCounts, NONE, Tally};
use super::timing::Timing;
use crate::{Code, Device, Host, Reader, Site, Task};

const UNCOUNTED: Code = Code::note(
    "kernel-uncounted",
    "their counter columns are N/A; synchronize the device before stopping the profiler",
);
const NO_BLOCKS: Code = Code::note(
    "blocks-unknown",
    "their times are 0 and their ratios hold; blocks are reported from level 1 on, by launches through an operator",
);

pub(super) struct Kernels {
    pub meters: [Meter; 2],
    pub blocks: Vec<BlockEdges>,
    /// For each task, the place of its first tally or [`NONE`].
    first: LargeVec<u32>,
    tallies: LargeVec<Tally>,
    large: Vec<Counts>,
    /// The records have the time that the cores worked.
    is_measured: bool,
}

impl Kernels {
    /// `None` if no task has counts.
    pub fn read(reader: &Reader, site: &Site, host: &Host, device: &Device, power: &Power) -> Option<Self> {
        let meters = Meter::pair(reader, site, super::slots(site), false);
        let (timing, large) = (Timing::new(site, host, device, &meters, power), LargeCounts::default());
        let (tallies, blocks) = Decoder { reader, site, device, timing, large: &large }.decode();
        if tallies.is_empty() && blocks.is_empty() {
            return None;
        }
        let (first, is_measured) = (LargeVec::filled(NONE, device.tasks.len()), site.chip.task_log == TaskLog::Stars32);
        let mut kernels = Self { meters, blocks, first, tallies, large: large.into_vec(), is_measured };
        let repeated = kernels.file();
        reader.skip(site, super::source(site), "its task already has counts", repeated);
        kernels.report(reader, site, device);
        Some(kernels)
    }

    /// Chains each task's tallies, and returns the number that repeat another.
    fn file(&mut self) -> u64 {
        let mut repeated = 0;
        for index in 0..self.tallies.len() {
            let task = std::mem::replace(&mut self.tallies[index].link, NONE) as usize;
            let kind = self.tallies[index].kind();
            match self.tallies.get_mut(self.first[task] as usize) {
                None => self.first[task] = index as u32,
                Some(first) if first.link == NONE && first.kind() != kind => first.link = index as u32,
                Some(_) => repeated += 1,
            }
        }
        repeated
    }

    #[inline]
    fn tallies(&self, task: usize) -> impl Iterator<Item = &Tally> {
        let first = self.first.get(task).and_then(|&first| self.tallies.get(first as usize));
        std::iter::successors(first, |tally| self.tallies.get(tally.link as usize))
    }

    #[inline]
    pub fn readings(&self, task: usize) -> impl Iterator<Item = Reading<'_>> {
        self.tallies(task).map(|tally| self.reading(tally))
    }

    /// Readings are large, so each is made in its final place.
    #[inline(always)]
    pub fn by_side(&self, task: usize, sides: usize) -> Option<[Option<Reading<'_>>; 2]> {
        let mut found = [None; 2];
        self.tallies(task).for_each(|tally| found[(tally.kind() as usize).min(sides - 1)] = Some(tally));
        match found {
            [None, None] => None,
            [Some(first), None] => Some([Some(self.reading(first)), None]),
            [None, Some(second)] => Some([None, Some(self.reading(second))]),
            [Some(first), Some(second)] => Some([Some(self.reading(first)), Some(self.reading(second))]),
        }
    }

    #[inline(always)]
    fn reading(&self, tally: &Tally) -> Reading<'_> {
        tally.reading(&self.meters[tally.kind() as usize], &self.large, self.is_measured)
    }

    pub fn retain_tasks(&mut self, keep: &[bool]) {
        let mut kept = 0;
        let renumber = |&is_kept: &bool| {
            kept += u32::from(is_kept);
            if is_kept { kept - 1 } else { NONE }
        };
        let places: Vec<_> = keep.iter().map(renumber).collect();
        self.blocks.iter_mut().for_each(|edges| edges.task = places[edges.task as usize]);
        self.blocks.retain(|edges| edges.task != NONE);
        let mut keep = keep.iter();
        self.first.retain(|_| keep.next() == Some(&true));
    }

    fn report(&self, reader: &Reader, site: &Site, device: &Device) {
        let fault = |(index, task): (usize, &Task)| {
            let mut readings = self.readings(index).peekable();
            let fault = match readings.peek().copied() {
                None => device.is_counted(task).then_some(Fault::Uncounted),
                Some(_) if readings.any(|reading| reading.is_doubtful()) => Some(Fault::Impossible),
                Some(first) => (first.micros_per_cycle == 0.0 && first.cycles > 1e3).then_some(Fault::NoBlocks),
            };
            Some((fault?, index as u32))
        };
        let faults: Vec<_> = device.tasks.par_iter().enumerate().filter_map(fault).collect();
        for (fault, code, what) in [
            (Fault::Impossible, &IMPOSSIBLE, "a count that wrapped, is incomplete or cannot be true"),
            (Fault::Uncounted, &UNCOUNTED, "no counts"),
            (Fault::NoBlocks, &NO_BLOCKS, "no number of blocks, which turns cycles into time"),
        ] {
            let mut tasks = faults.iter().filter(|found| found.0 == fault).map(|found| found.1 as usize);
            let Some(key) = tasks.next().map(|first| device.launch(&device.tasks[first]).key) else { continue };
            let (kernels, task, stream) =
                (agreeing(1 + tasks.count(), "kernel has", "kernels have"), key.task, key.stream);
            let cause = format!("{kernels} {what}; the first is task {task} of stream {stream}");
            reader.find(code, site, super::source(site), cause);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fault {
    Impossible,
    Uncounted,
    NoBlocks,
}
