//! What holds a device's memory at its peak, what is reserved and unused, and what grows from step to step.

#![forbid(unsafe_code)]

mod holders;
mod level;

use std::path::Path;

use npuprof_attribution::Attribution;
use npuprof_base::Error;
use npuprof_insight::{By, Choices, SCHEMA_VERSION, Scope, Selection};
use npuprof_model::{Fact, Has, Interval, Nanos, Pool, Quantity, Step, Trace};
use serde::Serialize;

pub use self::holders::Holder;
use self::holders::Holders;
use self::level::Level;

/// It serializes to what `memory --json` prints.
#[derive(Debug, Serialize)]
pub struct Memory {
    schema_version: u32,
    pub by: By,
    /// In order of rank.
    pub devices: Vec<DeviceMemory>,
    /// What any of the ranks recorded.
    #[serde(skip)]
    pub has: Has,
    #[serde(skip)]
    choices: Choices,
}

#[derive(Debug, Serialize)]
pub struct DeviceMemory {
    pub capture: u32,
    pub rank: u32,
    pub device: u16,
    /// The allocator that the figures are of. `None` if only the process's use was sampled, which has no holders.
    pub pool: Option<&'static str>,
    pub peak_bytes: u64,
    pub at_ns: Nanos,
    /// Since the collection began.
    #[serde(skip)]
    pub elapsed: Nanos,
    pub step: Option<u64>,
    /// The operator whose allocation reached the peak, and the line that called it.
    pub operator: Option<String>,
    pub line: Option<String>,
    /// The part of the peak that was allocated before profiling began, such as the weights.
    pub untracked_bytes: u64,
    /// What the allocator had taken from the device at the peak, and the most that it ever had.
    pub reserved_bytes: Option<u64>,
    pub peak_reserved_bytes: Option<u64>,
    /// The peak of the separate allocator for the workspaces of kernels.
    pub workspace_peak_bytes: Option<u64>,
    /// The rest of the peak, the greatest first.
    pub holders: Vec<Holder>,
    /// The mean change of the allocated bytes from the end of one step to that of the next.
    pub growth_bytes: Option<i64>,
    /// Those that hold more after each step, with their mean growth in a step.
    pub growing: Vec<Holder>,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            by: By::Operator,
            devices: Vec::new(),
            has: Has::default(),
            choices: Choices::default(),
        }
    }
}

impl Memory {
    /// `by` is `Operator`, `Module` or `Line`. The trace must be loaded with its memory.
    pub fn of(trace: &Trace, selection: &Selection, by: By) -> Self {
        let attribution = Attribution::of(trace);
        let devices =
            selection.scopes(trace).iter().filter_map(|scope| DeviceMemory::of(scope, &attribution, by)).collect();
        Self { by, devices, has: trace.has, choices: Choices::of(trace), ..Self::default() }
    }

    /// The order of merging does not matter.
    pub fn merge(&mut self, other: Self) {
        self.choices.merge(other.choices);
        self.devices.extend(other.devices);
        self.devices.sort_by_key(|device| (device.rank, device.capture, device.device));
        (self.by, self.has) = (other.by, self.has.union(other.has));
    }

    /// Fails if there is nothing to tell of the ranks under `root`.
    pub fn check(&self, root: &Path) -> Result<(), Error> {
        match (self.devices.is_empty(), self.has.contains(Fact::Allocations)) {
            (false, _) => Ok(()),
            (true, true) => Err(Error::input(root, "no record of memory is in the selection", self.choices.list())),
            (true, false) => {
                let option = self.has.how_to_record(Fact::Allocations);
                let remedy =
                    format!("profile with {option}; an export has them in operator_memory.csv and memory_record.csv");
                Err(Error::input(root, "it has no records of device memory", remedy))
            }
        }
    }

    pub fn truncate(&mut self, rows: usize) {
        self.devices.iter_mut().for_each(|device| {
            [&mut device.holders, &mut device.growing].into_iter().for_each(|list| list.truncate(rows))
        });
    }
}

