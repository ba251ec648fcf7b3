//! The level-of-detail index: the summary of any run of items, in logarithmic time.
//!
//! ```text
//! level 1   ├───────────────┼───────────────┤
//! level 0   ├───┼───┼───┼───┼───┼───┼───┼───┤
//! items     ································
//! a run        ·├───┼───┼───┼───┼───┤··         takes items at its ends, and whole groups in between
//! ```

use std::ops::Range;

use npuprof_base::LargeVec;

const GROUP: usize = 16;

/// What is kept of a run of items. Joining must give the same result in any order.
pub(crate) trait Digest: Copy {
    const NOTHING: Self;

    fn join(self, other: Self) -> Self;
}

pub(crate) struct Pyramid<T: Copy> {
    levels: Vec<LargeVec<T>>,
}

impl<T: Digest> Pyramid<T> {
    pub fn new(count: usize, item: impl Fn(usize) -> T) -> Self {
        let group = |group: usize| (group * GROUP..(group + 1) * GROUP).map(&item).fold(T::NOTHING, T::join);
        let above = |level: &LargeVec<T>| {
            let groups = level.chunks_exact(GROUP).map(|group| group.iter().copied().fold(T::NOTHING, T::join));
            (level.len() >= GROUP).then(|| groups.collect())
        };
        Self { levels: std::iter::successors(Some((0..count / GROUP).map(group).collect()), above).collect() }
    }

    /// `item` must be the function that the pyramid was made with.
    pub fn of(&self, run: Range<usize>, item: impl Fn(usize) -> T) -> T {
        let (ends, mut groups) = split(run);
        let mut digest = ends.map(item).fold(T::NOTHING, T::join);
        for level in &self.levels {
            let (ends, above) = split(groups);
            digest = ends.map(|place| level[place]).fold(digest, T::join);
            groups = above;
        }
        digest
    }

    pub fn bytes(&self) -> usize {
        self.levels.iter().map(|level| size_of_val(&level[..])).sum()
    }
}

/// The places at both ends of a run that fill no group, and the whole groups between them.
fn split(run: Range<usize>) -> (impl Iterator<Item = usize>, Range<usize>) {
    let groups = run.start.div_ceil(GROUP)..run.end / GROUP;
    if groups.is_empty() {
        (run.chain(0..0), 0..0)
    } else {
        ((run.start..groups.start * GROUP).chain(groups.end * GROUP..run.end), groups)
    }
}
