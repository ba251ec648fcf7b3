//! Unpacks the profiles in an archive into a temporary folder, and writes nowhere else.
//!
//! Only plain files are made, under names without `..`, so no entry can lead out of the folder.

mod scratch;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use npuprof_base::{Error, units};
use npuprof_exported::file::{decompressed, head_of, read_head};

use self::scratch::Scratch;
use crate::discovery::{archive_stem, is_litter, may_be_export};

const MAX_ENTRIES: u64 = 500_000;
const MAX_BYTES: u64 = 256 << 30;
/// An archive may unpack to this much, and to [`MAX_RATIO`] times its size on top.
const FREE_BYTES: u64 = 1 << 30;
const MAX_RATIO: u64 = 200;

const ZIP: &[u8] = b"PK\x03\x04";
pub const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";

/// What the archives under one path may still unpack to.
pub struct Allowance {
    entries: u64,
    bytes: u64,
    all_bytes: u64,
}

impl Allowance {
    pub fn of(packed_bytes: u64) -> Self {
        let bytes = packed_bytes.saturating_mul(MAX_RATIO).saturating_add(FREE_BYTES).min(MAX_BYTES);
        Self { entries: MAX_ENTRIES, bytes, all_bytes: bytes }
    }

    fn take(&mut self, entries: u64, bytes: u64) -> Result<(), Stop> {
        let too_many = || Stop::Refused(format!("it has more than {} entries", units::count(MAX_ENTRIES)));
        let too_large = || Stop::Refused(format!("it unpacks to more than {}", units::bytes(self.all_bytes as i64)));
        self.entries = self.entries.checked_sub(entries).ok_or_else(too_many)?;
        self.bytes = self.bytes.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }
}

enum Stop {
    Refused(String),
    Damaged(io::Error),
    CannotWrite(io::Error),
}

/// The folder goes when this is dropped.
#[derive(Debug)]
pub struct Unpacked {
    folder: Scratch,
    /// The archive as the user would name it.
    shown: PathBuf,
}

impl Unpacked {
    /// By its contents. A workbook is a zip file too.
    pub fn is_archive(path: &Path) -> bool {
        let head = head_of(path).unwrap_or_default();
        let is_document = || {
            memchr::memmem::find(&head, b"[Content_Types].xml").is_some()
                || path.extension().is_some_and(|ending| ending == "xlsx")
        };
        let is_tar = |head: &[u8]| head.get(257..262) == Some(b"ustar");
        // A stream that cannot be decoded is taken for a damaged archive.
        let holds_tar =
            || File::open(path).and_then(zstd::Decoder::new).and_then(read_head).ok().is_none_or(|head| is_tar(&head));
        head.starts_with(ZIP) && !is_document() || head.starts_with(ZSTD) && holds_tar() || is_tar(&head)
    }

