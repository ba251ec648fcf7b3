//! Reads a capture's streams. All reading goes through here, so that every flaw and count reaches its health.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use npuprof_base::units::agreeing;
use npuprof_base::{LargeVec, Nanos, Progress, Strings};
use npuprof_format::layout::Capture;
use npuprof_format::stream::{Decoded, Flaw, FlawKind, Record, Stream};

use crate::{Code, Health, Names, Session, Site, flaws};

const UNKNOWN_FILE: Code = Code::note("unknown-file", "everything else was used; a newer npuprof may know this file");
const START_GUESSED: Code =
    Code::loss("start-guessed", "the rest was used; if this is a copy, copy the whole capture again, small files too");
const UNKNOWN_RECORD: Code =
    Code::note("unknown-record", "all other records were used; a newer npuprof may know these");

pub struct Reader {
    /// The capture's folder.
    pub path: PathBuf,
    pub session: Arc<Session>,
    pub strings: Strings,
    pub names: Names,
    pub health: Health,
    pub progress: Progress,
}

impl Reader {
    /// Reads the metadata and nothing else. Findings name files by their path below `root`.
    pub fn open(capture: Capture, root: &Path, progress: &Progress) -> Self {
        let (health, path) = (Health::new(root), capture.path.clone());
        let session = Arc::new(Session::read(capture, &health));
        Self { path, session, strings: Strings::default(), names: Names::default(), health, progress: progress.clone() }
    }

    /// What `each` makes of the records of a source such as `hbm`, in order.
    pub fn records<R: Record, T: Send>(
        &self,
        site: &Site,
        source: &str,
        each: impl Fn(&R) -> Option<T> + Sync,
    ) -> Vec<T> {
        let chunks = self.fold(site, source, |values: &mut Vec<T>, _, record| values.extend(each(record)));
        let mut values = Vec::with_capacity(chunks.iter().map(Vec::len).sum());
        chunks.into_iter().for_each(|chunk| values.extend(chunk));
        values
    }

    /// Folds the records of each chunk of a source into a state. The states are in order.
    pub fn fold<R: Record, S: Default + Send>(
        &self,
        site: &Site,
        source: &str,
        each: impl Fn(&mut S, &Stream, &R) + Sync,
    ) -> Vec<S> {
        let only_state = |state: &mut S, stream: &Stream, record: &R| {
            each(state, stream, record);
            None::<()>
        };
        self.decode(site, source, only_state).1
    }

    /// For sources of millions of records: the values with no copy in between, and each chunk's state.
    pub fn decode<R: Record, T: Copy + Default + Send + Sync, S: Default + Send>(
        &self,
        site: &Site,
        source: &str,
        each: impl Fn(&mut S, &Stream, &R) -> Option<T> + Sync,
    ) -> (LargeVec<T>, Vec<S>) {
        let (values, decoded) = self.decode_with_gaps(site, source, each);
        (values, decoded.chunks)
    }

    /// As [`Self::decode`], with the places among the values where bytes are lost. The flaws are reported already.
    pub fn decode_with_gaps<R: Record, T: Copy + Default + Send + Sync, S: Default + Send>(
        &self,
        site: &Site,
        source: &str,
        each: impl Fn(&mut S, &Stream, &R) -> Option<T> + Sync,
    ) -> (LargeVec<T>, Decoded<S>) {
        let mut values = LargeVec::new();
        let mut all = Decoded { chunks: Vec::new(), records: 0, flaws: Vec::new(), gaps: Vec::new() };
        for stream in site.folder.source(source).filter(|_| !self.progress.is_cancelled()) {
            let mut decoded = stream.decode(&mut values, |state, record| each(state, stream, record));
            all.records += decoded.records;
            all.gaps.append(&mut decoded.gaps);
            all.chunks.extend(self.account(site, stream, decoded));
        }
        values.shrink_to_fit();
        (values, all)
    }

    /// The bytes of a source whose records vary in length: one buffer for each unbroken run of slices.
    pub fn bytes(&self, site: &Site, source: &str) -> Vec<Vec<u8>> {
        site.folder.source(source).flat_map(|stream| self.stream_bytes(site, stream)).collect()
    }

    pub fn stream_bytes(&self, site: &Site, stream: &Stream) -> Vec<Vec<u8>> {
        self.account(site, stream, stream.read_all())
    }

