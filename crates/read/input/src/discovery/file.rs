//! One exported file, known by its contents.

use std::path::{Path, PathBuf};

use memchr::memmem;
use npuprof_base::{Nanos, parse_decimal};
use npuprof_exported::file::head_of;
use npuprof_model::Source;
use npuprof_tables::{Table, TableKind};

use super::names::{FileName, is_block_table, is_json_table};
use super::refusal;

/// The part that a file plays in a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Database,
    Timeline,
    /// A trace of `torch.profiler`, which is a run by itself.
    Kineto,
    Table(TableKind),
    Info,
    Metadata,
    Health,
    /// It has the name of one of the above, and cannot be read as that.
    Damaged,
}

impl Role {
    /// Whether it has kernels.
    pub fn is_main(self) -> bool {
        matches!(
            self,
            Self::Database | Self::Timeline | Self::Kineto | Self::Table(TableKind::Kernels | TableKind::OpInfo)
        )
    }

    pub fn is_description(self) -> bool {
        matches!(self, Self::Info | Self::Metadata | Self::Health)
    }
}

#[derive(Clone, Debug)]
pub struct ExportedFile {
    pub path: PathBuf,
    pub name: FileName,
    pub role: Role,
    pub bytes: u64,
    /// A time near the start of its run. Copies of a file have the same.
    pub start: Option<Nanos>,
    pub rank: Option<u32>,
    pub table: Option<Table>,
    /// What is wrong with a damaged one.
    pub fault: String,
}

impl ExportedFile {
    pub fn damaged(path: &Path, fault: String) -> Self {
        let (name, bytes) = (FileName::of(path), path.metadata().map_or(0, |status| status.len()));
        Self { path: path.into(), name, role: Role::Damaged, bytes, start: None, rank: None, table: None, fault }
    }

    /// `None` if it is no file of a profile.
    pub fn recognise(path: &Path) -> Option<Self> {
        let file = Self::damaged(path, String::new());
        match file.name.word {
            Some("profiler_info") => {
                return Some(Self { role: Role::Info, rank: file.name.label.parse().ok(), ..file });
            }
            Some("profiler_metadata") => return Some(Self { role: Role::Metadata, ..file }),
            Some("capture_health") => return Some(Self { role: Role::Health, ..file }),
            _ => {}
        }
        let head = match head_of(path) {
            Ok(head) => head,
            Err(cause) => {
                return file
                    .is_expected_to_be_read(&[])
                    .then(|| Self { fault: format!("it cannot be read: {cause}"), ..file });
            }
        };
        if let Some(table) = Table::recognise(path, &head) {
            return Some(Self { role: Role::Table(table.kind), start: table.start, table: Some(table), ..file });
        }
        if let Ok(Some(stated)) = npuprof_database::sniff(path) {
            return Some(Self { role: Role::Database, start: stated.start, rank: stated.rank, ..file });
        }
        match npuprof_timeline::sniff(path) {
            Ok(Some(Source::Kineto)) => {
                Some(Self { role: Role::Kineto, rank: npuprof_timeline::stated_rank(path), ..file })
            }
            Ok(Some(_)) => Some(Self { role: Role::Timeline, start: first_time(&head), ..file }),
            _ => file.is_expected_to_be_read(&head).then(|| Self { fault: refusal::what_is(path, &head).0, ..file }),
        }
    }

    /// Whether its name promises something that would be missed.
    fn is_expected_to_be_read(&self, head: &[u8]) -> bool {
        let is_json = || head.first() == Some(&b'{') && head.trim_ascii_end().ends_with(b"}");
        match self.name.word.filter(|_| self.name.is_vendors()) {
            _ if is_json_table(&self.path, head) => false,
            Some("step_trace_time" | "operator_memory" | "memory_record") => true,
            // Some releases give these names to tables of other kinds.
            Some("step_trace" | "npu_mem") => head.is_empty(),
            // A run without collectives leaves these as objects with nothing in them.
            Some("communication" | "communication_matrix") => !is_json() && !head.starts_with(b"SQLite"),
            _ => self.name.is_main() || is_block_table(&self.path),
        }
    }
}

/// The first `ts` of a timeline that is not 0.
fn first_time(head: &[u8]) -> Option<Nanos> {
    let time = |place: usize| {
        let value =
            head[place..].split(|byte| !byte.is_ascii_digit() && *byte != b'.').find(|part| !part.is_empty())?;
        parse_decimal(value, 3).filter(|&time| time > 0)
    };
    memmem::find_iter(head, b"\"ts\"").find_map(time)
}
