//! The folder that a source is read from, and what its views have in common.

use std::sync::Arc;

use npuprof_capture::{Code, Nanos, Reader, Site, Sym};
use npuprof_sink::{Lane, Process, Table, Value};
use rustc_hash::FxHashMap;

use crate::source::NO_SAMPLES;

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

impl<'a> SiteReader<'a> {
    /// The first cell of a summary's row.
    pub fn label(self) -> Value<'static> {
        self.site.folder.device.map_or(Value::Word("host"), Value::from)
    }

    pub fn id(self) -> u16 {
        self.site.id()
    }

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

    /// The names of each unit's counters, made once and not for every sample.
    pub fn names<const N: usize>(
        self,
        units: impl Iterator<Item = u32>,
        names: impl Fn(u32) -> [String; N],
    ) -> FxHashMap<u32, [Sym; N]> {
        let mut known = FxHashMap::default();
        for unit in units {
            known.entry(unit).or_insert_with(|| names(unit).map(|name| self.intern(&name)));
        }
        known
    }

    /// A summary with `Device_id` and then `columns`, which commas separate.
    pub fn summary(self, name: &str, columns: &str) -> Table<'a> {
        Table::new(name, ["Device_id"].into_iter().chain(columns.split(',')))
    }

    pub fn lane(self, switch: &'static str, name: &str, sort_index: u32) -> Lane<'a> {
        Lane::new(switch, Process::new(self.site.pid, self.site.folder.device, name, sort_index))
    }

    /// The samples that were taken after the capture began, for several views to share.
    pub fn captured<T>(
        self,
        source: &str,
        mut samples: Vec<T>,
        time: fn(&T) -> Nanos,
    ) -> Result<Arc<[T]>, &'static str> {
        let all = samples.len();
        self.reader.drop_early(self.site, source, &mut samples, time);
        match (all, samples.len()) {
            (0, _) => Err(NO_SAMPLES),
            (_, 0) => Err("all its samples were taken before the capture began"),
            _ => Ok(samples.into()),
        }
    }

    pub fn skip(self, source: &str, reason: &str, records: usize) {
        self.reader.skip(self.site, source, reason, records as u64);
    }

    /// Leaves out and reports the samples that cannot be true. `what` completes "N samples …".
    pub fn reject<T>(self, source: &str, samples: &mut Vec<T>, what: &str, is_impossible: impl Fn(&T) -> bool) {
        let all = samples.len();
        samples.retain(|sample| !is_impossible(sample));
        if let rejected @ 1.. = all - samples.len() {
            self.reader.reject(&IMPOSSIBLE, self.site, source, format!("{rejected} samples {what}"), rejected as u64);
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
