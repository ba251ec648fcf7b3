//! Outputs are written in a hidden folder and moved into place together, so none is ever seen half written.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use npuprof_base::{Error, Progress};
use rustix::fs::{CWD, RenameFlags, renameat_with};

const HIDDEN: &str = ".npuprof-partial";

/// The right to write into a folder, and the files written so far. Dropping it removes those not committed.
pub struct Staging {
    root: PathBuf,
    /// A folder that was made in order to be locked. It goes again if nothing is put into it.
    made: Option<PathBuf>,
    state: Mutex<State>,
}

struct State {
    /// In order of creation.
    files: Vec<StagedFile>,
    /// The one that was waited for, then any others that get files.
    folders: Vec<LockedFolder>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StagedFile {
    /// The path below the root that it will have.
    pub name: String,
    /// Where it is until then.
    pub path: PathBuf,
}

/// A folder in which no other export stages files.
struct LockedFolder {
    path: PathBuf,
    lock: File,
}

impl LockedFolder {
    /// Also removes what a killed export left. Fails with `WouldBlock` if another export has the folder.
    fn take(path: PathBuf) -> io::Result<Self> {
        let lock = File::open(&path)?;
        // Some network file systems have no locks. Any error but "taken" leaves the export to go on without.
        if matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            return Err(io::Error::new(io::ErrorKind::WouldBlock, "another export is writing into its folder"));
        }
        let folder = Self { path, lock };
        if folder.hidden().symlink_metadata().is_ok() {
            fs::remove_dir_all(folder.hidden())?;
        }
        Ok(folder)
    }

    fn hidden(&self) -> PathBuf {
        self.path.join(HIDDEN)
    }
}

impl Drop for LockedFolder {
    fn drop(&mut self) {
        fs::remove_dir_all(self.hidden()).ok();
        // Closing is not enough: a process that was forked meanwhile has the file open too, and would keep the lock.
        self.lock.unlock().ok();
    }
}

/// The export that has the folder may remove it as it ends, so the caller makes and takes it anew.
fn wait_for_release(folder: &Path, progress: &Progress) -> io::Result<()> {
    let Ok(lock) = File::open(folder) else { return Ok(()) };
    while matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
        progress.check()?;
        std::thread::sleep(Duration::from_millis(20));
    }
    lock.unlock().ok();
    Ok(())
}

impl Staging {
    /// Waits for any other export into a `folder` below `root` to end. That is `""` for the root itself.
    pub fn begin_in(root: &Path, folder: &str, progress: &Progress) -> Result<Self, Error> {
        let (path, is_below) = (root.join(folder), !folder.is_empty());
        let made = (is_below && !path.exists()).then(|| path.clone());
        let wait = || loop {
            fs::create_dir_all(&path)?;
            match LockedFolder::take(path.canonicalize()?) {
                Err(taken) if taken.kind() == io::ErrorKind::WouldBlock => wait_for_release(&path, progress)?,
                other => return other,
            }
        };
        let folder = wait().map_err(|cause| Error::Write { path: root.into(), cause })?;
        Ok(Self { root: root.into(), made, state: Mutex::new(State { files: Vec::new(), folders: vec![folder] }) })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A file that will be `name`, a path below the root.
    pub fn create(&self, name: &str) -> io::Result<File> {
        // A file cannot be moved to another disk, and its folder may be a link to one. So it is staged in that folder.
        let target = self.root.join(name);
        let folder = target.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(&self.root).canonicalize()?;
        let (hidden, mut state) = (folder.join(HIDDEN), self.state());
        if state.folders.iter().all(|locked| locked.path != folder) {
            state.folders.push(LockedFolder::take(folder)?);
        }
        fs::create_dir_all(&hidden)?;
        let path = hidden.join(state.files.len().to_string());
        let file = File::create_new(&path)?;
        state.files.push(StagedFile { name: name.into(), path });
        Ok(file)
    }

    /// Creates a file and fills it.
    pub fn write(&self, name: &str, fill: impl FnOnce(File) -> io::Result<()>) -> Result<(), Error> {
        self.create(name).and_then(fill).map_err(|cause| self.error(name, cause))
    }

    pub fn error(&self, name: &str, cause: io::Error) -> Error {
        Error::Write { path: self.root.join(name), cause }
    }

    /// Changes what a staged file will be called, within its folder.
    pub fn rename(&self, from: &str, to: &str) {
        self.state().files.iter_mut().filter(|file| file.name == from).for_each(|file| file.name = to.into());
    }

    /// In order of name.
    pub fn staged(&self) -> Vec<StagedFile> {
        let mut staged = self.state().files.clone();
        staged.sort();
        staged
    }

    /// Moves the files into place in the order of their creation, so the last one vouches for the others.
    ///
    /// A file that is there changes places with the new one. If a move fails, the earlier ones are undone.
    pub fn commit(&self) -> Result<(), Error> {
        let files = std::mem::take(&mut self.state().files);
        let mut moved = Vec::new();
        for StagedFile { name, path } in &files {
            let target = self.root.join(name);
            match move_into_place(path, &target) {
                Ok(how) => moved.push((how, path, target)),
                Err(cause) => {
                    moved.iter().rev().for_each(|(how, staged, target)| drop(how.undo(staged, target)));
                    return Err(self.error(name, cause));
                }
            }
        }
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.state().folders.clear();
        self.made.iter().for_each(|folder| drop(fs::remove_dir(folder)));
    }
}

enum Move {
    Added,
    Exchanged,
    /// The file system cannot exchange files, so the old one is gone.
    Replaced,
}

impl Move {
    fn undo(&self, staged: &Path, target: &Path) -> io::Result<()> {
        match self {
            Self::Added => fs::remove_file(target),
            Self::Exchanged => exchange(staged, target),
            Self::Replaced => Ok(()),
        }
    }
}

fn move_into_place(staged: &Path, target: &Path) -> io::Result<Move> {
    target.parent().map_or(Ok(()), fs::create_dir_all)?;
    if target.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    if target.symlink_metadata().is_err() {
        return fs::rename(staged, target).map(|()| Move::Added);
    }
    // Renaming over a file also makes ext4 write the new one to disk first, which takes longer than the export.
    exchange(staged, target).map(|()| Move::Exchanged).or_else(|_| fs::rename(staged, target).map(|()| Move::Replaced))
}

fn exchange(one: &Path, other: &Path) -> io::Result<()> {
    Ok(renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE)?)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_move_that_fails_undoes_those_before_it() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("old"), "before").unwrap();
        fs::create_dir(root.path().join("blocked")).unwrap();
        let staging = Staging::begin_in(root.path(), "", &Progress::default()).unwrap();
        for name in ["old", "new", "blocked"] {
            staging.write(name, |mut file| file.write_all(b"after")).unwrap();
        }
        assert!(staging.commit().unwrap_err().to_string().contains("blocked"));
        drop(staging);
        assert_eq!(fs::read_to_string(root.path().join("old")).unwrap(), "before");
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 2);
    }

    #[test]
    fn a_copy_of_the_descriptor_as_a_fork_makes_it_does_not_keep_the_lock() {
        let root = tempfile::tempdir().unwrap();
        let first = LockedFolder::take(root.path().into()).unwrap();
        let _inherited = first.lock.try_clone().unwrap();
        assert!(LockedFolder::take(root.path().into()).is_err());
        drop(first);
        assert!(LockedFolder::take(root.path().into()).is_ok());
    }
}
