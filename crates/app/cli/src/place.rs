//! Puts single files in place.

use std::path::Path;
use std::{fs, io};

/// Makes a file beside its place and moves it there, so that nobody sees half of it.
pub fn put(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> anyhow::Result<()> {
    let staged = path.with_file_name(format!(".npuprof-{}", std::process::id()));
    let made = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| make(&staged));
    made.and_then(|()| fs::rename(&staged, path)).map_err(|cause| {
        fs::remove_file(&staged).ok();
        anyhow::anyhow!("{}: cannot write: {cause}\n  help: give a folder of your own", path.display())
    })
}
