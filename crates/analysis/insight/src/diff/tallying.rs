//! Sums pieces of work into the tallies of their groups.

use npuprof_model::{Interval, Nanos};

use super::noise::typical;
use super::samples::{Aspect, Class, Series, Tally};

/// A kernel, a collective, or an operator on the host.
pub(super) struct Piece {
    /// Pieces with the same number are in the same groups.
    pub signature: u32,
    pub span: Interval,
    /// It is the first work of its operator.
    pub begins_call: bool,
}

/// `groups` has the place in `series` for each signature.
pub(super) fn tally_steps(series: &mut [Series], groups: &[Option<usize>], turns: &[(Class, &[Piece])]) {
    let counts_calls =
        series.first().is_some_and(|one| matches!(one.aspect, Aspect::Operator | Aspect::OperatorInModule));
    let (mut sums, mut touched) = (vec![None::<(u64, Nanos)>; series.len()], Vec::new());
    for &(class, pieces) in turns {
        for (piece, group) in pieces.iter().filter_map(|piece| Some((piece, groups[piece.signature as usize]?))) {
            touched.extend(sums[group].is_none().then_some(group));
            let (runs, time) = sums[group].get_or_insert_default();
            *runs += u64::from(piece.begins_call || !counts_calls);
            *time = time.saturating_add(piece.span.duration());
        }
        for group in touched.drain(..) {
            let (runs, time) = sums[group].take().unwrap_or_default();
            let (tallies, sample) = (&mut series[group].tallies, Tally::sample(class, runs, time));
            match tallies.last_mut().filter(|last| last.class == class) {
                Some(last) => last.absorb(&sample),
                None => tallies.push(sample),
            }
        }
    }
}

/// Returns how many launches it left out as one-offs.
pub(super) fn tally_launches(
    series: &mut [Series],
    groups: &[Option<usize>],
    turns: &[(Class, &[Piece])],
    is_benchmark: bool,
) -> u64 {
    let (mut launches, mut one_offs) = (vec![Vec::new(); series.len()], 0);
    for piece in turns.iter().flat_map(|&(_, pieces)| pieces) {
        if let Some(group) = groups[piece.signature as usize] {
            launches[group].push(piece.span.duration());
        }
    }
    for (series, durations) in series.iter_mut().zip(launches).filter(|(_, durations)| !durations.is_empty()) {
        let (is_kept, mut tally) = (is_benchmark.then(|| typical(&durations, 10)), Tally::default());
        let kept =
            durations.iter().enumerate().filter(|&(place, _)| is_kept.as_ref().is_none_or(|is_kept| is_kept[place]));
        kept.for_each(|(_, &duration)| tally.absorb(&Tally::sample(Class::default(), 1, duration)));
        one_offs += durations.len() as u64 - tally.runs;
        series.tallies.push(tally);
    }
    one_offs
}
