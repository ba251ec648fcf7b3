//! Who waits for whom in collectives, sends and receives.

use std::collections::BTreeMap;

use npuprof_base::Nanos;
use npuprof_causality::JobGraph;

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
    /// The part of `waited` that was for ranks which are not in the profile.
    pub for_absent: Nanos,
    /// The worker that it waited for longest, and how long, unless it waited longer for those.
    pub mostly_for: Option<(usize, Nanos)>,
}

impl Waits {
    pub fn of(job: &JobGraph, workers: usize) -> Self {
        let (mut each, mut pairs) = (vec![Waiting::default(); workers], BTreeMap::new());
        let add = |sum: &mut Nanos, time| *sum = sum.saturating_add(time);
        for place in 0..workers {
            for attendance in job.attendance(place).filter(|attendance| attendance.members > 1) {
                each[place].meetings += 1;
                each[place].last += u64::from(attendance.last == Some(place));
                add(&mut each[place].waited, attendance.wait);
                add(&mut each[place].for_absent, attendance.wait_for_absent);
                if let Some(last) = attendance.last.filter(|&last| last != place && attendance.wait > 0) {
                    add(&mut each[last].kept_waiting, attendance.wait / (attendance.members - 1) as Nanos);
                    add(pairs.entry((place, last)).or_default(), attendance.wait);
                }
            }
        }
        if each.iter().all(|waiting| waiting.meetings == 0) {
            return Self::default();
        }
        for (&(waiter, awaited), &time) in &pairs {
            if time < each[waiter].for_absent {
                continue;
            }
            let longest = &mut each[waiter].mostly_for;
            *longest = longest.filter(|&(_, longest)| longest >= time).or(Some((awaited, time)));
        }
        Self { each, pairs }
    }
}
