//! Streams files into a compressed tar archive, hashing each as it passes.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Context;
use npuprof_launch::supervisor::{Event, Supervisor};
use sha2::{Digest, Sha256};

use crate::contents::{Contents, Source};
use crate::manifest::{self, FileEntry, Manifest};

const READ_SIZE: usize = 256 << 10;

#[derive(Clone, Copy)]
enum Compression {
    Gzip,
    Zstd,
}

/// Where a bundle goes. Its name selects the compression and names the archive's one top-level folder.
#[derive(Clone)]
pub struct Destination {
    pub path: PathBuf,
    folder: String,
    compression: Compression,
}

impl Destination {
    pub fn parse(text: &str) -> Result<Self, String> {
        let name = text.rsplit('/').next().unwrap_or(text);
        [(".tar.gz", Compression::Gzip), (".tgz", Compression::Gzip), (".tar.zst", Compression::Zstd)]
            .into_iter()
            .find_map(|(ending, compression)| {
                let folder = name.strip_suffix(ending).filter(|stem| !matches!(*stem, "" | "." | ".."))?;
                Some(Self { path: text.into(), folder: folder.into(), compression })
            })
            .ok_or_else(|| "give a name that ends in .tar.gz or .tar.zst".into())
    }

    pub fn directory(&self) -> &Path {
        self.path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// Writes `contents` and then the manifest, completed with their checksums, to `file`.
    pub fn write(&self, file: &File, contents: &Contents, manifest: &mut Manifest) -> anyhow::Result<()> {
        match self.compression {
            Compression::Gzip => {
                let encoder = flate2::write::GzEncoder::new(file, flate2::Compression::fast());
                self.write_tar(encoder, contents, manifest)?.finish()?
            }
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                self.write_tar(encoder, contents, manifest)?.finish()?
            }
        };
        Ok(file.sync_all()?)
    }

    fn write_tar<W: Write>(&self, output: W, contents: &Contents, manifest: &mut Manifest) -> anyhow::Result<W> {
        let mut tar = tar::Builder::new(output);
        let mut supervisor = Supervisor::new()?;
        let now = jiff::Timestamp::now().as_second();
        let mut append = |name: &str, size: u64, modified: i64, data: &mut dyn Read| {
            let mut header = tar::Header::new_gnu();
            header.set_size(size);
            header.set_mode(0o640);
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(modified.try_into().unwrap_or(0));
            let exact = ExactReader { data: data.take(size), supervisor: &mut supervisor };
            let mut data = HashingReader::new(BufReader::with_capacity(READ_SIZE, exact));
            tar.append_data(&mut header, format!("{}/{name}", self.folder), &mut data)
                .with_context(|| format!("while adding {name}"))?;
            anyhow::Ok(data.finish(name.into()))
        };
        for (name, source) in contents.iter() {
            let entry = match source {
                Source::Bytes(bytes) => append(name, bytes.len() as u64, now, &mut bytes.as_slice())?,
                Source::File(path) => match File::open(path).and_then(|file| Ok((file.metadata()?, file))) {
                    Ok((metadata, mut file)) => append(name, metadata.len(), metadata.mtime(), &mut file)?,
                    Err(error) => {
                        manifest.lacks(path.display(), error);
                        continue;
                    }
                },
            };
            manifest.files.push(entry);
        }
        let json = serde_json::to_vec_pretty(manifest)?;
        append(manifest::FILE_NAME, json.len() as u64, now, &mut json.as_slice())?;
        Ok(tar.into_inner()?)
    }
}

/// Yields exactly the size that the tar header promised, or fails. It also fails on Ctrl-C, so that the caller
/// gets to remove the unfinished archive.
struct ExactReader<'a, R> {
    data: io::Take<R>,
    supervisor: &'a mut Supervisor,
}

impl<R: Read> Read for ExactReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.supervisor.wait(Some(Instant::now()), None)? == Event::Ended {
            return Err(io::Error::other("interrupted"));
        }
        match self.data.read(buffer)? {
            0 if self.data.limit() > 0 => Err(io::Error::other("the file shrank while it was read")),
            count => Ok(count),
        }
    }
}

pub struct HashingReader<R> {
    data: R,
    hasher: Sha256,
    size: u64,
}

impl<R> HashingReader<R> {
    pub fn new(data: R) -> Self {
        Self { data, hasher: Sha256::new(), size: 0 }
    }

    pub fn finish(self, path: String) -> FileEntry {
        FileEntry { path, size: self.size, sha256: format!("{:x}", self.hasher.finalize()) }
    }
}

impl<R: Read> Read for HashingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.data.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        self.size += count as u64;
        Ok(count)
    }
}
