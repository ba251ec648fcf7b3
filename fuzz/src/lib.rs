//! Each target edits some files of a sound capture, and takes it all the way to its outputs.

mod edit;
mod seeds;
mod traces;
mod work;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libfuzzer_sys::arbitrary::{self, Arbitrary};

pub use crate::edit::Edit;
pub use crate::traces::import;
pub use crate::work::{analyze, answers, export, query, torch};

/// Edits to the files of one seed.
#[derive(Arbitrary, Debug)]
pub struct Damage {
    seed: u8,
    edits: Vec<(u8, Edit)>,
}

/// A folder, and those of its files that the target edits.
struct Seed {
    folder: PathBuf,
    files: Vec<PathBuf>,
}

impl Damage {
    /// Edits files whose paths have one of the `words`, runs `work` with the seed and an empty folder, and undoes it.
    pub fn try_on(&self, words: &str, work: fn(&Path, &Path)) {
        static SEEDS: OnceLock<Vec<Seed>> = OnceLock::new();
        let seeds = SEEDS.get_or_init(|| seeds_with(words));
        let Seed { folder, files } = &seeds[usize::from(self.seed) % seeds.len()];
        let mut undo = Vec::new();
        for (file, edit) in &self.edits {
            let path = &files[usize::from(*file) % files.len()];
            let mut bytes = fs::read(path).unwrap();
            undo.push((path, bytes.clone()));
            edit.apply(&mut bytes);
            fs::write(path, bytes).unwrap();
        }
        work(folder, tempfile::tempdir().unwrap().path());
        undo.into_iter().rev().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    }
}

fn seeds_with(words: &str) -> Vec<Seed> {
    let seed = |folder: PathBuf| {
        let mut files = seeds::files_under(&folder);
        files.retain(|path| {
            let name = path.strip_prefix(&folder).unwrap().to_string_lossy();
            words.split(' ').any(|word| name.contains(word) && name.ends_with(".done") == (word == ".done"))
        });
        (!files.is_empty()).then_some(Seed { folder, files })
    };
    seeds::write().into_iter().filter_map(seed).collect()
}

/// Runs `work` on a temporary file that holds `bytes`.
pub fn with_file<T>(name: &str, bytes: &[u8], work: impl FnOnce(&Path) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, bytes).unwrap();
    work(&path)
}
