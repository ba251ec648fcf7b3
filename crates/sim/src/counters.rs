//! Hardware counters of every metric group.
