//! Cuts a file into blocks of whole records, which can be decoded apart, and finds its way back after damage.

use std::fs::File;
use std::io::{self, Read};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use zerocopy::FromBytes;

use super::{Fields, Head, Tag};
use crate::stream::{Flaw, FlawKind};

/// Small enough to stay in a core's cache between the read and the decoding.
const BLOCK_BYTES: usize = 256 << 10;
/// A longer record is taken for a damaged length.
const MAX_RECORD_BYTES: usize = 16 << 20;

/// The kind of every tagged record in release 6.0.RC3.
const OLDER_KIND: u16 = 1;

/// Whole, valid records.
pub struct Block<H> {
    bytes: Vec<u8>,
    pub count: usize,
    head: PhantomData<H>,
}

impl<H: Head> Block<H> {
    pub fn records(&self) -> impl Iterator<Item = (H, Fields<'_>)> {
        let mut rest = self.bytes.as_slice();
        std::iter::from_fn(move || {
            let (record, after) = rest.split_at_checked(length::<H>(rest)?)?;
            rest = after;
            parts(record)
        })
    }
}

/// The length that the record at the start of `bytes` claims, or the least it can have. `None` if none can be there.
#[inline]
fn length<H: Head>(bytes: &[u8]) -> Option<usize> {
    let Some(kind) = H::KIND else { return Some(size_of::<H>()) };
    let Ok((tag, _)) = Tag::ref_from_prefix(bytes) else { return Some(size_of::<Tag>() + size_of::<H>()) };
    let body = tag.length.get() as usize;
    ([kind, OLDER_KIND].contains(&tag.kind.get()) && body <= MAX_RECORD_BYTES).then_some(size_of::<Tag>() + body)
}

#[inline]
fn parts<H: Head>(record: &[u8]) -> Option<(H, Fields<'_>)> {
    let (head, fields) = H::split(record.get(H::KIND.map_or(0, |_| size_of::<Tag>())..)?)?;
    Some((head, Fields::of::<H>(fields)?))
}

/// Bytes that belong to no record.
struct Gap {
    offset: u64,
    is_zeros: bool,
    /// The length of the record that seems to begin it.
    claimed: Option<usize>,
}

/// The blocks of a file, in order. Its flaws are complete after the last.
pub struct Blocks<H> {
    path: PathBuf,
    /// `None` once all is read.
    file: Option<File>,
    /// What was read and not yet used, and where in the file it begins.
    pending: Vec<u8>,
    offset: u64,
    gap: Option<Gap>,
    pub flaws: Vec<Flaw>,
    head: PhantomData<H>,
}

impl<H: Head> Blocks<H> {
    pub fn open(path: &Path) -> Self {
        let (pending, flaws) = Default::default();
        let mut blocks =
            Self { path: path.into(), file: None, pending, offset: 0, gap: None, flaws, head: PhantomData };
        // Opening a named pipe would wait for ever.
        match if path.is_file() { File::open(path) } else { Err(io::Error::other("it is not a regular file")) } {
            Ok(file) => blocks.file = Some(file),
            Err(cause) => blocks.flaw(0, FlawKind::Unreadable(cause.to_string())),
        }
        blocks
    }

    /// How many bytes have been gone through.
    pub fn bytes(&self) -> u64 {
        self.offset
    }

    fn flaw(&mut self, offset: u64, kind: FlawKind) {
        self.flaws.push(Flaw { path: self.path.clone(), offset, kind });
    }

    fn read_more(&mut self) {
        let Some(file) = &self.file else { return };
        // Doubling keeps the work linear when one record is longer than a block.
        let wanted = BLOCK_BYTES.max(self.pending.len());
        self.pending.reserve_exact(wanted);
        match file.take(wanted as u64).read_to_end(&mut self.pending) {
            Ok(read) if read == wanted => return,
            Ok(_) => {}
            Err(cause) => self.flaw(self.offset + self.pending.len() as u64, FlawKind::Unreadable(cause.to_string())),
        }
        self.file = None;
    }

    fn close_gap(&mut self, end: u64) {
        let Some(Gap { offset, is_zeros, claimed }) = self.gap.take() else { return };
        let bytes = end - offset;
        let kind = match claimed {
            _ if is_zeros => FlawKind::Zeros(bytes),
            Some(of) if bytes < of as u64 => FlawKind::CutRecord { bytes, of: of as u64 },
            _ => FlawKind::Garbage(bytes),
        };
        self.flaw(offset, kind);
    }
}

impl<H: Head> Iterator for Blocks<H> {
    type Item = Block<H>;

