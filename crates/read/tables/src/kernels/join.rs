//! Joins the rows of a kernel table with the kernels that a timeline gave the device.
//!
//! The table knows types, shapes and counters. The timeline knows what launched each kernel.

use npuprof_base::LargeVec;
use npuprof_model::{Device, Interval, Kernel, Launched, Nanos, Op, OpId};
use rustc_hash::FxHashMap;

/// A timeline's times may have passed through a double, which is exact to a quarter of a microsecond.
const TOLERANCE: Nanos = 1000;
/// So that many equal start times cannot make the search quadratic.
const MAX_CANDIDATES: usize = 64;

/// Things in order of start, each of which can be claimed once.
pub struct Unclaimed<T> {
    items: Vec<(Nanos, Option<T>)>,
    first: usize,
}

impl<T> Unclaimed<T> {
    pub fn new(items: impl IntoIterator<Item = T>, span: impl Fn(&T) -> Interval) -> Self {
        let mut items: Vec<_> = items.into_iter().map(|item| (span(&item).start, Some(item))).collect();
        items.sort_by_key(|&(start, _)| start);
        Self { items, first: 0 }
    }

    /// The nearest that fits. The calls must come in order of start.
    pub fn claim(&mut self, start: Nanos, fits: impl Fn(&T) -> bool) -> Option<T> {
        while self.items.get(self.first).is_some_and(|(its, item)| item.is_none() || *its < start - TOLERANCE) {
            self.first += 1;
        }
        let near =
            self.items[self.first..].iter_mut().take(MAX_CANDIDATES).take_while(|(its, _)| *its <= start + TOLERANCE);
        let fitting = near.filter(|(_, item)| item.as_ref().is_some_and(&fits));
        fitting.min_by_key(|(its, _)| its.abs_diff(start))?.1.take()
    }

    pub fn rest(self) -> impl Iterator<Item = T> {
        self.items.into_iter().filter_map(|(_, item)| item)
    }
}

/// Gives `listed`, which are in order of start, the launches of the device's kernels, and puts them in their place.
/// The device's other kernels follow them.
pub fn replace_kernels(device: &mut Device, mut listed: LargeVec<Kernel>, ops: &mut Vec<Op>) {
    let mut kernels = Unclaimed::new(std::mem::take(&mut device.kernels), |kernel| kernel.span);
    let mut tasks = Unclaimed::new(std::mem::take(&mut device.tasks), |task| task.span);
    let mut with_core = FxHashMap::default();
    for kernel in &mut listed {
        let (start, name) = (kernel.span.start, ops[kernel.op.index()].name);
        let has_same_ids = |its: &Kernel| its.task.is_some() && (its.stream, its.task) == (kernel.stream, kernel.task);
        let twin = kernels.claim(start, |its| ops[its.op.index()].name == name);
        let twin = twin.or_else(|| kernels.claim(start, has_same_ids));
        let of_task = || tasks.claim(start, |its| its.name == name).map(|its| (its.launched, its.stream));
        if let Some((launched, stream)) = twin.map(|its| (its.launched, its.stream)).or_else(of_task) {
            kernel.launched = Launched { graph: kernel.launched.graph.or(launched.graph), ..launched };
            kernel.stream = stream;
            kernel.task = kernel.task.or(twin.and_then(|its| its.task));
        }
        // At level 0 only the timeline tells the kind of core.
        if let (None, Some(core)) = (ops[kernel.op.index()].core, twin.and_then(|its| ops[its.op.index()].core)) {
            kernel.op = *with_core.entry((kernel.op, core)).or_insert_with(|| {
                ops.push(Op { core: Some(core), ..ops[kernel.op.index()].clone() });
                OpId::new(ops.len() - 1)
            });
        }
    }
    listed.extend(kernels.rest());
    (device.kernels, device.tasks) = (listed, tasks.rest().collect());
}
