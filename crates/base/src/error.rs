//! The one error of reading and writing. Each message has the file, the cause and the remedy.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: cannot read: {cause}\n  help: check that the path exists and that you may read it", .path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{}: cannot write: {cause}\n  help: {}", .path.display(), write_remedy(.cause))]
    Write { path: PathBuf, cause: io::Error },
    /// The input can be read, but it is not what the command needs.
    #[error("{}: {cause}\n  help: {remedy}", .path.display())]
    Input { path: PathBuf, cause: String, remedy: String },
    /// Nothing was written, because that would have destroyed this file, which cannot be made again.
    #[error("{}: kept, and nothing was written: {cause}\n  help: write elsewhere with -o OUT, or move it away", .path.display())]
    Kept { path: PathBuf, cause: String },
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub fn input(path: &Path, cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::Input { path: path.into(), cause: cause.into(), remedy: remedy.into() }
    }
}

fn write_remedy(cause: &io::Error) -> &'static str {
    use io::ErrorKind::*;
    match cause.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => "free some space, or write elsewhere with -o OUT",
        PermissionDenied | ReadOnlyFilesystem => "write to a folder of your own with -o OUT",
        _ => "nothing was changed; run it again, or write elsewhere with -o OUT",
    }
}