    fn next(&mut self) -> Option<Block<H>> {
        self.read_more();
        if self.pending.is_empty() {
            self.close_gap(self.offset);
            return None;
        }
        let mut bytes = std::mem::take(&mut self.pending);
        let (mut at, mut kept, mut count) = (0, 0, 0);
        while at < bytes.len() {
            let (claimed, offset) = (length::<H>(&bytes[at..]), self.offset + at as u64);
            let record = claimed.and_then(|length| bytes.get(at..at + length));
            if claimed.is_some() && record.is_none() && self.file.is_some() {
                break;
            }
            let is_valid = |(head, fields): (H, Fields)| head.is_plausible() && fields.fill_record();
            match record.filter(|record| parts(record).is_some_and(is_valid)).map(<[u8]>::len) {
                Some(length) => {
                    self.close_gap(offset);
                    if kept < at {
                        bytes.copy_within(at..at + length, kept);
                    }
                    (at, kept, count) = (at + length, kept + length, count + 1);
                }
                None => {
                    self.gap.get_or_insert(Gap { offset, is_zeros: true, claimed }).is_zeros &= bytes[at] == 0;
                    at += 1;
                }
            }
        }
        self.pending = bytes[at..].to_vec();
        self.offset += at as u64;
        bytes.truncate(kept);
        Some(Block { bytes, count, head: PhantomData })
    }
}

#[cfg(test)]
mod tests {
    use zerocopy::{FromZeros, IntoBytes};

    use super::*;
    use crate::torch::{MemoryUsage, OpRange, PythonName, field};

    fn names(count: u64, text: &str) -> Vec<u8> {
        let mut bytes = Vec::new();
        (0..count).for_each(|key| PythonName { key: key.into() }.encode(&[(field::LABEL, text)], &mut bytes));
        bytes
    }

    fn read<H: Head>(bytes: &[u8]) -> (Vec<H>, Vec<(u64, FlawKind)>) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let (mut blocks, mut heads) = (Blocks::<H>::open(file.path()), Vec::new());
        blocks.by_ref().for_each(|block| heads.extend(block.records().map(|(head, _)| head)));
        (heads, blocks.flaws.into_iter().map(|flaw| (flaw.offset, flaw.kind)).collect())
    }

    #[test]
    fn records_may_span_blocks_and_be_longer_than_one() {
        for (count, text) in [(30_000, "main.py(1): f".into()), (3, "x".repeat(3 * BLOCK_BYTES))] {
            let (heads, flaws) = read::<PythonName>(&names(count, &text));
            assert!(heads.iter().map(|head| head.key.get()).eq(0..count) && flaws.is_empty());
        }
    }

    #[test]
    fn only_damaged_records_are_lost() {
        let mut bytes = names(10, "fives");
        bytes[25 + 4] = 9;
        bytes[100..150].fill(0);
        bytes.truncate(240);
        let (heads, flaws) = read::<PythonName>(&bytes);
        assert_eq!(heads.iter().map(|head| head.key.get()).collect::<Vec<_>>(), [0, 2, 3, 6, 7, 8]);
        let cut = |bytes, of| FlawKind::CutRecord { bytes, of };
        assert_eq!(flaws, [(25, cut(25, 589_849)), (100, FlawKind::Zeros(50)), (225, cut(15, 25))]);
    }

    #[test]
    fn fields_of_both_numberings_read_alike_and_others_are_a_flaw() {
        let head = OpRange { process: 7.into(), ..FromZeros::new_zeroed() };
        let fields_read = |[name, shapes]: [u16; 2]| {
            let mut bytes = Vec::new();
            head.encode(&[(name, "aten::mm"), (shapes, "2,3"), (field::STACK, "a.py")], &mut bytes);
            let (_, fields) = parts::<OpRange>(&bytes)?;
            Some([field::NAME, field::INPUT_SHAPES, field::STACK].map(|kind| fields.get(kind).unwrap().to_vec()))
        };
        let expected = Some(["aten::mm", "2,3", "a.py"].map(Vec::from));
        assert_eq!([[2, 4], [3, 5], [4, 6]].map(fields_read), [expected.clone(), expected, None]);
    }

    #[test]
    fn memory_records_of_older_releases_have_no_component() {
        let usage = MemoryUsage { action: 2, process: 7.into(), ..FromZeros::new_zeroed() };
        let older = [&[3, 0, 76, 0, 0, 0], &usage.as_bytes()[..58], &usage.as_bytes()[59..]].concat();
        assert_eq!(read::<MemoryUsage>(&older).0[0].as_bytes(), usage.as_bytes());
    }
}
