//! The storage limit: which closed slices to delete.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;

/// Streams that the rest of a capture cannot be read without.
const PERMANENT: [&str; 3] = ["unaging", "hash_dic", "training_trace"];
/// Room for the slices that are still open.
const RESERVE: u64 = 20 << 20;

pub(super) fn is_permanent(stream: &str) -> bool {
    PERMANENT.iter().any(|part| stream.contains(part))
}

pub(super) struct Slice {
    pub stream: String,
    pub path: PathBuf,
    pub size: u64,
}

pub(super) struct Aging {
    budget: u64,
    used: u64,
    /// Slices that may go, oldest first.
    queue: VecDeque<Slice>,
    /// The last closed slice of each stream, which stays.
    newest: HashMap<String, Slice>,
}

impl Aging {
    /// As with the vendor's collector, the host and each device get half of the limit.
    pub fn new(limit: u64) -> Self {
        Self { budget: (limit / 2).saturating_sub(RESERVE), used: 0, queue: VecDeque::new(), newest: HashMap::new() }
    }

    /// Notes a closed slice and returns those to delete.
    pub fn closed(&mut self, slice: Slice) -> Vec<Slice> {
        self.used += slice.size;
        if !is_permanent(&slice.stream) {
            self.queue.extend(self.newest.insert(slice.stream.clone(), slice));
        }
        let mut expired = Vec::new();
        while self.used > self.budget
            && let Some(oldest) = self.queue.pop_front()
        {
            self.used -= oldest.size;
            expired.push(oldest);
        }
        expired
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_slices_go_but_never_permanent_or_newest_ones() {
        let mut aging = Aging::new(2 * (RESERVE + 30));
        let mut close = |stream: &str, name: &str| -> Vec<PathBuf> {
            let slice = Slice { stream: stream.into(), path: name.into(), size: 10 };
            aging.closed(slice).into_iter().map(|slice| slice.path).collect()
        };
        for (stream, name) in [("unaging.x", "u0"), ("unaging.x", "u1"), ("rare", "r0"), ("busy", "b0")] {
            assert!(close(stream, name).is_empty());
        }
        assert_eq!(close("busy", "b1"), [PathBuf::from("b0")]);
    }
}
