//! A file that holds a table, known by its contents.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use memchr::memmem;
use npuprof_base::{Health, Nanos};
use npuprof_exported::file::{self, decompressed, read_head, without_mark};

use crate::sheet::{Header, Sheet};
use crate::{analysis_db, communication, devices, kernels};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TableKind {
    /// `kernel_details.csv` or `op_summary*.csv`.
    Kernels,
    /// `step_trace_time.csv`.
    StepTimes,
    /// `step_trace*.csv`, which has the iterations of graphs.
    Iterations,
    /// `communication.json`.
    Collectives,
    /// `communication_matrix.json`.
    Links,
    /// `analysis.db`, which holds step times, collectives and links.
    AnalysisDatabase,
    /// `operator_memory*.csv`.
    Allocations,
    /// `memory_record*.csv` or `npu_mem*.csv`.
    MemoryUse,
    /// `OpBasicInfo*.csv` of `msprof op`.
    OpInfo,
    /// Any other table of `msprof op`, with a row for each core of each block.
    OpBlocks,
}

impl TableKind {
    pub fn is_of_memory(self) -> bool {
        matches!(self, Self::Allocations | Self::MemoryUse)
    }

    /// Whether `msprof op` writes it.
    pub fn is_of_opprof(self) -> bool {
        matches!(self, Self::OpInfo | Self::OpBlocks)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    pub path: PathBuf,
    pub kind: TableKind,
    /// When its first kernel or collective started.
    pub start: Option<Nanos>,
    /// The device of its first row, or else the `device_N` folder that it lies in.
    pub device: Option<u16>,
    /// Stands in for the file.
    contents: Option<Vec<u8>>,
}

impl Table {
    /// `None` if the file, which begins with `head`, is none of these tables.
    pub fn recognise(path: &Path, head: &[u8]) -> Option<Self> {
        let in_folder = path.ancestors().skip(1).take(2).find_map(devices::of_folder);
        let table = |kind, start, device: Option<u16>| Self {
            path: path.into(),
            kind,
            start,
            device: device.or(in_folder),
            contents: None,
        };
        if head.starts_with(b"SQLite format 3\0") {
            return analysis_db::is_one(path).then(|| table(TableKind::AnalysisDatabase, None, None));
        }
        if without_mark(head).trim_ascii_start().starts_with(b"{") {
            let has = |key: &str| memmem::find(head, key.as_bytes()).is_some();
            return match (has("\"Communication Time Info\""), has("\"Transport Type\"")) {
                _ if has("\"traceEvents\"") => None,
                (true, _) => Some(table(TableKind::Collectives, communication::first_start(head), None)),
                (_, true) => Some(table(TableKind::Links, None, None)),
                _ => None,
            };
        }
        let header = Header::find(head)?;
        let (start, device) = header
            .with_first_row(head, |row| {
                let start = row.nanos(kernels::start_column(&header)).ok().flatten();
                (start, row.device(devices::column(&header)).ok().flatten())
            })
            .unwrap_or_default();
        Some(table(header.kind, start, device))
    }

    /// A table that is read from memory.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Option<Self> {
        let head = decompressed(bytes).and_then(read_head).ok()?;
        Some(Self { contents: Some(bytes.into()), ..Self::recognise(Path::new(name), &head)? })
    }

    pub(crate) fn open(&self) -> io::Result<Box<dyn Read + Send + '_>> {
        match &self.contents {
            Some(bytes) => decompressed(&bytes[..]),
            None => file::open(&self.path),
        }
    }

    /// `None`, with a finding, if it can no longer be read.
    pub(crate) fn sheet<'a>(&'a self, health: &'a Health) -> Option<Sheet<'a>> {
        let open = || {
            let mut stream = self.open()?;
            let head = read_head(&mut stream)?;
            let header = Header::find(&head).ok_or_else(|| io::Error::other("it changed while it was read"))?;
            Ok(Sheet::new(self, health, header, head, stream))
        };
        open().inspect_err(|cause: &io::Error| self.unreadable(health, cause)).ok()
    }

    pub(crate) fn unreadable(&self, health: &Health, cause: impl std::fmt::Display) {
        health.find(&crate::UNREADABLE, &self.path, format!("it cannot be read to its end: {cause}"));
    }

    pub(crate) fn count(&self, health: &Health, bytes: u64, records: u64, skipped: u64) {
        let folder = self.path.parent().unwrap_or(Path::new(""));
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        health.read(folder, &name, "", bytes, records);
        health.skip(folder, &name, "not understood", skipped);
    }
}