    /// A source of text, whose lines count as its records.
    pub fn text(&self, site: &Site, source: &str) -> String {
        let mut text = String::new();
        for stream in site.folder.source(source) {
            let mut decoded = stream.read_all();
            for run in std::mem::take(&mut decoded.chunks) {
                let mut run =
                    String::from_utf8(run).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into_owned());
                if run.starts_with('\u{feff}') {
                    run.remove(0);
                }
                decoded.records += run.lines().count() as u64;
                if text.is_empty() {
                    text = run;
                } else {
                    text.extend([if text.ends_with('\n') { "" } else { "\n" }, &run]);
                }
            }
            self.account(site, stream, decoded);
        }
        text
    }

    fn account<S>(&self, site: &Site, stream: &Stream, decoded: Decoded<S>) -> Vec<S> {
        for flaw in &decoded.flaws {
            if let (true, FlawKind::Implausible(records)) = (crate::report_flaw(&self.health, flaw), &flaw.kind) {
                self.skip(site, &stream.source, "impossible value", *records);
            }
        }
        self.health.read(&site.folder.path, &stream.source, &stream.stem, stream.bytes(), decoded.records);
        decoded.chunks
    }

    /// Gives the number of records that the caller found in the [`Self::bytes`] of a source.
    pub fn count(&self, site: &Site, source: &str, records: u64) {
        if let Some(stream) = site.folder.source(source).next() {
            self.health.read(&site.folder.path, source, &stream.stem, stream.bytes(), records);
        }
    }

    /// Counts records of a source that were read and not used.
    pub fn skip(&self, site: &Site, source: &str, reason: &str, records: u64) {
        self.health.skip(&site.folder.path, source, reason, records);
    }

    /// Counts records that are left out because they precede the collection.
    pub fn skip_early(&self, site: &Site, source: &str, records: u64) {
        self.skip(site, source, "before the collection began", records);
        if let Some(path) = site.lost_start.as_ref().filter(|_| records > 0) {
            self.health.find(
                &START_GUESSED,
                path,
                "it is unusable, and records from before a device's start were left out",
            );
        }
    }

    /// Leaves out and counts what precedes the collection.
    pub fn drop_early<T>(&self, site: &Site, source: &str, values: &mut Vec<T>, time: impl Fn(&T) -> Nanos) {
        let all = values.len();
        values.retain(|value| time(value) >= site.start);
        self.skip_early(site, source, (all - values.len()) as u64);
    }

    /// A finding about a source as a whole.
    pub fn find(&self, code: &Code, site: &Site, source: &str, cause: impl Into<String>) {
        self.health.find(code, &site.path_of(source), cause);
    }

    /// A finding about records that are left out. They count once, however many outputs read the source.
    pub fn reject(&self, code: &Code, site: &Site, source: &str, cause: String, records: u64) {
        if self.health.add(code, &site.path_of(source), None, cause) {
            self.skip(site, source, "impossible value", records);
        }
    }

    /// Reports records that their own parser found to fit no known layout.
    pub(crate) fn reject_implausible(&self, site: &Site, source: &str, records: u64) {
        if records > 0 {
            self.reject(&flaws::UNKNOWN_LAYOUT, site, source, flaws::implausible(records), records);
        }
    }

    /// Reports bytes of a source that its own parser could make nothing of.
    pub fn garbage(&self, site: &Site, source: &str, offset: u64, bytes: u64) {
        if bytes > 0 {
            crate::report_flaw(
                &self.health,
                &Flaw { path: site.path_of(source), offset, kind: FlawKind::Garbage(bytes) },
            );
        }
    }

    /// Counts and reports the records of types that this version does not know. A type may come more than once.
    pub fn unknown_records<K: Into<u32>>(&self, site: &Site, source: &str, counts: impl IntoIterator<Item = (K, u64)>) {
        let mut totals = BTreeMap::<u32, u64>::new();
        counts.into_iter().for_each(|(kind, records)| *totals.entry(kind.into()).or_default() += records);
        for (kind, records) in totals {
            self.skip(site, source, "unknown type", records);
            let cause = format!("{} the unknown type {kind}", agreeing(records, "record has", "records have"));
            self.find(&UNKNOWN_RECORD, site, source, cause);
        }
    }

    /// Reports the data files that nothing has read. Call it once all sources have had their turn.
    pub fn report_unread(&self) {
        for site in self.session.sites() {
            for stream in site.folder.streams.iter().filter(|stream| !stream.was_read()) {
                for flaw in stream.file_flaws() {
                    crate::report_flaw(&self.health, &flaw);
                }
                if stream.bytes() > 0 {
                    let cause = format!("its {} bytes were not used", stream.bytes());
                    self.health.find(&UNKNOWN_FILE, &stream.slices[0].path, cause);
                }
            }
            for stray in &site.folder.strays {
                self.health.find(&UNKNOWN_FILE, stray, "it is no slice of a data file, and was not used");
            }
        }
    }
}
