//! Sorts the records that modules report into their files.

use std::collections::HashMap;

use npuprof_collect::capture::{Directory, Stream};
use npuprof_collect::markers::DICTIONARY_FILE;
use npuprof_collect::pool::{Entry, EntryKind};
use npuprof_format::host::{Additional, ApiCall, Compact, Header};
use zerocopy::{FromBytes, FromZeros};

use super::registry::{self, Dictionary};

pub const API_SIZE: usize = size_of::<ApiCall>();
pub const COMPACT_SIZE: usize = size_of::<Compact>();
pub const ADDITIONAL_SIZE: usize = size_of::<Additional>();
const BATCH_SIZE: usize = 256 << 10;
const LONGEST_TYPE_NAME: usize = 128;
const DICTIONARIES: [(Dictionary, &str); 3] = [
    (Dictionary::Strings, DICTIONARY_FILE),
    (Dictionary::Types, "unaging.additional.type_info_dic"),
    (Dictionary::Formats, "unaging.additional.data_format_dic"),
];

/// The entry's kind and, where the file depends on them, the record's level and type.
type FileKey = (EntryKind, u16, u32);

/// The header that a reported record begins with, or zeros if it is too short.
#[inline]
pub fn header_of(record: &[u8]) -> Header {
    Header::read_from_prefix(record).map_or_else(|_| Header::new_zeroed(), |(header, _)| header)
}

struct File {
    stream: Stream,
    batch: Vec<u8>,
}

impl File {
    fn flush(&mut self) {
        self.stream.write(&self.batch);
        self.batch.clear();
    }
}

pub struct ReportFiles {
    host: Directory,
    /// Each with the number of bytes written.
    dictionaries: [(Dictionary, Stream, usize); 3],
    files: Vec<File>,
    by_name: HashMap<String, usize>,
    /// For this round only, since a type may get its name later. There are few, so a search beats a hash.
    by_key: Vec<(FileKey, usize)>,
}

impl ReportFiles {
    pub fn new(host: &Directory) -> Self {
        let dictionaries = DICTIONARIES.map(|(dictionary, name)| (dictionary, host.stream(name), 0));
        Self { host: host.clone(), dictionaries, files: Vec::new(), by_name: HashMap::new(), by_key: Vec::new() }
    }

    pub fn write_names(&mut self) {
        for (dictionary, stream, written) in &mut self.dictionaries {
            let lines = registry::lines_after(*dictionary, *written);
            if stream.write(lines.as_bytes()) {
                *written += lines.len();
            }
        }
    }

    /// False if the entry is no report.
    pub fn accept(&mut self, &Entry { kind, payload, .. }: &Entry<'_>) -> bool {
        let header = header_of(payload);
        let typed = (kind, header.level.get(), header.kind.get());
        let (key, size) = match kind {
            _ if EntryKind::COMPACT.contains(&kind) => (typed, COMPACT_SIZE),
            _ if EntryKind::ADDITIONAL.contains(&kind) => (typed, ADDITIONAL_SIZE),
            _ if EntryKind::API.contains(&kind) || kind == EntryKind::VARIABLE => ((kind, 0, 0), payload.len()),
            EntryKind::AICPU => ((kind, 0, 0), payload.len().next_multiple_of(ADDITIONAL_SIZE)),
            _ => return false,
        };
        let known = self.by_key.iter().find(|(known, _)| *known == key).map(|&(_, index)| index);
        let index = known.unwrap_or_else(|| self.open(key));
        let file = &mut self.files[index];
        let end = file.batch.len() + size;
        file.batch.extend_from_slice(payload);
        file.batch.resize(end, 0);
        if end >= BATCH_SIZE {
            file.flush();
        }
        true
    }

    fn open(&mut self, key: FileKey) -> usize {
        let index = *self.by_name.entry(file_name(key)).or_insert_with_key(|name| {
            self.files.push(File { stream: self.host.stream(name), batch: Vec::new() });
            self.files.len() - 1
        });
        self.by_key.push((key, index));
        index
    }

    pub fn end_round(&mut self) {
        self.files.iter_mut().for_each(File::flush);
        self.by_key.clear();
    }
}

fn file_name((kind, level, record_type): FileKey) -> String {
    let life = if [EntryKind::API[1], EntryKind::COMPACT[1], EntryKind::ADDITIONAL[1]].contains(&kind) {
        "aging"
    } else {
        "unaging"
    };
    // A module chooses the name, which must not lead out of the folder.
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let name = registry::type_name(level, record_type).unwrap_or("invalid".into());
    let name: String = name.chars().take(LONGEST_TYPE_NAME).map(safe).collect();
    match kind {
        EntryKind::VARIABLE => "unaging.variable.capture_op_info".into(),
        EntryKind::AICPU => "aicpu.data".into(),
        _ if EntryKind::API.contains(&kind) => format!("{life}.api_event.data"),
        _ if EntryKind::COMPACT.contains(&kind) => format!("{life}.compact.{name}"),
        _ => format!("{life}.additional.{name}"),
    }
}
