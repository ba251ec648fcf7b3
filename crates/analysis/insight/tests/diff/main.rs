//! Comparisons of small traces that are built in memory.

mod gate;
mod pairing;
mod program;
