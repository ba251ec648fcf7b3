//! A hash table from the name of a task to one launch with that name.
//!
//! It has an entry for nearly every launch. A `HashMap` would be the largest thing in memory that cannot spill.

use std::hash::{BuildHasher, Hash};

use npuprof_base::LargeVec;
use rustc_hash::FxBuildHasher;

/// What a slot holds until a launch is put there.
pub const NO_LAUNCH: u32 = u32::MAX;

pub struct LaunchTable<F> {
    /// A part of each name's hash, and its launch. Collisions go to the next slot, and a third of the slots stay free.
    slots: LargeVec<(u32, u32)>,
    name_of: F,
}

impl<Name: Hash + Eq, F: Fn(u32) -> Name> LaunchTable<F> {
    /// A table for up to `launches` names. `name_of` gives the name of a launch, so names need not be stored.
    pub fn new(launches: usize, name_of: F) -> Self {
        Self { slots: LargeVec::filled((0, NO_LAUNCH), (launches + launches / 2 + 1).next_power_of_two()), name_of }
    }

    /// The launch under a name, or [`NO_LAUNCH`]. It may be replaced by any launch with that name.
    #[inline]
    pub fn entry(&mut self, name: &Name) -> &mut u32 {
        let (hash, mask) = (FxBuildHasher.hash_one(name), self.slots.len() - 1);
        let (mut place, tag) = (hash as usize & mask, (hash >> 32) as u32);
        while let (other_tag, launch) = self.slots[place]
            && launch != NO_LAUNCH
            && (other_tag != tag || (self.name_of)(launch) != *name)
        {
            place = (place + 1) & mask;
        }
        self.slots[place].0 = tag;
        &mut self.slots[place].1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_keeps_its_latest_launch_in_a_table_that_is_full() {
        let mut table = LaunchTable::new(682, |launch| launch % 682);
        (0..1000).for_each(|launch| *table.entry(&(launch % 682)) = launch);
        assert_eq!([0, 317, 318, 681, 682].map(|name| *table.entry(&name)), [682, 999, 318, 681, NO_LAUNCH]);
    }
}