impl DeviceMemory {
    fn of(scope: &Scope, attribution: &Attribution, by: By) -> Option<Self> {
        let (Scope { trace, device, .. }, windows) = (scope, scope.host_windows());
        let of_pool = |pool| Some((Some(pool), Level::allocated(device, pool)?));
        let sampled = || Some((None, Level::of(device, Quantity::UsedByApplication)?));
        let (pool, level) = [Pool::Framework, Pool::GraphEngine].into_iter().find_map(of_pool).or_else(sampled)?;
        let (at_ns, peak_bytes) = level.peak(windows.as_ref())?;
        let holders =
            Holders::new(trace, attribution, by, device.allocations.iter().filter(|block| Some(block.pool) == pool));
        let at_peak = holders.at(at_ns);
        let (operator, line) = holders.latest_owner(at_ns);
        let reserved = pool.and_then(|pool| Level::of(device, Quantity::Reserved(pool)));
        let on_host = |step: &Step| step.host.unwrap_or(step.window);
        let in_step = |Interval { start, end }| (start..=end).contains(&at_ns);
        // A step that the level has no record of yet would look like growth from nothing.
        let ends: Vec<_> =
            scope.steps.iter().map(|step| on_host(step).end).filter(|&end| level.at(end).is_some()).collect();
        let edges = ends.first().zip(ends.last()).filter(|_| ends.len() > 1);
        let growth =
            |(&first, &last)| Some((level.at(last)? as i64 - level.at(first)? as i64) / (ends.len() as i64 - 1));
        Some(Self {
            capture: trace.id.capture,
            rank: trace.id.rank,
            device: device.id,
            pool: pool.map(Pool::name),
            peak_bytes,
            at_ns,
            elapsed: at_ns - trace.start,
            step: scope.steps.iter().find(|step| in_step(on_host(step))).map(|step| step.id),
            operator,
            line,
            untracked_bytes: at_peak.iter().fold(peak_bytes, |rest, holder| rest.saturating_sub(holder.bytes)),
            reserved_bytes: reserved.as_ref().and_then(|reserved| reserved.at(at_ns)),
            peak_reserved_bytes: reserved.and_then(|reserved| Some(reserved.peak(windows.as_ref())?.1)),
            workspace_peak_bytes: Level::allocated(device, Pool::Workspace)
                .and_then(|level| Some(level.peak(windows.as_ref())?.1)),
            holders: at_peak,
            growth_bytes: edges.and_then(growth),
            growing: holders.growing(&ends),
        })
    }
}

#[cfg(test)]
mod tests {
    use npuprof_base::Health;
    use npuprof_model::{Allocation, Series, Strings, TraceId};

    use super::*;

    /// Four steps of 100 ns on 1,000 bytes of weights. Each has a buffer of 500 or 700 bytes and leaks 10.
    fn leaking() -> Trace {
        let mut trace = Trace::new(TraceId::default(), Strings::default(), Health::new("".as_ref()));
        let [buffer, leak] = ["aten::mm", "aten::clone"].map(|name| Some(trace.strings.intern(name)));
        let (device, mut points) = (trace.device_mut(0), Vec::new());
        for step in 0..4 {
            let (start, bytes, before) = (100 * step as Nanos, if step == 2 { 700 } else { 500 }, 1000 + 10 * step);
            let block = |bytes, at, end, operator| Allocation {
                bytes,
                start: Some(at),
                end,
                pool: Pool::Framework,
                operator,
                cause: None,
            };
            device
                .allocations
                .extend([block(10, start + 10, None, leak), block(bytes, start + 20, Some(start + 30), buffer)]);
            points.extend(
                [(10, before + 10), (20, before + 10 + bytes), (30, before + 10)]
                    .map(|(at, bytes)| (start + at, bytes as f64)),
            );
            device.steps.push(Step::on_device(step + 1, Interval { start, end: start + 100 }));
        }
        device.series.push(Series { quantity: Quantity::Allocated(Pool::Framework), points });
        trace.finish();
        trace
    }

    fn listed(holders: &[Holder]) -> Vec<(&str, u64)> {
        holders.iter().map(|holder| (&*holder.name, holder.bytes)).collect()
    }

    #[test]
    fn the_peak_is_split_among_its_holders_and_only_the_leak_grows() {
        let memory = Memory::of(&leaking(), &Selection::default(), By::Operator);
        let found = &memory.devices[0];
        assert_eq!((found.peak_bytes, found.at_ns, found.step, found.untracked_bytes), (1730, 220, Some(3), 1000));
        assert_eq!(
            (listed(&found.holders), found.operator.as_deref()),
            (vec![("aten::mm", 700), ("aten::clone", 30)], Some("aten::mm"))
        );
        assert_eq!((found.growth_bytes, listed(&found.growing)), (Some(10), vec![("aten::clone", 10)]));
    }

    #[test]
    fn a_selected_step_has_its_own_peak_and_blocks_alone_give_the_tracked_part() {
        let (mut trace, last) = (leaking(), Selection { steps: "4".parse().ok(), ..Selection::default() });
        let peak = |trace: &Trace| {
            Memory::of(trace, &last, By::Operator).devices.pop().map(|one| (one.peak_bytes, one.growth_bytes))
        };
        assert_eq!(peak(&trace), Some((1540, None)));
        trace.devices[0].series.clear();
        assert_eq!(peak(&trace), Some((540, None)));
    }
}
