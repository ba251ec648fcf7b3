//! Writes a `PROF_*` folder.

mod aging;
mod directory;
mod metadata;
mod stream;

use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

pub use directory::{Directory, Losses};
pub use metadata::Identity;
pub(crate) use metadata::start_info;
pub use stream::Stream;

use crate::clock::WallTime;
use crate::config::Config;

/// Collectors refuse an output path with any of these.
pub const FORBIDDEN_IN_PATHS: &str = "\"'\\%><|&$;`\x08\t\n\x0b\x0c\r\x7f";

/// A `PROF_*` folder.
#[derive(Debug)]
pub struct Capture {
    path: PathBuf,
}

impl Capture {
    /// Makes the folder under `output`, and `output` itself if need be. `index` counts a process's captures from 1.
    pub fn create(output: &Path, index: u32) -> io::Result<Self> {
        let random = RandomState::new().hash_one(index).to_le_bytes();
        let letters: String = random.iter().map(|byte| char::from(b'A' + byte % 18)).collect();
        let name = format!("PROF_{index:06}_{}_{:08}{letters}", WallTime::now().digits(), std::process::id());
        // Absolute, because the application may change its directory.
        let path = std::path::absolute(output)?.join(name);
        create_folder(&path)?;
        Ok(Self { path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes `host/` with its metadata.
    pub fn host(&self, config: &Config, identity: &Identity) -> io::Result<Directory> {
        Directory::create(self.path.join("host"), None, config, identity)
    }

    /// Makes `device_N/` with its metadata.
    pub(crate) fn device(&self, device: u32, config: &Config, identity: &Identity) -> io::Result<Directory> {
        Directory::create(self.path.join(format!("device_{device}")), Some(device), config, identity)
    }

    /// Removes the folder if no data was written to it, and otherwise returns it.
    pub fn discard_if_empty(self) -> Option<PathBuf> {
        let has_data =
            |part: fs::DirEntry| fs::read_dir(part.path().join("data")).is_ok_and(|mut d| d.next().is_some());
        let is_empty = fs::read_dir(&self.path).is_ok_and(|parts| !parts.flatten().any(has_data));
        (!is_empty || fs::remove_dir_all(&self.path).is_err()).then_some(self.path)
    }
}

fn create_folder(path: &Path) -> io::Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o750).create(path);
    made.map_err(|error| about(path, &error))
}

fn about(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
}

fn done_path(file: &Path) -> PathBuf {
    file.with_added_extension("done")
}

fn new_file() -> fs::OpenOptions {
    let mut options = fs::OpenOptions::new();
    std::os::unix::fs::OpenOptionsExt::mode(options.write(true), 0o640);
    options
}

/// Writes a small file so that it is either whole or absent.
fn write_whole(path: &Path, contents: &str) -> io::Result<()> {
    let partial = path.with_added_extension("partial");
    let written = (new_file().create(true).truncate(true).open(&partial))
        .and_then(|mut file| io::Write::write_all(&mut file, contents.as_bytes()))
        .and_then(|()| fs::rename(&partial, path));
    written.map_err(|error| {
        let _ = fs::remove_file(&partial);
        about(path, &error)
    })
}
