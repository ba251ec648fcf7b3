//! Parallel work in generic code.
//!
//! Each parallel iterator of rayon becomes about 10 KB of machine code, and a generic function repeats that for every
//! caller. Here rayon is compiled once, for the price of a lock and an indirect call for each part.

use std::sync::Mutex;

use rayon::prelude::*;

/// What `work` makes of each part, on all threads and in order. A part should be a chunk of items, not a single one.
pub fn map_parts<P: Send, R: Send>(parts: impl Iterator<Item = P>, work: impl Fn(P) -> R + Sync) -> Vec<R> {
    let slots: Vec<_> = parts.map(|part| Mutex::new((Some(part), None))).collect();
    for_each_index(slots.len(), &|index| {
        if let Ok(mut slot) = slots[index].lock() {
            slot.1 = slot.0.take().map(&work);
        }
    });
    // Only a panic leaves a slot poisoned or empty, and rayon has passed it on by now.
    slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect()
}

/// Runs both, at the same time if a thread is free.
pub fn join(first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
    rayon::join(first, second);
}

fn for_each_index(count: usize, work: &(dyn Fn(usize) + Sync)) {
    (0..count).into_par_iter().for_each(work);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_is_worked_on_once_and_the_results_are_in_order() {
        let mut items: Vec<_> = (0..1000).collect();
        let firsts = map_parts(items.chunks_mut(7), |chunk| {
            chunk.iter_mut().for_each(|item| *item += 1);
            chunk[0]
        });
        assert_eq!(firsts, Vec::from_iter((1..=1000).step_by(7)));
        assert_eq!(items, Vec::from_iter(1..=1000));
    }
}
