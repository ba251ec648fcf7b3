//! Markers, from ring entries to the vendor's records.

mod assembler;
mod filter;
mod record;
mod report;
mod session;

use std::ffi::c_char;

pub use assembler::{Assembler, Sink};
pub use filter::DomainFilter;
pub use record::{RECORD_SIZE, SEGMENT_TEXT};
pub use report::MarkerReport;
pub use session::{MarkerSession, SESSION_VARIABLE};

pub const DEFAULT_DOMAIN: &str = "default";
pub const RECORDS_FILE: &str = "aging.additional.msproftx";
pub const DICTIONARY_FILE: &str = "unaging.additional.hash_dic";

/// The id by which records refer to a string. Bytes count as C `char`s, as in the vendor's library.
pub fn hash(text: &[u8]) -> u64 {
    if text.is_empty() {
        return u64::MAX;
    }
    let sum = |factor: u32| text.iter().fold(0u32, |sum, &c| sum.wrapping_mul(factor).wrapping_add(c as c_char as u32));
    u64::from(sum(29)) << 32 | u64::from(sum(131))
}

/// A line of a dictionary file. Line breaks in the text would start another entry, so they become spaces.
pub fn dictionary_line(key: impl std::fmt::Display, text: &[u8]) -> String {
    format!("{key}:{}\n", String::from_utf8_lossy(text).replace(['\n', '\r'], " "))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_default_domain_has_the_vendor_s_hash() {
        assert_eq!(super::hash(b"default"), 6_438_267_842_827_357_177);
    }
}
