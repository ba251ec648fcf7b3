//! Pairs the starts and ends in a task log.
//!
//! ```text
//! start ── end         a run
//! start  start ── end  the later start has the end; the earlier one is an orphan
//! end                  an orphan: the task began before the log did, or its start was lost
//! ```

use npuprof_base::{LargeVec, Nanos, order};
use rustc_hash::FxHashMap;

use super::{DeviceType, TaskKey};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Edge {
    pub time: Nanos,
    pub key: TaskKey,
    pub device_type: DeviceType,
    pub is_end: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub start: Nanos,
    pub end: Nanos,
    pub key: TaskKey,
    pub device_type: DeviceType,
}

/// The runs that have begun and not ended, by key. Only a few are under way at once, and those need no hashing.
#[derive(Default)]
struct OpenRuns {
    latest: Vec<(TaskKey, usize)>,
    earlier: FxHashMap<TaskKey, usize>,
}

impl OpenRuns {
    const LATEST: usize = 8;

    #[inline]
    fn remove(&mut self, key: TaskKey) -> Option<usize> {
        match self.latest.iter().rposition(|open| open.0 == key) {
            Some(place) => Some(self.latest.swap_remove(place).1),
            None if self.earlier.is_empty() => None,
            None => self.earlier.remove(&key),
        }
    }

    /// It takes the place of an earlier run with the same key.
    #[inline]
    fn insert(&mut self, key: TaskKey, run: usize) {
        self.remove(key);
        if self.latest.len() == Self::LATEST {
            self.earlier.extend(self.latest.drain(..));
        }
        self.latest.push((key, run));
    }
}

/// The runs in order of start, and the edges that have no partner in order of time. Edges may come in any order.
pub fn pair(mut edges: LargeVec<Edge>) -> (LargeVec<Run>, Vec<Edge>) {
    const OPEN: Nanos = -1;
    order::sort_by_key(&mut edges, |edge| edge.time);
    let (mut runs, mut orphans) = (LargeVec::<Run>::with_capacity(edges.len() / 2), Vec::<Edge>::new());
    let mut open = OpenRuns::default();
    for edge in edges {
        let Edge { time, key, device_type, is_end } = edge;
        if is_end {
            match open.remove(key) {
                Some(place) => runs[place].end = time,
                None => orphans.push(edge),
            }
        // A task that took no time may have its end logged first.
        } else if orphans.pop_if(|end| (end.key, end.time) == (key, time)).is_some() {
            runs.push(Run { start: time, end: time, key, device_type });
        } else {
            open.insert(key, runs.len());
            runs.push(Run { start: time, end: OPEN, key, device_type });
        }
    }
    let unended = runs.take_where(|run| run.end == OPEN).into_iter();
    orphans.extend(unended.map(|run| Edge {
        time: run.start,
        key: run.key,
        device_type: run.device_type,
        is_end: false,
    }));
    orphans.sort_by_key(|edge| edge.time);
    (runs, orphans)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Edges as task, time and whether it is an end. Gives runs as task, start and end, and the orphans' times.
    fn paired(edges: &[(u32, Nanos, bool)]) -> (Vec<(u32, Nanos, Nanos)>, Vec<Nanos>) {
        let edge = |&(task, time, is_end)| Edge {
            time,
            key: TaskKey { task, ..TaskKey::default() },
            is_end,
            ..Edge::default()
        };
        let (runs, orphans) = pair(edges.iter().map(edge).collect());
        (
            runs.iter().map(|run| (run.key.task, run.start, run.end)).collect(),
            orphans.iter().map(|edge| edge.time).collect(),
        )
    }

    #[test]
    fn replays_and_overlapping_tasks_pair_in_any_order() {
        let edges = [(1, 40, true), (1, 10, false), (2, 15, false), (1, 20, true), (1, 30, false), (2, 35, true)];
        assert_eq!(paired(&edges), (vec![(1, 10, 20), (2, 15, 35), (1, 30, 40)], vec![]));
    }

    #[test]
    fn the_later_of_two_starts_gets_the_end() {
        assert_eq!(
            paired(&[(1, 5, true), (1, 10, false), (1, 20, false), (1, 25, true)]),
            (vec![(1, 20, 25)], vec![5, 10])
        );
    }

    #[test]
    fn any_number_of_tasks_may_be_under_way() {
        let starts = (0..30).chain([3]).zip(0..).map(|(task, time)| (task, time, false));
        let ends = (0..30).chain([3]).zip(100..).map(|(task, time)| (task, time, true));
        let (runs, orphans) = paired(&starts.chain(ends).collect::<Vec<_>>());
        let others = (0..30).filter(|&task| task != 3).map(|task| (task, task.into(), 100 + Nanos::from(task)));
        assert_eq!((runs, orphans), (others.chain([(3, 30, 103)]).collect(), vec![3, 130]));
    }

    #[test]
    fn an_instant_task_may_end_before_it_starts() {
        assert_eq!(paired(&[(1, 10, true), (1, 10, false)]), (vec![(1, 10, 10)], vec![]));
    }
}
