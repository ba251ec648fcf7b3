//! What the cores counted while each kernel ran.

use npuprof_base::LargeVec;

use crate::{Strings, Sym};

/// A unit of a core that works alongside the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Pipe {
    Vector,
    /// The cube's multiply-accumulate array.
    Mac,
    Scalar,
    /// Moves data from L1 to the cube.
    Mte1,
    /// Moves data into the core.
    Mte2,
    /// Moves data out of the core.
    Mte3,
    Fixpipe,
}

impl Pipe {
    pub const ALL: [Self; 7] =
        [Self::Vector, Self::Mac, Self::Scalar, Self::Mte1, Self::Mte2, Self::Mte3, Self::Fixpipe];

    /// As in the names of columns.
    pub fn name(self) -> &'static str {
        ["vec", "mac", "scalar", "mte1", "mte2", "mte3", "fixpipe"][self as usize]
    }
}

/// One counter of all kernels.
#[derive(Clone, Debug)]
pub struct Counter {
    /// Its column in `op_summary`, such as `aic_mac_ratio`, `aiv_time(us)` or `aic_total_cycles`.
    pub name: Sym,
    /// One for each of the device's kernels. It is NaN where the kernel has none, as on a kind of core that it never used.
    pub values: LargeVec<f64>,
}

/// The counters of one block of a kernel, which `msprof op` records.
#[derive(Clone, Debug)]
pub struct BlockCounters {
    /// A place in the device's kernels.
    pub kernel: u32,
    pub block: u32,
    /// The core within the block, such as `cube0` or `vector1`.
    pub core: Sym,
    pub values: Vec<(Sym, f64)>,
}

#[derive(Clone, Debug, Default)]
pub struct Counters {
    pub all: Vec<Counter>,
    pub blocks: Vec<BlockCounters>,
}

impl Counters {
    pub fn named(&self, strings: &Strings, name: &str) -> Option<&[f64]> {
        self.all.iter().find(|counter| &strings[counter.name] == name).map(|counter| &counter.values[..])
    }

    /// How long the cube cores and the vector cores worked.
    pub const CORE_TIMES: [&str; 2] = ["aicore_time(us)", "aiv_time(us)"];

    /// Whether every command reads a counter. A pipe's busy time only repeats its ratio.
    pub fn is_basic(name: &str) -> bool {
        Self::CORE_TIMES.contains(&name) || !name.ends_with("_time(us)")
    }

    /// Whether a counter is a pipe's ratio, or a time or count of cycles, which every group has.
    pub fn is_of_pipes(name: &str) -> bool {
        let is_derived = ["total_cycles", "icache_miss_rate", "cube_utilization(%)", "memory_bound"]
            .iter()
            .any(|end| name.ends_with(end));
        pipe_in(name).is_some() || name.ends_with("_time(us)") || is_derived
    }

    pub fn pipes(&self, strings: &Strings) -> Pipes<'_> {
        let mut ratios = Vec::new();
        for counter in &self.all {
            let name = &strings[counter.name];
            let core_time = self.named(strings, Self::CORE_TIMES[usize::from(name.starts_with("aiv_"))]);
            ratios.extend(pipe_in(name).map(|pipe| PipeRatios { pipe, ratios: &counter.values, core_time }));
        }
        Pipes(ratios)
    }

    /// Follows the sorting of the kernels. `places` has the old place of each.
    pub(crate) fn reorder(&mut self, places: &[u32]) {
        for counter in &mut self.all {
            counter.values = places.iter().map(|&old| counter.values[old as usize]).collect();
        }
        let mut new_places = vec![0; places.len()];
        places.iter().zip(0..).for_each(|(&old, new)| new_places[old as usize] = new);
        self.blocks.iter_mut().for_each(|block| block.kernel = new_places[block.kernel as usize]);
    }
}

/// The pipe whose share of the cycles a counter is.
fn pipe_in(name: &str) -> Option<Pipe> {
    let name = name.strip_prefix("aic_").or_else(|| name.strip_prefix("aiv_")).unwrap_or(name);
    let name = name.strip_suffix("_exe_ratio").or_else(|| name.strip_suffix("_ratio"))?;
    Pipe::ALL.into_iter().find(|pipe| pipe.name() == name)
}

struct PipeRatios<'a> {
    pipe: Pipe,
    ratios: &'a [f64],
    core_time: Option<&'a [f64]>,
}

/// The counters of a device that tell how busy each pipe was.
pub struct Pipes<'a>(Vec<PipeRatios<'a>>);

/// How busy the pipes were in one kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PipeUse {
    /// The share of the cycles of each of [`Pipe::ALL`]. For a kernel on both kinds of core, it is the greater one.
    pub ratios: [Option<f64>; Pipe::ALL.len()],
    /// The pipe that was busy longest.
    pub bound: Option<Pipe>,
}

impl Pipes<'_> {
    pub fn of(&self, kernel: usize) -> PipeUse {
        let mut found = PipeUse::default();
        // Where the cores' times are unknown, the shares decide.
        let mut longest = (0.0, 0.0);
        for PipeRatios { pipe, ratios, core_time } in self.0.iter().filter(|pipe| !pipe.ratios[kernel].is_nan()) {
            let ratio = ratios[kernel];
            let slot = &mut found.ratios[*pipe as usize];
            *slot = Some(ratio.max(slot.unwrap_or(0.0)));
            let busy = (ratio * core_time.map_or(0.0, |micros| micros[kernel].max(0.0)), ratio);
            if busy > longest {
                (longest, found.bound) = (busy, Some(*pipe));
            }
        }
        found
    }
}
