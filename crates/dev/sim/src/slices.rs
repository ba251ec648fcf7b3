//! Writes one stream as numbered slices, each with its `.done` file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::Time;

/// Files are open only while this much is written, so a job can have any number of ranks.
const BUFFER_BYTES: usize = 256 << 10;

pub(crate) struct SliceWriter {
    /// The path up to `.slice_`.
    stem: PathBuf,
    slice_bytes: usize,
    /// Where records have their rolling count of four bits.
    count_shift: Option<u32>,
    count: u16,
    buffer: Vec<u8>,
    written: usize,
    /// Records that wait to be put in order of time, as ranges of `held_bytes`.
    held: Vec<(Time, Range<usize>)>,
    held_bytes: Vec<u8>,
}

impl SliceWriter {
    pub fn new(stem: PathBuf, slice_bytes: usize, count_shift: Option<u32>) -> Self {
        let (buffer, held, held_bytes) = Default::default();
        Self { stem, slice_bytes, count_shift, count: 0, buffer, written: 0, held, held_bytes }
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn hold(&mut self, time: Time, record: &[u8]) {
        let start = self.held_bytes.len();
        self.held_bytes.extend_from_slice(record);
        self.held.push((time, start..self.held_bytes.len()));
    }

    /// Appends the held records in order of time, and numbers them.
    pub fn release(&mut self) -> io::Result<()> {
        self.held.sort_by_key(|(time, _)| *time);
        for (_, range) in self.held.drain(..) {
            let record = &mut self.held_bytes[range];
            if let (Some(shift), Some(bits)) = (self.count_shift, record.first_chunk_mut()) {
                *bits = (u16::from_le_bytes(*bits) | self.count << shift).to_le_bytes();
                self.count = (self.count + 1) % 16;
            }
            self.buffer.extend_from_slice(record);
        }
        self.held_bytes.clear();
        self.append(&[])
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.release()?;
        self.flush()?;
        for (number, start) in (0..self.written).step_by(self.slice_bytes).enumerate() {
            let size = self.slice_bytes.min(self.written - start);
            let done = self.slice(number).with_added_extension("done");
            write_file(&done, format!("filesize:{size}\nstarttime:0\nendtime  :0\n").as_bytes())?;
        }
        Ok(())
    }

    fn slice(&self, number: usize) -> PathBuf {
        self.stem.with_added_extension(format!("slice_{number}"))
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut rest = self.buffer.as_slice();
        while !rest.is_empty() {
            let (path, used) = (self.slice(self.written / self.slice_bytes), self.written % self.slice_bytes);
            let (part, after) = rest.split_at(rest.len().min(self.slice_bytes - used));
            if used == 0 {
                write_file(&path, part)?;
            } else {
                let file = File::options().append(true).open(&path);
                file.and_then(|mut file| file.write_all(part)).map_err(|cause| at(&path, &cause))?;
            }
            self.written += part.len();
            rest = after;
        }
        self.buffer.clear();
        Ok(())
    }
}

/// Writes a file and the folders above it. An error names the file.
pub(crate) fn write_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| fs::write(path, bytes)).map_err(|cause| at(path, &cause))
}

fn at(path: &Path, cause: &io::Error) -> io::Error {
    io::Error::new(cause.kind(), format!("{}: cannot write: {cause}", path.display()))
}
