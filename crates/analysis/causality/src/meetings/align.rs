//! Lines up the calls of ranks that may have begun profiling at different points.
//!
//! Ranks leave a collective together. So if two sequences are lined up rightly, their ends differ by a constant,
//! the difference of the clocks. If they are off by a whole step, the jitter of the work between them shows.

use npuprof_base::Nanos;
use rustc_hash::FxHashMap;

use crate::Digest;
use crate::digest::Call;

const PROBES: usize = 24;
const FARTHEST_SHIFT: i64 = 2048;
const LEAST_OVERLAP: i64 = 4;
/// Ends that agree this well need no search for a better alignment.
const GOOD_ENOUGH: Nanos = 1_000;
/// Another alignment has to be this many times better than the obvious one.
const CLEARLY_BETTER: Nanos = 4;
/// The misfit of two calls of different types.
const MISMATCH: Nanos = 1 << 40;

/// One worker's calls in one channel.
pub(super) struct Sequence<'a> {
    pub worker: u32,
    pub digest: &'a Digest,
    pub calls: Vec<u32>,
}

impl Sequence<'_> {
    pub fn call(&self, place: usize) -> &Call {
        &self.digest.calls.all[self.calls[place] as usize]
    }

    fn get(&self, place: i64) -> Option<&Call> {
        usize::try_from(place).ok().filter(|&place| place < self.calls.len()).map(|place| self.call(place))
    }

    fn step(&self, place: usize) -> u64 {
        self.digest.first_step.saturating_add(self.call(place).step.into())
    }

    /// Whether one of its calls can be the same collective as one of another's.
    fn fits(&self, own: &Call, other: &Self, others: &Call) -> bool {
        let (own, others) = (self.digest.calls.kind(own), other.digest.calls.kind(others));
        match own.is_point_to_point {
            true => own.op != others.op || own.op.to_ascii_lowercase().contains("batch") || own.op.contains("SendRecv"),
            false => own.op == others.op,
        }
    }
}

/// Whether they are two, and each receives whenever the other sends.
pub(super) fn mirror_each_other(members: &[Sequence]) -> bool {
    let [a, b] = members else { return false };
    let differ = |place| a.digest.calls.kind(a.call(place)).op != b.digest.calls.kind(b.call(place)).op;
    a.calls.len() == b.calls.len() && (0..a.calls.len()).all(differ)
}

/// For each call its position, its worker and its place among that worker's calls. Calls of one position meet.
pub(super) fn positions(members: &[Sequence]) -> Vec<(i64, u32, u32)> {
    let Some(longest) = members.iter().rev().max_by_key(|member| member.calls.len()) else { return Vec::new() };
    let names: FxHashMap<_, _> =
        (0..longest.calls.len()).map(|place| (longest.call(place).name, place as i64)).collect();
    let (mut all, mut alone) = (Vec::new(), i64::MIN..);
    for member in members {
        let by_name = (names.len() == longest.calls.len()).then(|| by_name(member, &names)).flatten();
        let found = if member.worker == longest.worker { shifted(member, 0) } else { best(member, longest, by_name) };
        for (place, position) in found.into_iter().enumerate() {
            let fits = |&position: &i64| {
                let other = longest.get(position).filter(|_| member.worker != longest.worker);
                other.is_none_or(|other| member.fits(member.call(place), longest, other))
            };
            let position = position.filter(fits).or_else(|| alone.next()).unwrap_or_default();
            all.push((position, member.worker, member.calls[place]));
        }
    }
    all
}

type Positions = Vec<Option<i64>>;

fn shifted(member: &Sequence, shift: i64) -> Positions {
    (shift..).take(member.calls.len()).map(Some).collect()
}

/// Names count a group's launches, so they still agree after a record was lost.
fn by_name(member: &Sequence, names: &FxHashMap<u32, i64>) -> Option<Positions> {
    let found: Positions = (0..member.calls.len()).map(|place| names.get(&member.call(place).name).copied()).collect();
    (2 * found.iter().flatten().count() > found.len() && found.iter().flatten().is_sorted_by(|a, b| a < b))
        .then_some(found)
}

fn best(member: &Sequence, longest: &Sequence, by_name: Option<Positions>) -> Positions {
    let (own, others) = (member.calls.len() as i64, longest.calls.len() as i64);
    if member.digest.is_marked && longest.digest.is_marked {
        // Both count the program's steps, so the first that both have lines them up.
        let step = member.step(0).max(longest.step(0));
        let before = |one: &Sequence| (0..one.calls.len()).position(|place| one.step(place) == step);
        match (before(member), before(longest)) {
            (Some(0), Some(0)) if own == others => return shifted(member, 0),
            (Some(0), Some(0)) => {}
            (Some(own), Some(others)) => return shifted(member, others as i64 - own as i64),
            _ => {}
        }
    }
    let obvious = by_name.unwrap_or_else(|| shifted(member, 0));
    let obvious_misfit = |from, to| misfit(member, longest, (from, to), |place| obvious[place as usize]);
    if obvious_misfit(0, own).is_some_and(|misfit| misfit <= GOOD_ENOUGH) {
        return obvious;
    }
    let overlap = |shift: i64| ((-shift).max(0), own.min(others - shift));
    let least = (own / 2).max(LEAST_OVERLAP.min(own));
    let shifts = (least - own).max(-FARTHEST_SHIFT)..=(others - least).min(FARTHEST_SHIFT);
    let rate =
        |shift: i64| Some((misfit(member, longest, overlap(shift), |place| Some(place + shift))?, shift.abs(), shift));
    let found = shifts.chain([others - own]).filter_map(rate).min();
    let is_better = |&(misfit, _, shift): &(Nanos, i64, i64)| {
        let (from, to) = overlap(shift);
        let obvious = obvious_misfit(from, to).unwrap_or(MISMATCH);
        obvious > CLEARLY_BETTER * misfit.max(GOOD_ENOUGH) && (to - from >= LEAST_OVERLAP || obvious >= MISMATCH / 8)
    };
    found.filter(is_better).map_or(obvious.clone(), |(.., shift)| shifted(member, shift))
}

/// By how much the difference of the ends changes from one probed call to the next, on average.
fn misfit(
    member: &Sequence,
    longest: &Sequence,
    (from, to): (i64, i64),
    position: impl Fn(i64) -> Option<i64>,
) -> Option<Nanos> {
    let (mut before, mut sum, mut count) = (None, 0, 0);
    // An odd stride does not keep hitting the same call of a step.
    for place in (from..to).step_by(((to - from).max(0) as usize / PROBES) | 1) {
        let Some((own, other)) = member.get(place).zip(position(place).and_then(|at| longest.get(at))) else {
            continue;
        };
        let difference = own.end() - other.end();
        let change =
            before.replace(difference).map_or(0, |before: Nanos| difference.abs_diff(before).min(MISMATCH as u64));
        sum += if member.fits(own, longest, other) { change as Nanos } else { MISMATCH };
        count += 1;
    }
    (count > 0).then(|| sum / count)
}
