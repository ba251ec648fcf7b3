//! Sums pieces of work into the tallies of their groups.

use std::collections::BTreeMap;

use npuprof_model::{Interval, Nanos};

use super::noise::typical;
use super::samples::{Aspect, Class, Series, Tally};

/// A kernel, a collective, or an operator on the host.
#[derive(Clone, Copy)]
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

pub(super) fn tally_launches(series: &mut [Series], groups: &[Option<usize>], turns: &[(Class, &[Piece])]) {
    for piece in turns.iter().flat_map(|&(_, pieces)| pieces) {
        if let Some(group) = groups[piece.signature as usize] {
            series[group].tallies.resize(1, Tally::default());
            series[group].tallies[0].absorb(&Tally::sample(Class::default(), 1, piece.span.duration()));
        }
    }
}

/// The launches of a benchmark that are typical of their kernel. `kernels` has the kernel of each signature.
pub(super) fn without_one_offs(pieces: &[Piece], kernels: &[Option<usize>]) -> Vec<Piece> {
    let mut launches = BTreeMap::<_, Vec<Piece>>::new();
    pieces.iter().for_each(|piece| launches.entry(kernels[piece.signature as usize]).or_default().push(*piece));
    let typical_of = |launches: Vec<Piece>| {
        let is_typical = typical(&launches.iter().map(|piece| piece.span.duration()).collect::<Vec<_>>(), 10);
        launches.into_iter().zip(is_typical).filter_map(|(piece, is_typical)| is_typical.then_some(piece))
    };
    launches.into_values().flat_map(typical_of).collect()
}
