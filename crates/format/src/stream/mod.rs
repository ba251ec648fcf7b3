//! A stream is the numbered slices of one data file, read as one run of bytes.
//!
//! Files are read in chunks, not mapped: memory stays flat, and a file that shrinks meanwhile is an error, not a
//! signal.

mod record;
#[cfg(feature = "files")]
mod scan;

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

pub use record::Record;

/// The most of a stream that is read in one piece. Real dictionaries and text sources have a few megabytes.
const MAX_WHOLE_BYTES: u64 = 1 << 30;

/// One `*.slice_N` file.
#[derive(Debug)]
pub struct Slice {
    pub path: PathBuf,
    pub number: u64,
    /// 0 for a file of which only the `.done` file is left.
    pub bytes: u64,
    pub modified: Option<SystemTime>,
    /// The size in its `.done` file, which the collector writes when it closes the slice.
    pub declared_bytes: Option<u64>,
    pub(crate) contents: Option<Vec<u8>>,
}

impl Slice {
    /// Makes it read from memory instead of its file, as the fuzz targets do.
    pub fn set_contents(&mut self, contents: Vec<u8>) {
        (self.bytes, self.contents) = (contents.len() as u64, Some(contents));
    }

    fn read_at(&self, part: &mut [u8], offset: u64) -> io::Result<()> {
        match &self.contents {
            Some(contents) => io::Read::read_exact(&mut &contents[offset as usize..], part),
            None => File::open(&self.path)?.read_exact_at(part, offset),
        }
    }
}

#[derive(Debug)]
pub struct Stream {
    /// The file name up to `.slice_`.
    pub stem: String,
    /// The stem without `aging.`, `compact.`, `.data`, the device id and the like.
    pub source: String,
    /// Unaging streams describe graphs and dictionaries, and the storage limit never removes them.
    pub unaging: bool,
    /// Its records state their own length.
    pub variable: bool,
    pub slices: Vec<Slice>,
    read: AtomicBool,
}

/// A place where a stream is not what its layout says.
#[derive(Debug)]
pub struct Flaw {
    pub path: PathBuf,
    pub offset: u64,
    pub kind: FlawKind,
}

#[derive(Debug, PartialEq, Eq)]
pub enum FlawKind {
    /// This many slices before the first one are gone, as after the storage limit was reached.
    MissingHead(u64),
    /// This many slices between this one and the one before are gone.
    MissingSlices(u64),
    WrongSize {
        declared: u64,
        actual: u64,
    },
    /// The last record has only `bytes` of its `of` bytes.
    CutRecord {
        bytes: u64,
        of: u64,
    },
    /// This many bytes hold no record.
    Garbage(u64),
    /// This many bytes are all zero.
    Zeros(u64),
    Unreadable(String),
    /// Records have this many bytes, more than the layout knows of.
    LongerRecords(u64),
    /// This many whole records have values that their layout does not allow. The offset is that of the first.
    Implausible(u64),
}

/// What reading a stream gave: one value per chunk in order, the number of records, and the flaws.
pub struct Decoded<A> {
    pub chunks: Vec<A>,
    pub records: u64,
    pub flaws: Vec<Flaw>,
    /// Where bytes are lost among fixed-size records: each is the number of values that were decoded before.
    pub gaps: Vec<usize>,
}

