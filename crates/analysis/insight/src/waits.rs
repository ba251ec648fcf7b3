//! Who waits for whom in collectives.
//!
//! Devices leave a collective together, so the one that spends least time in it came last, and each of the others
//! waited for it by the difference. That needs no common clock.
//!
//! ```text
//! rank 0   ├──── waits ────┼─ transfer ─┤
//! rank 1        ├─ waits ──┼─ transfer ─┤
//! rank 2                   ├─ transfer ─┤
//! ```

use std::collections::BTreeMap;

use npuprof_base::Nanos;
use rustc_hash::FxHashMap;

use crate::summary::Worker;

/// Workers are given by their places.
#[derive(Debug, Default)]
pub struct Waits {
    /// One for each worker, or none if no two share a collective.
    pub each: Vec<Waiting>,
    /// By the one that waited, then the one that it waited for.
    pub pairs: BTreeMap<(usize, usize), Nanos>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Waiting {
    /// The collectives that it shares with others, and in how many of them it came last.
    pub meetings: u64,
    pub last: u64,
    pub waited: Nanos,
    /// The mean wait of the others, summed over the collectives in which it came last.
    pub kept_waiting: Nanos,
    /// The worker that it waited for longest, and how long.
    pub mostly_for: Option<(usize, Nanos)>,
}

/// One collective, over all workers.
struct Meeting {
    members: Nanos,
    /// The least time in it, and whose that is.
    last: (Nanos, usize),
}

impl Waits {
    pub fn among(workers: &[Worker]) -> Self {
        let parts = || {
            let workers = workers.iter().enumerate();
            workers.flat_map(|(place, worker)| worker.meetings.iter().map(move |&(key, time)| (key, time, place)))
        };
        let mut meetings = FxHashMap::<u64, Meeting>::default();
        for (key, time, place) in parts() {
            let meeting = meetings.entry(key).or_insert(Meeting { members: 0, last: (time, place) });
            *meeting = Meeting { members: meeting.members + 1, last: meeting.last.min((time, place)) };
        }
        meetings.retain(|_, meeting| meeting.members > 1);
        if meetings.is_empty() || workers.len() < 2 {
            return Self::default();
        }
        let (mut each, mut pairs) = (vec![Waiting::default(); workers.len()], BTreeMap::new());
        let add = |sum: &mut Nanos, time| *sum = sum.saturating_add(time);
        for (key, time, place) in parts() {
            let Some(&Meeting { members, last: (least, last) }) = meetings.get(&key) else { continue };
            each[place].meetings += 1;
            each[place].last += u64::from(place == last);
            if place != last && time > least {
                add(&mut each[place].waited, time - least);
                add(&mut each[last].kept_waiting, (time - least) / (members - 1));
                add(pairs.entry((place, last)).or_default(), time - least);
            }
        }
        for (&(waiter, awaited), &time) in &pairs {
            let longest = &mut each[waiter].mostly_for;
            *longest = longest.filter(|&(_, longest)| longest >= time).or(Some((awaited, time)));
        }
        Self { each, pairs }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn worker(meetings: &[(u64, Nanos)]) -> Worker {
        Worker { meetings: meetings.into(), ..Worker::default() }
    }

    #[test]
    fn the_others_wait_for_whoever_spends_least_time_in_a_collective() {
        let workers = [&[(1, 50), (2, 10), (9, 70)][..], &[(1, 30), (2, 14)], &[(1, 10)]].map(worker);
        let Waits { each, pairs } = Waits::among(&workers);
        assert_eq!(pairs, BTreeMap::from([((0, 2), 40), ((1, 2), 20), ((1, 0), 4)]));
        assert_eq!(each[1], Waiting { meetings: 2, last: 0, waited: 24, kept_waiting: 0, mostly_for: Some((2, 20)) });
        assert_eq!(each[2], Waiting { meetings: 1, last: 1, waited: 0, kept_waiting: 30, mostly_for: None });
        assert!(Waits::among(&workers[..1]).each.is_empty());
    }
}
