//! Where the time of collectives goes, and which rank or link of a cluster is slow.
//!
//! [`analyse`] reduces each collective of a device to an [`Analysis`]. [`RankData`] keeps those of one iteration after
//! the profile is gone, and [`slow_links`] and [`matrix`] compare the ranks.

#![forbid(unsafe_code)]

mod advice;
mod cluster;
mod collective;
mod critical_path;
mod documents;
mod links;
mod rows;
mod times;
mod traffic;

pub use cluster::{RankData, matrix, slow_links};
pub use collective::{Analysis, analyse};
pub use documents::{write_communication, write_matrix};
pub use links::{Links, RankLink, Transport};
pub use rows::{BandwidthRow, LinkRow, bandwidth_columns, link_columns, tables, time_columns};
pub use times::Times;
pub use traffic::{Channel, Load, Size, Traffic, Volume};

/// The name under which a document has the sum of its collectives.
const TOTAL: &str = "Total HCCL Operators";

/// Nanoseconds as milliseconds.
pub fn millis(nanos: f64) -> f64 {
    nanos / 1e6
}

/// A quotient as the documents have it: with four decimals, and 0 if there is nothing to divide by.
pub fn ratio(dividend: f64, divisor: f64) -> f64 {
    if divisor == 0.0 { 0.0 } else { (dividend / divisor * 1e4).round() / 1e4 }
}