impl Stream {
    pub(crate) fn new(stem: String, on_device: bool, slices: impl Iterator<Item = Slice>) -> Self {
        let mut source = stem.as_str();
        for prefix in ["unaging.", "aging.", "compact.", "additional.", "variable."] {
            source = source.strip_prefix(prefix).unwrap_or(source);
        }
        match source.rsplit_once('.') {
            Some((name, id)) if on_device && id.parse::<u16>().is_ok() => source = name,
            _ => {}
        }
        Self {
            source: source.strip_suffix(".data").unwrap_or(source).into(),
            unaging: stem.starts_with("unaging."),
            variable: stem.contains("variable."),
            slices: slices.collect(),
            read: AtomicBool::new(false),
            stem,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.slices.iter().map(|slice| slice.bytes).sum()
    }

    /// Whether anything has read this stream.
    pub fn was_read(&self) -> bool {
        self.read.load(Ordering::Relaxed)
    }

    /// The flaws that show without reading a byte.
    pub fn file_flaws(&self) -> Vec<Flaw> {
        let (mut flaws, mut next) = (Vec::new(), 0);
        for slice in &self.slices {
            let mut flaw = |offset, kind| flaws.push(Flaw { path: slice.path.clone(), offset, kind });
            if slice.number > next {
                let gone = if next == 0 { FlawKind::MissingHead } else { FlawKind::MissingSlices };
                flaw(0, gone(slice.number - next));
            }
            if let Some(declared) = slice.declared_bytes.filter(|&declared| declared != slice.bytes) {
                flaw(declared.min(slice.bytes), FlawKind::WrongSize { declared, actual: slice.bytes });
            }
            next = slice.number.saturating_add(1);
        }
        flaws
    }

    /// Runs of slices with nothing missing between them. A record can span slices only within a run.
    fn runs(&self, flaws: &mut Vec<Flaw>) -> Vec<Run<'_>> {
        self.read.store(true, Ordering::Relaxed);
        flaws.extend(self.file_flaws());
        let joined = |a: &Slice, b: &Slice| a.number + 1 == b.number && a.declared_bytes.is_none_or(|n| n <= a.bytes);
        self.slices.chunk_by(joined).map(Run::new).collect()
    }

    /// The whole stream, for text and for records of varying length: one buffer for each unbroken run of slices.
    pub fn read_all(&self) -> Decoded<Vec<u8>> {
        let mut flaws = Vec::new();
        let mut chunks = Vec::new();
        for run in self.runs(&mut flaws) {
            let mut bytes = Vec::new();
            let too_large =
                || FlawKind::Unreadable(format!("it is larger than the limit of {} MiB", MAX_WHOLE_BYTES >> 20));
            let read = if run.bytes > MAX_WHOLE_BYTES {
                Err(run.flaw(0, too_large()))
            } else {
                run.read(0..run.bytes, &mut bytes)
            };
            match read {
                Ok(()) => chunks.push(bytes),
                Err(flaw) => flaws.push(flaw),
            }
        }
        Decoded { chunks, records: 0, flaws, gaps: Vec::new() }
    }
}

/// Consecutive slices, addressed as one range of bytes.
struct Run<'a> {
    slices: &'a [Slice],
    /// Where each slice begins.
    offsets: Vec<u64>,
    bytes: u64,
}

impl<'a> Run<'a> {
    fn new(slices: &'a [Slice]) -> Self {
        let mut bytes = 0;
        let mut place = |slice: &Slice| {
            bytes += slice.bytes;
            bytes - slice.bytes
        };
        Self { slices, offsets: slices.iter().map(&mut place).collect(), bytes }
    }

    fn slice_at(&self, offset: u64) -> usize {
        self.offsets.partition_point(|&start| start <= offset) - 1
    }

    fn flaw(&self, offset: u64, kind: FlawKind) -> Flaw {
        let index = self.slice_at(offset);
        Flaw { path: self.slices[index].path.clone(), offset: offset - self.offsets[index], kind }
    }

    fn read(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> Result<(), Flaw> {
        let failed = |at, cause: io::Error| {
            let shrank = cause.kind() == io::ErrorKind::UnexpectedEof;
            self.flaw(
                at,
                FlawKind::Unreadable(if shrank { "it shrank while it was read".into() } else { cause.to_string() }),
            )
        };
        let length = (range.end - range.start) as usize;
        buffer.try_reserve(length.saturating_sub(buffer.len())).map_err(|cause| failed(range.start, cause.into()))?;
        buffer.resize(length, 0);
        let mut at = range.start;
        while at < range.end {
            let index = self.slice_at(at);
            let (slice, start) = (&self.slices[index], self.offsets[index]);
            let end = range.end.min(start + slice.bytes);
            let part = &mut buffer[(at - range.start) as usize..(end - range.start) as usize];
            slice.read_at(part, at - start).map_err(|e| failed(at, e))?;
            at = end;
        }
        Ok(())
    }
}
