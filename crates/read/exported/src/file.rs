//! Opens exported files, which users may have gzipped or saved from an editor.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

const GZIP: &[u8] = &[0x1f, 0x8b];
/// This much of a file tells what it is.
const HEAD_BYTES: u64 = 32 << 10;

/// The bytes of a stream, unpacked if they are gzipped.
pub fn decompressed<'a>(mut stream: impl BufRead + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
    let is_gzip = stream.fill_buf()?.starts_with(GZIP);
    Ok(if is_gzip { Box::new(MultiGzDecoder::new(stream)) } else { Box::new(stream) })
}

pub fn is_gzipped(path: &Path) -> bool {
    File::open(path).and_then(read_head).is_ok_and(|head| head.starts_with(GZIP))
}

/// The bytes of a file, unpacked if they are gzipped.
pub fn open(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    decompressed(BufReader::new(File::open(path)?))
}

/// The first bytes of a file, unpacked, which tell what it is.
pub fn head_of(path: &Path) -> io::Result<Vec<u8>> {
    read_head(open(path)?)
}

/// The same for a stream. One that fails later on still gives the bytes before that.
pub fn read_head(stream: impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::with_capacity(HEAD_BYTES as usize);
    match stream.take(HEAD_BYTES).read_to_end(&mut head) {
        Err(cause) if head.is_empty() => Err(cause),
        _ => Ok(head),
    }
}

/// Text without the byte-order mark that editors put before it.
pub fn without_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}
