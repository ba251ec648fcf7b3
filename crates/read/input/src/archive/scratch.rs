//! A temporary folder that goes with its owner or, if that was killed, when the next one is made.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = "npuprof-unpacked-";

#[derive(Debug)]
pub struct Scratch {
    folder: TempDir,
    /// The system releases it however the process ends.
    _lock: File,
    owner: u32,
}

impl Scratch {
    pub fn within(parent: &Path) -> io::Result<Self> {
        remove_abandoned(parent);
        let folder = TempDir::with_prefix_in(PREFIX, parent)?;
        let lock = File::open(folder.path())?;
        // Where a file system has no locks, nobody else can take this one either.
        lock.lock_shared().ok();
        Ok(Self { folder, _lock: lock, owner: std::process::id() })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // A forked child must leave the folder to its parent.
        self.folder.disable_cleanup(std::process::id() != self.owner);
    }
}

fn remove_abandoned(parent: &Path) {
    let is_ours = |entry: &fs::DirEntry| {
        entry.file_name().to_string_lossy().starts_with(PREFIX) && entry.file_type().is_ok_and(|kind| kind.is_dir())
    };
    for path in fs::read_dir(parent).into_iter().flatten().flatten().filter(is_ours).map(|entry| entry.path()) {
        // An empty one may be so new that its owner has not locked it yet.
        let has_contents = fs::read_dir(&path).is_ok_and(|mut entries| entries.next().is_some());
        if has_contents && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok()) {
            fs::remove_dir_all(path).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folder_of_a_killed_process_goes_and_one_in_use_stays() {
        let parent = TempDir::new().unwrap();
        let (used, abandoned) = (Scratch::within(parent.path()).unwrap(), parent.path().join(format!("{PREFIX}old")));
        for folder in [used.path(), &abandoned] {
            fs::create_dir_all(folder.join("rank0")).unwrap();
        }
        drop(Scratch::within(parent.path()).unwrap());
        assert!(used.path().join("rank0").exists());
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 1);
    }
}
