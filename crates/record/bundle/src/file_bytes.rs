//! A file as the input of a protobuf decoder. What it steps over is not read, and a file that shrinks is an error,
//! where a mapped one would kill the process.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use prost::bytes::Buf;

const WINDOW_BYTES: usize = 64 << 10;

pub struct FileBytes {
    file: File,
    size: usize,
    position: usize,
    /// The bytes from `window_start` on, which include the one at `position`.
    window: Vec<u8>,
    window_start: usize,
    /// A decoder cannot be told of a failed read, so it gets zeros, at which it stops.
    read: io::Result<()>,
}

impl FileBytes {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let size = file.metadata()?.len() as usize;
        let mut bytes = Self { file, size, position: 0, window: Vec::new(), window_start: 0, read: Ok(()) };
        bytes.advance(0);
        Ok(bytes)
    }

    /// Whether every read succeeded.
    pub fn finish(self) -> io::Result<()> {
        self.read
    }
}

impl Buf for FileBytes {
    fn remaining(&self) -> usize {
        self.size - self.position
    }

    fn chunk(&self) -> &[u8] {
        &self.window[self.position - self.window_start..]
    }

    fn advance(&mut self, count: usize) {
        self.position += count.min(self.remaining());
        if self.position >= self.window_start + self.window.len() {
            (self.window, self.window_start) = (vec![0; self.remaining().min(WINDOW_BYTES)], self.position);
            if self.read.is_ok() {
                self.read = self.file.read_exact_at(&mut self.window, self.position as u64);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_cross_windows_and_a_file_that_shrinks_is_an_error() {
        let (file, all) = (tempfile::NamedTempFile::new().unwrap(), Vec::from_iter((0..=250).cycle().take(300_000)));
        std::fs::write(&file, &all).unwrap();
        let mut bytes = FileBytes::open(file.path()).unwrap();
        bytes.advance(WINDOW_BYTES - 2);
        assert_eq!(bytes.copy_to_bytes(4), all[WINDOW_BYTES - 2..][..4]);
        file.as_file().set_len(200_000).unwrap();
        bytes.advance(200_000);
        assert_eq!(bytes.get_u8(), 0);
        assert_eq!(bytes.finish().unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
    }
}
