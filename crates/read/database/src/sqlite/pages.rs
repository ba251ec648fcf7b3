//! The pages of a file, and the tree of them that holds a table. Page numbers start at 1.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::record::varint;

const MAGIC: &[u8] = b"SQLite format 3\0";
/// The file's header comes before that of the first page.
const FILE_HEADER: usize = 100;
const UTF_8: u32 = 1;
const INTERIOR: u8 = 5;
const LEAF: u8 = 13;
/// SQLite makes no deeper tree.
const MAX_DEPTH: usize = 20;
const LONGEST_ROW: usize = 16 << 20;

pub enum Storage<'a> {
    File(File),
    Memory(&'a [u8]),
}

impl Storage<'_> {
    fn length(&self) -> io::Result<u64> {
        match self {
            Self::File(file) => Ok(file.metadata()?.len()),
            Self::Memory(bytes) => Ok(bytes.len() as u64),
        }
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        match self {
            Self::File(file) => file.read_exact_at(buffer, offset),
            Self::Memory(bytes) => io::Read::read_exact(&mut bytes.get(offset as usize..).unwrap_or_default(), buffer),
        }
    }
}

pub struct Pages<'a> {
    storage: Storage<'a>,
    pub size: usize,
    /// The size without the bytes that an extension reserves at the end.
    usable: usize,
    /// How many whole pages the file has, and how many its header says.
    pub count: u32,
    pub stated_count: u32,
}

fn u16_at(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u16::from_be_bytes(*bytes.get(offset..)?.first_chunk()?).into())
}

fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// Where each cell of a page starts. `None` if the page is of another type.
fn cells(page: &[u8], number: u32, page_type: u8) -> Option<impl Iterator<Item = usize>> {
    let header = &page[if number == 1 { FILE_HEADER } else { 0 }..];
    let pointers = header.get(if page_type == LEAF { 8 } else { 12 }..).filter(|_| header[0] == page_type)?;
    let pointers = pointers.as_chunks().0.get(..u16_at(header, 3)?)?;
    Some(pointers.iter().map(|&pointer| u16::from_be_bytes(pointer).into()))
}

impl<'a> Pages<'a> {
    /// `None` if the file is no SQLite database in UTF-8.
    pub fn open(storage: Storage<'a>) -> io::Result<Option<Self>> {
        let (length, mut header) = (storage.length()?, [0; FILE_HEADER]);
        if length < FILE_HEADER as u64 {
            return Ok(None);
        }
        storage.read(0, &mut header)?;
        let size = u16_at(&header, 16).map_or(0, |size| if size == 1 { 1 << 16 } else { size });
        if !header.starts_with(MAGIC) || !size.is_power_of_two() || size < 512 || u32_at(&header, 56) > Some(UTF_8) {
            return Ok(None);
        }
        let count = (length / size as u64).try_into().unwrap_or(u32::MAX);
        let stated_count = u32_at(&header, 28).unwrap_or(0);
        Ok(Some(Self { storage, size, usable: size - usize::from(header[20]), count, stated_count }))
    }

    /// Fills a buffer with the pages from `first` on.
    pub fn read(&self, first: u32, buffer: &mut [u8]) -> Option<()> {
        self.storage.read(u64::from(first.checked_sub(1)?) * self.size as u64, buffer).ok()
    }

    /// The leaves of a table's tree in order, and how many of its pages are missing or damaged.
    pub fn leaves(&self, root: u32) -> (Vec<u32>, u64) {
        let (mut level, mut page, mut lost) = (vec![root], vec![0; self.size], 0);
        let mut is_seen = vec![false; self.count as usize + 1];
        for _ in 0..MAX_DEPTH {
            let before = level.len();
            level.retain(|&number| is_seen.get_mut(number as usize).is_some_and(|seen| !std::mem::replace(seen, true)));
            lost += (before - level.len()) as u64;
            // All leaves are equally deep, so the first page that is whole tells the type of its level.
            let mut types = level.iter().filter_map(|&number| {
                self.read(number, &mut page)?;
                [LEAF, INTERIOR].into_iter().find(|&page_type| cells(&page, number, page_type).is_some())
            });
            if types.next() != Some(INTERIOR) {
                return (level, lost);
            }
            let mut below = Vec::new();
            for &number in &level {
                lost += u64::from(self.add_children(number, &mut page, &mut below).is_none());
            }
            level = below;
        }
        (Vec::new(), lost + level.len() as u64)
    }

    fn add_children(&self, number: u32, page: &mut [u8], children: &mut Vec<u32>) -> Option<()> {
        self.read(number, page)?;
        for cell in cells(page, number, INTERIOR)? {
            children.push(u32_at(page, cell)?);
        }
        children.push(u32_at(page, if number == 1 { FILE_HEADER + 8 } else { 8 })?);
        Some(())
    }

    /// Calls `row` with the id and the record of each row of a leaf. `None` from the first that is damaged.
    #[inline]
    pub fn rows(&self, page: &[u8], number: u32, mut row: impl FnMut(i64, &[u8]) -> Option<()>) -> Option<()> {
        let (most_in_page, mut long) = (self.usable - 35, Vec::new());
        for cell in cells(page, number, LEAF)? {
            let mut rest = page.get(cell..)?;
            let (length, id) = (usize::try_from(varint(&mut rest)?).ok()?, varint(&mut rest)?);
            let record =
                if length <= most_in_page { rest.get(..length)? } else { self.gather(rest, length, &mut long)? };
            row(id.cast_signed(), record)?;
        }
        Some(())
    }

    /// A record that goes on in a chain of overflow pages, each of which starts with the number of the next.
    #[cold]
    fn gather<'b>(&self, cell: &[u8], length: usize, record: &'b mut Vec<u8>) -> Option<&'b [u8]> {
        if length > LONGEST_ROW.min(self.count as usize * self.size) {
            return None;
        }
        let least = (self.usable - 12) * 32 / 255 - 23;
        let in_page = Some(least + (length - least) % (self.usable - 4)).filter(|&bytes| bytes <= self.usable - 35);
        let in_page = in_page.unwrap_or(least);
        record.clear();
        record.extend(cell.get(..in_page)?);
        let (mut next, mut page) = (u32_at(cell, in_page)?, vec![0; self.usable]);
        while record.len() < length {
            self.read(next, &mut page)?;
            next = u32_at(&page, 0)?;
            record.extend(&page[4..]);
        }
        record.get(..length)
    }
}
