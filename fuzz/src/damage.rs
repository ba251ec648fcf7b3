//! A seed with the edits of one input.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use crate::Seed;
use crate::input::Input;

/// A folder that gets the damaged seed, so that a failure can be repeated with the command and made into a test.
static SAVE_IN: LazyLock<Option<PathBuf>> = LazyLock::new(|| env::var_os("NPUPROF_FUZZ_SAVE").map(Into::into));

pub struct Damage<'a> {
    pub seed: &'a Seed,
    /// A number by which a target chooses among its ways to read.
    pub variant: u8,
    /// By their place among the seed's files.
    edited: BTreeMap<usize, Vec<u8>>,
}

impl<'a> Damage<'a> {
    /// `None` if the input names no seed of this target.
    pub fn of(seeds: &'a [Seed], input: &[u8]) -> Option<Self> {
        let input = Input::parse(input)?;
        let seed = seeds.get(usize::from(input.seed)).filter(|seed| !seed.editable.is_empty())?;
        let mut edited = BTreeMap::new();
        for file in input.edits.iter().map(|edit| usize::from(edit.file)).filter(|file| seed.editable.contains(file)) {
            edited.entry(file).or_insert_with(|| input.edited(file, &seed.files[file].bytes));
        }
        let damage = Self { seed, variant: input.variant, edited };
        if let Some(folder) = &*SAVE_IN {
            damage.save(folder);
        }
        Some(damage)
    }

    pub fn bytes(&self, file: usize) -> &[u8] {
        self.edited.get(&file).unwrap_or(&self.seed.files[file].bytes)
    }

    pub fn is_edited(&self, file: usize) -> bool {
        self.edited.contains_key(&file)
    }

    /// Runs `work` while the seed's folder has the damaged files.
    pub fn in_files<T>(&self, work: impl FnOnce(&Path) -> T) -> T {
        let Seed { folder, files, .. } = self.seed;
        self.edited.iter().for_each(|(&file, bytes)| fs::write(&files[file].path, bytes).unwrap());
        let outcome = work(folder);
        self.edited.keys().for_each(|&file| fs::write(&files[file].path, &files[file].bytes).unwrap());
        outcome
    }

    fn save(&self, folder: &Path) {
        for (place, file) in self.seed.files.iter().enumerate() {
            let path = folder.join(file.path.strip_prefix(&self.seed.folder).unwrap());
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, self.bytes(place)).unwrap();
            if self.is_edited(place) {
                eprintln!("damaged: {}", path.display());
            }
        }
    }
}
