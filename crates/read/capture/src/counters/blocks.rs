//! When the blocks of a kernel began on its cores.

use npuprof_base::Nanos;

use super::formula::CoreKind;

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub start: Nanos,
    pub end: Nanos,
    pub core: u8,
}

/// The first and the last block of a task to begin on one kind of core.
#[derive(Clone, Copy, Debug)]
pub struct BlockEdges {
    /// Its place in [`Device::tasks`](crate::Device::tasks).
    pub task: u32,
    pub kind: CoreKind,
    pub earliest: Block,
    pub latest: Block,
}

impl BlockEdges {
    /// Merges blocks that were logged later, if they are of the same task and kind of core. Returns whether they were.
    pub(super) fn absorb(&mut self, later: &Self) -> bool {
        let is_same = (self.task, self.kind) == (later.task, later.kind);
        if is_same && later.earliest.start < self.earliest.start {
            self.earliest = later.earliest;
        }
        if is_same && later.latest.start >= self.latest.start {
            self.latest = later.latest;
        }
        is_same
    }
}
