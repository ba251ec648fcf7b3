//! Outputs are written in a hidden folder and moved into place together, so none is ever seen half written.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use npuprof_base::Error;
use npuprof_base::Progress;

const HIDDEN: &str = ".npuprof-partial";

/// The right to write into a folder, and the files written so far. Dropping it removes those not committed.
pub struct Staging {
    root: PathBuf,
    hidden: PathBuf,
    /// Paths below the root. Each is staged under its place in this list.
    names: Mutex<Vec<String>>,
    _lock: File,
}

impl Staging {
    /// Waits for any other export into `root` to end, and removes what a killed one left.
    pub fn begin(root: &Path, progress: &Progress) -> Result<Self, Error> {
        let hidden = root.join(HIDDEN);
        let prepare = || {
            fs::create_dir_all(root)?;
            let lock = File::open(root)?;
            // Some network file systems have no locks. Any error but "taken" leaves the export to go on without.
            while matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
                progress.check()?;
                std::thread::sleep(Duration::from_millis(20));
            }
            Ok(lock)
        };
        let lock = prepare().map_err(|cause| Error::Write { path: root.into(), cause })?;
        if hidden.symlink_metadata().is_ok() {
            fs::remove_dir_all(&hidden).map_err(|cause| Error::Write { path: hidden.clone(), cause })?;
        }
        fs::create_dir(&hidden).map_err(|cause| Error::Write { path: root.into(), cause })?;
        Ok(Self { root: root.into(), hidden, names: Mutex::default(), _lock: lock })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    fn names(&self) -> MutexGuard<'_, Vec<String>> {
        self.names.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A file that will be `name`, a path below the root.
    pub fn create(&self, name: &str) -> io::Result<File> {
        let mut names = self.names();
        let file = File::create_new(self.hidden.join(names.len().to_string()))?;
        names.push(name.into());
        Ok(file)
    }

    /// Creates a file and fills it.
    pub fn write(&self, name: &str, fill: impl FnOnce(File) -> io::Result<()>) -> Result<(), Error> {
        self.create(name).and_then(fill).map_err(|cause| self.error(name, cause))
    }

    pub fn error(&self, name: &str, cause: io::Error) -> Error {
        Error::Write { path: self.root.join(name), cause }
    }

    /// Changes what a staged file will be called.
    pub fn rename(&self, from: &str, to: &str) {
        self.names().iter_mut().filter(|name| *name == from).for_each(|name| *name = to.into());
    }

    /// The staged files and their sizes, in order of name.
    pub fn staged(&self) -> Vec<(String, u64)> {
        let size = |number: usize| fs::metadata(self.hidden.join(number.to_string())).map_or(0, |file| file.len());
        let mut staged: Vec<_> =
            self.names().iter().enumerate().map(|(number, name)| (name.clone(), size(number))).collect();
        staged.sort();
        staged
    }

    /// Moves the files into place in the order of their creation, so the last one vouches for the others.
    pub fn commit(self) -> Result<(), Error> {
        let names = std::mem::take(&mut *self.names());
        for name in &names {
            let target = self.root.join(name);
            let blocked = if target.is_dir() { Err(io::ErrorKind::IsADirectory.into()) } else { Ok(()) };
            blocked
                .and_then(|()| target.parent().map_or(Ok(()), fs::create_dir_all))
                .map_err(|cause| self.error(name, cause))?;
        }
        names.iter().enumerate().try_for_each(|(number, name)| {
            let (staged, target) = (self.hidden.join(number.to_string()), self.root.join(name));
            // Renaming over a file makes ext4 write the new one to disk first, which takes longer than the export.
            fs::remove_file(&target).ok();
            fs::rename(staged, target).map_err(|cause| self.error(name, cause))
        })
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.hidden).ok();
    }
}
