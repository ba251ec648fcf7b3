//! Counts how often a stream's 16-bit task ids have wrapped.
//!
//! ```text
//! task id  65533 65534  0  1  flip(2)  3  4
//! round        0     0  1  1           1  1
//! ```
//!
//! A flip is itself a task, so the few with lower ids just before it already belong to the new round.

use npuprof_base::Nanos;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug)]
pub struct Flip {
    pub at: Nanos,
    pub stream: u32,
    pub task: u32,
    /// The stream was destroyed. One that gets its id counts tasks from 0.
    pub destroyed: bool,
}

/// The round of each task. Tasks are their time, stream and id, in order of time.
pub fn rounds<I>(tasks: I, flips: &[Flip]) -> Vec<u16>
where
    I: DoubleEndedIterator<Item = (Nanos, u32, u32)> + ExactSizeIterator,
{
    let mut rounds = vec![0; tasks.len()];
    if flips.is_empty() {
        return rounds;
    }
    // Going back in time, for each stream: the flips not yet passed.
    let mut streams = FxHashMap::<u32, Vec<&Flip>>::default();
    flips.iter().for_each(|flip| streams.entry(flip.stream).or_default().push(flip));
    streams.values_mut().for_each(|flips| flips.sort_by_key(|flip| flip.at));
    for ((time, stream, task), round) in tasks.zip(&mut rounds).rev() {
        let Some(flips) = streams.get_mut(&stream) else { continue };
        let follows = |flip: &Flip| time > flip.at || !flip.destroyed && flip.task != 0xFFFF && task < flip.task;
        while flips.pop_if(|flip| !follows(flip)).is_some() {}
        *round = flips.len() as u16;
    }
    rounds
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_just_before_a_flip_belong_after_it() {
        let flips =
            [(45, 2, false), (75, 9, true)].map(|(at, task, destroyed)| Flip { at, stream: 7, task, destroyed });
        let ids = [1, 65534, 0, 1, 3, 4, 5, 0];
        let tasks = ids.iter().enumerate().map(|(place, &task)| (10 + 10 * place as Nanos, 7, task));
        assert_eq!(rounds(tasks, &flips), [0, 0, 1, 1, 1, 1, 1, 2]);
    }
}
