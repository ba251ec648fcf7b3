//! The folder that a source is read from, and the checks that sources share.

use npuprof_base::units::agreeing;
use npuprof_capture::{Code, Nanos, Reader, Site, Sym};

use crate::source::{NO_SAMPLES, OrAbsent, some};
use crate::timed::Timed;

const ALL_EARLY: &str = "all its samples were taken before the capture began";

const IMPOSSIBLE: Code =
    Code::note("impossible-sample", "those samples were left out; if many are, report it with the driver's version");
const RESET: Code = Code::note(
    "counter-reset",
    "the rates of those periods were left out; the counter wrapped, or something cleared it",
);
const UNKNOWN_LAYOUT: Code =
    Code::note("unknown-layout", "it was read as version 1.0, so distrust its values; a newer npuprof may know it");

#[derive(Clone, Copy)]
pub struct SiteReader<'a> {
    pub reader: &'a Reader,
    pub site: &'a Site,
}

impl SiteReader<'_> {
    /// The numbers of the device's CPUs of a kind: `ai_cpu` or `ctrl_cpu`.
    pub fn cpus(self, kind: &str) -> Vec<u32> {
        self.site
            .device_info()
            .text(kind)
            .unwrap_or_default()
            .split(',')
            .filter_map(|id| id.trim().parse().ok())
            .collect()
    }

    pub fn intern(self, text: &str) -> Sym {
        self.reader.strings.intern(text)
    }

    /// The samples that were taken after the capture began.
    pub fn captured<T>(self, source: &str, samples: Vec<T>, time: fn(&T) -> Nanos) -> OrAbsent<Vec<T>> {
        let mut samples = some(samples, NO_SAMPLES)?;
        self.reader.drop_early(self.site, source, &mut samples, time);
        some(samples, ALL_EARLY)
    }

    /// As [`Self::captured`], for a source whose earlier samples still count somewhere.
    pub fn timed<T: Clone>(self, source: &str, samples: Vec<T>, time: fn(&T) -> Nanos) -> OrAbsent<Timed<T>> {
        let samples = Timed::new(some(samples, NO_SAMPLES)?, self.site.start, time);
        self.reader.skip_early(self.site, source, (samples.all().len() - samples.captured().len()) as u64);
        if samples.captured().is_empty() {
            self.reader.health.absent(&format!("{source} over time in {}", self.site.folder.name), ALL_EARLY);
        }
        Ok(samples)
    }

    pub fn skip(self, source: &str, reason: &str, records: usize) {
        self.reader.skip(self.site, source, reason, records as u64);
    }

    /// Leaves out and reports the samples that cannot be true. `what` completes "2 samples have …".
    pub fn reject<T>(self, source: &str, samples: &mut Vec<T>, what: &str, is_impossible: impl Fn(&T) -> bool) {
        let all = samples.len();
        samples.retain(|sample| !is_impossible(sample));
        if let rejected @ 1.. = all - samples.len() {
            let cause = format!("{} {what}", agreeing(rejected, "sample has", "samples have"));
            self.reader.reject(&IMPOSSIBLE, self.site, source, cause, rejected as u64);
        }
    }

    /// Reports that running totals fell, as they do when a counter wraps or is cleared.
    pub fn report_resets(self, source: &str, periods: usize) {
        if periods > 0 {
            self.reader.find(&RESET, self.site, source, format!("a running total fell in {periods} periods"));
        }
    }

    /// Whether a source that has two layouts is in the second.
    pub fn has_layout_2(self, source: &str) -> bool {
        let version = self.site.info.text("version").unwrap_or("1.0");
        if !matches!(version, "1.0" | "2.0") {
            self.reader.find(&UNKNOWN_LAYOUT, self.site, source, format!("info.json has the version {version:?}"));
        }
        version == "2.0"
    }
}
