//! Folders that may be the profile of a rank, and cannot be read.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use npuprof_base::Error;

use super::names::{archive_stem, is_profile_name, name_of, rank_in};
use super::walk::{MAX_DEPTH, TORCH_OUTPUT, list};

pub const MAKE_READABLE: &str = "mount or copy it, or check that you may read it";
pub const EMPTY: (&str, &str) = ("it holds neither raw data nor exports", "copy all of it, or remove it");

pub fn why_unreadable(path: &Path, cause: &io::Error) -> String {
    if path.is_symlink() && !path.exists() {
        "it is a link that leads nowhere".into()
    } else {
        format!("it cannot be read: {cause}")
    }
}

/// Whether something that was not read is named like a profile, or like a folder beside it that holds one.
pub fn may_be_profile(path: &Path, holding: &HashSet<PathBuf>) -> bool {
    let name = archive_stem(path).unwrap_or_else(|| name_of(path));
    let letters = |name: &str| name.replace(|letter: char| letter.is_ascii_digit(), "");
    let is_sibling = |other: &PathBuf| other.parent() == path.parent() && letters(&name_of(other)) == letters(&name);
    let is_log = name.ends_with(".log");
    is_profile_name(&name)
        || rank_in(&name).is_some() && !is_log
        || name == TORCH_OUTPUT
        || holding.iter().any(is_sibling)
}

/// Those under `root` that a search for raw data passed over, in order of path. `found` is its result, also in order.
pub fn lost_beside(root: &Path, found: &[PathBuf]) -> Vec<(PathBuf, Error)> {
    let holding: HashSet<_> = found.iter().flat_map(|path| path.ancestors()).map(Path::to_path_buf).collect();
    let (mut lost, mut unreadable, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    let mut level = vec![root.to_path_buf()];
    for _ in 0..=MAX_DEPTH {
        for folder in std::mem::take(&mut level) {
            let is_known = found.binary_search(&folder).is_ok() || name_of(&folder) == TORCH_OUTPUT;
            if is_known || folder.canonicalize().is_ok_and(|real| !seen.insert(real)) {
                continue;
            }
            match list(&folder) {
                Ok(listing) if listing.is_empty() && name_of(&folder).ends_with("_ascend_pt") => {
                    lost.push((folder.clone(), Error::input(&folder, EMPTY.0, EMPTY.1)));
                }
                Ok(listing) => {
                    level.extend(listing.folders);
                    unreadable.extend(listing.dangling);
                }
                Err(cause) => unreadable.push((folder, cause)),
            }
        }
    }
    for (path, cause) in unreadable {
        if may_be_profile(&path, &holding) && name_of(&path) != TORCH_OUTPUT {
            lost.push((path.clone(), Error::input(&path, why_unreadable(&path, &cause), MAKE_READABLE)));
        }
    }
    lost.sort_by(|a, b| a.0.cmp(&b.0));
    lost
}
