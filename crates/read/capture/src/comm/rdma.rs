//! An RDMA task only rings a doorbell, so a message takes until the tasks that confirm it have ended.
//!
//! ```text
//! payload payload notify wait notify wait
//! ├── send or receive ──────┤
//! ├── any other collective ─────────────┤
//! ```

use std::ops::Range;

use npuprof_base::Nanos;
use rayon::prelude::*;

use super::codes::RDMA_PAYLOAD;
use super::detail::Details;
use super::{Collective, Tick, Transfer};
use crate::Task;

/// A part of a plane, by places in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Single(usize),
    /// Payloads in a row, and the last of the tasks that confirm them.
    Message {
        payloads: Range<usize>,
        last: usize,
    },
    /// A payload whose confirmation is not in the capture.
    Unconfirmed(usize),
}

pub fn pieces<'a>(
    plane: &'a [Transfer],
    details: &'a Details,
    is_point_to_point: bool,
) -> impl Iterator<Item = Piece> + 'a {
    cut(plane.len(), |place| details.get(plane[place].detail).rdma == RDMA_PAYLOAD, is_point_to_point)
}

fn cut(length: usize, is_payload: impl Fn(usize) -> bool, is_point_to_point: bool) -> impl Iterator<Item = Piece> {
    let confirming = if is_point_to_point { 2 } else { 4 };
    let (mut next, mut is_cut_off) = (0, false);
    std::iter::from_fn(move || {
        let first = Some(next).filter(|&first| first < length)?;
        next += 1;
        if !is_payload(first) {
            return Some(Piece::Single(first));
        }
        if !is_cut_off {
            let end = (first..length).find(|&place| !is_payload(place)).unwrap_or(length);
            if end + confirming <= length {
                next = end + confirming;
                return Some(Piece::Message { payloads: first..end, last: next - 1 });
            }
            is_cut_off = true;
        }
        Some(Piece::Unconfirmed(first))
    })
}

pub(super) fn set_bandwidths(
    transfers: &mut [Transfer],
    collectives: &[Collective],
    details: &Details,
    tasks: &[Task],
    tick: Tick,
) {
    let bytes = |transfer: &Transfer| details.get(transfer.detail).bytes as f64;
    let task = |transfer: &Transfer| &tasks[transfer.task as usize];
    let rate = |bytes: f64, time: Nanos| if tick.exact(time) > 0.0 { bytes / tick.exact(time) } else { 0.0 };
    let same_plane = |a: &Transfer, b: &Transfer| {
        a.collective == b.collective && details.get(a.detail).plane == details.get(b.detail).plane
    };
    transfers.par_chunk_by_mut(same_plane).for_each_init(Vec::new, |messages, plane| {
        plane.iter_mut().for_each(|transfer| transfer.bandwidth = rate(bytes(transfer), task(transfer).duration()));
        let is_point_to_point = collectives[plane[0].collective as usize].is_point_to_point;
        messages.extend(pieces(plane, details, is_point_to_point).filter_map(|piece| match piece {
            Piece::Message { payloads, last } => Some((payloads, last)),
            _ => None,
        }));
        for (payloads, last) in messages.drain(..) {
            let time = task(&plane[last]).end - task(&plane[payloads.start]).start;
            let bandwidth = rate(plane[payloads.clone()].iter().map(bytes).sum(), time);
            plane[payloads].iter_mut().for_each(|transfer| transfer.bandwidth = bandwidth);
        }
    });
}

#[cfg(test)]
mod tests {
    use super::Piece::*;
    use super::*;

    fn pieces_of(tasks: &str, is_point_to_point: bool) -> Vec<Piece> {
        cut(tasks.len(), |place| tasks.as_bytes()[place] == b'P', is_point_to_point).collect()
    }

    #[test]
    fn a_message_ends_with_its_confirmation() {
        assert_eq!(pieces_of(".PP.....", false), [Single(0), Message { payloads: 1..3, last: 6 }, Single(7)]);
        assert_eq!(pieces_of("P...", true), [Message { payloads: 0..1, last: 2 }, Single(3)]);
        assert_eq!(pieces_of("PP.", false), [Unconfirmed(0), Unconfirmed(1), Single(2)]);
    }
}
