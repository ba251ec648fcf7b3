//! What became of the markers of a collection.

use crate::capture::Directory;

const DROPPED: &str = "records lost because the writer stalled or a signal handler interrupted another record";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MarkerReport {
    /// Marks and ranges that were handed to the output.
    pub recorded: u64,
    /// Those among them that the output did not take.
    pub unwritten: u64,
    pub dropped: u64,
    pub null_arguments: u64,
    pub unknown_handles: u64,
    pub not_utf8: u64,
    pub too_long: u64,
    pub too_many: u64,
    pub never_ended: u64,
    pub never_started: u64,
    pub device_refused: u64,
    /// Names in the domain filter that the program never used.
    pub unused_domains: Vec<String>,
}

impl MarkerReport {
    /// Whether valid markers are missing from the capture.
    pub fn lost_data(&self) -> bool {
        self.unwritten + self.dropped > 0
    }

    /// Records the dropped markers as a loss of the capture. `host` has already counted those that it failed to write.
    pub fn record_loss(&self, host: &Directory) {
        if self.dropped > 0 {
            host.record_loss(&format!("{DROPPED}: {}", self.dropped));
        }
    }

    /// One line for each thing that the user should know.
    pub fn notes(&self) -> Vec<String> {
        let counts = [
            (self.unwritten, "markers lost because the output did not take them"),
            (self.dropped, DROPPED),
            (self.null_arguments, "marker calls ignored for a null or empty argument"),
            (self.unknown_handles, "marker calls ignored for an unknown or destroyed domain or stamp"),
            (self.not_utf8, "marker messages with invalid UTF-8, written with U+FFFD in its place"),
            (self.too_long, "marker messages cut short for their length"),
            (self.too_many, "marker calls refused for too many domains, live stamps or nested pushes"),
            (self.never_ended, "ranges left out because they never ended"),
            (self.never_started, "range ends ignored because no such range was open"),
            (self.device_refused, "markers recorded on the host only, because no runtime took them on their stream"),
        ];
        let counted = counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{what}: {count}"));
        let unused = self.unused_domains.iter().map(|name| format!("the program never used the mstx domain {name:?}"));
        counted.chain(unused).collect()
    }
}
