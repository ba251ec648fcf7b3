//! Tells whether an export would be the same as an earlier one.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

/// Raw files lie at most this far below a folder that is given here: `host/data/FILE`.
const DEPTH: usize = 2;

/// A digest of this version, a request, and the name, size and time of each raw file at or below `inputs`.
pub fn fingerprint(inputs: impl IntoIterator<Item = impl AsRef<Path>>, request: &impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    (env!("CARGO_PKG_VERSION"), request).hash(&mut hasher);
    inputs.into_iter().for_each(|input| add(input.as_ref(), DEPTH, &mut hasher));
    format!("{:016x}", hasher.finish())
}

fn add(path: &Path, depth: usize, hasher: &mut DefaultHasher) {
    let Ok(status) = fs::metadata(path) else { return };
    if !status.is_dir() {
        (path.file_name(), status.len(), status.modified().ok()).hash(hasher);
    } else if depth > 0 && !path.ends_with("sqlite") {
        let mut entries: Vec<_> =
            fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        entries.sort();
        path.file_name().hash(hasher);
        entries.iter().for_each(|entry| add(entry, depth - 1, hasher));
    }
}