    /// Also returns why it could not be read to its end.
    pub fn of(path: &Path, shown: &Path, allowance: &mut Allowance) -> Result<(Self, Option<io::Error>), Error> {
        let cannot_write = |cause| {
            let cause = format!("it cannot be unpacked into {}: {cause}", std::env::temp_dir().display());
            Error::input(shown, cause, "set TMPDIR to a folder with more room, or unpack it yourself")
        };
        let file = File::open(path).map_err(|cause| Error::Read { path: shown.into(), cause })?;
        let folder = Scratch::within(&std::env::temp_dir()).map_err(cannot_write)?;
        let unpacked = Self { folder, shown: shown.into() };
        match unpacked.unpack(BufReader::new(file), allowance) {
            Ok(()) => Ok((unpacked, None)),
            Err(Stop::Damaged(cause)) => Ok((unpacked, Some(cause))),
            Err(Stop::CannotWrite(cause)) => Err(cannot_write(cause)),
            Err(Stop::Refused(cause)) => {
                Err(Error::input(shown, cause, "if you trust it, unpack it yourself and give the folder"))
            }
        }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The archive that the user gave.
    pub fn archive(&self) -> &Path {
        self.shown.ancestors().find(|path| path.is_file()).unwrap_or(&self.shown)
    }

    /// Names the archive in an error, in place of the temporary folder.
    pub fn shown_in(&self, mut error: Error) -> Error {
        if let Error::Input { path, .. } | Error::Read { path, .. } = &mut error
            && let Ok(below) = path.strip_prefix(self.folder())
        {
            *path = self.shown.join(below).components().collect();
        }
        error
    }

    fn unpack(&self, mut file: impl BufRead + Seek + Send, allowance: &mut Allowance) -> Result<(), Stop> {
        let head = file.fill_buf().map_err(Stop::Damaged)?;
        if head.starts_with(ZIP) {
            return self.unpack_zip(file, allowance);
        }
        let stream: Box<dyn Read> = match head.starts_with(ZSTD) {
            true => Box::new(zstd::Decoder::with_buffer(file).map_err(Stop::Damaged)?),
            false => decompressed(file).map_err(Stop::Damaged)?,
        };
        // The limit also covers the headers, whose long names are read whole.
        let mut tar = tar::Archive::new(stream.take(allowance.bytes + allowance.entries * 1024));
        for entry in tar.entries().map_err(Stop::Damaged)? {
            let mut entry = entry.map_err(Stop::Damaged)?;
            let (kind, size) = (entry.header().entry_type(), entry.size());
            allowance.take(1, size)?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let link = entry.link_name_bytes().map(|target| String::from_utf8_lossy(&target).into_owned());
            match link {
                _ if kind.is_dir() => self.add_folder(&name)?,
                Some(target) if kind.is_hard_link() => self.add_twin(&name, &target, allowance)?,
                // What a link led to is not in the archive. An empty folder in its place gets a missing rank reported.
                Some(_) if kind.is_symlink() => self.add_folder(&name)?,
                _ if kind.is_file() || kind.is_gnu_sparse() => self.add_file(&name, size, &mut entry)?,
                _ => {}
            }
        }
        // The compressor's checksum comes after the last entry.
        io::copy(&mut tar.into_inner(), &mut io::sink()).map(drop).map_err(Stop::Damaged)
    }

    fn unpack_zip(&self, file: impl Read + Seek, allowance: &mut Allowance) -> Result<(), Stop> {
        let stop = |error| match error {
            zip::result::ZipError::UnsupportedArchive(_) => {
                Stop::Refused(format!("it is encrypted or packed in an unusual way: {error}"))
            }
            error => Stop::Damaged(error.into()),
        };
        let mut zip = zip::ZipArchive::new(file).map_err(stop)?;
        allowance.take(zip.len() as u64, 0)?;
        for place in 0..zip.len() {
            allowance.take(0, zip.by_index_raw(place).map_err(stop)?.size())?;
        }
        for place in 0..zip.len() {
            let mut entry = zip.by_index(place).map_err(stop)?;
            let name = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
            match entry.is_dir() || entry.is_symlink() {
                true => self.add_folder(&name)?,
                false => self.add_file(&name, entry.size(), &mut entry)?,
            }
        }
        Ok(())
    }

    /// Where an entry goes. `None` for what archivers leave behind.
    fn place_of(&self, name: &str) -> Result<Option<PathBuf>, Stop> {
        let parts = || name.split('/').filter(|part| !matches!(*part, "" | "."));
        if parts().any(|part| part == "..") || name.contains('\0') {
            return Err(Stop::Refused(format!("its entry {name:?} leads out of the archive")));
        }
        Ok((!parts().any(is_litter)).then(|| parts().fold(self.folder().to_path_buf(), |path, part| path.join(part))))
    }

    fn add_folder(&self, name: &str) -> Result<(), Stop> {
        self.place_of(name)?.map_or(Ok(()), |path| fs::create_dir_all(path).map_err(writing))
    }

    /// tar stores the second name of a file as a link to the first.
    fn add_twin(&self, name: &str, target: &str, allowance: &mut Allowance) -> Result<(), Stop> {
        let Some(mut first) = self.place_of(target)?.filter(|_| name != target).and_then(|path| File::open(path).ok())
        else {
            return Ok(());
        };
        let size = first.metadata().map_err(Stop::Damaged)?.len();
        allowance.take(0, size)?;
        self.add_file(name, size, &mut first)
    }

    /// Leaves out what cannot be part of a profile, such as the models in a bundle.
    fn add_file(&self, name: &str, size: u64, contents: &mut impl Read) -> Result<(), Stop> {
        let is_raw = name.split('/').any(|part| matches!(part, "host" | "FRAMEWORK") || part.starts_with("device_"));
        let is_wanted = |path: &PathBuf| is_raw || may_be_export(path) || archive_stem(path).is_some();
        let Some(path) = self.place_of(name)?.filter(is_wanted) else { return Ok(()) };
        let create = || fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| File::create(&path));
        let mut file = create().map_err(writing)?;
        // One byte more than it states makes a zip entry reach its end, where its checksum is tested.
        let (mut contents, mut written) = (BufReader::with_capacity(1 << 16, contents.take(size + 1)), 0);
        loop {
            let piece = contents.fill_buf().map_err(Stop::Damaged)?;
            if piece.is_empty() {
                let wrong_size = || io::Error::other(format!("{name} does not have the {size} bytes that it states"));
                return if written == size { Ok(()) } else { Err(Stop::Damaged(wrong_size())) };
            }
            file.write_all(piece).map_err(Stop::CannotWrite)?;
            let length = piece.len();
            written += length as u64;
            contents.consume(length);
        }
    }
}

/// A name that is taken twice or is too long is the archive's fault.
fn writing(cause: io::Error) -> Stop {
    use io::ErrorKind::*;
    match cause.kind() {
        AlreadyExists | IsADirectory | NotADirectory | InvalidFilename => Stop::Damaged(cause),
        _ => Stop::CannotWrite(cause),
    }
}
