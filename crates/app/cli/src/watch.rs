//! `--watch`: takes each folder as soon as its collector has finished it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use npuprof_base::Progress;
use npuprof_export::fingerprint;
use npuprof_format::layout::find_folders;
use npuprof_input::InputKind;

use crate::{exit, terminal};

const WATCH_INTERVAL: Duration = Duration::from_millis(500);
/// Scanning thousands of folders is slow, so the pause after a scan is at least this many times as long as the scan.
const PAUSE_PER_SCAN: u32 = 20;

/// Until Ctrl-C, hands `take` the folders that have become complete or have changed since.
pub fn watch<K: InputKind>(
    root: &Path,
    progress: &Progress,
    take: impl Fn(&[PathBuf]) -> anyhow::Result<()>,
) -> anyhow::Result<u8> {
    terminal::warn(format_args!("watching {} for {}s; Ctrl-C stops", root.display(), K::NOUN));
    // Both hold the state of each folder's raw files: when it was taken, and at the last scan.
    let (mut taken, mut settling) = (HashMap::<PathBuf, String>::new(), HashMap::new());
    while !progress.is_cancelled() {
        let began = Instant::now();
        let found = find_folders(root, &|path| taken.contains_key(path) || K::is_one(path))?;
        taken.retain(|path, _| found.binary_search(path).is_ok());
        // A folder that is being copied may get its last file first, so it must hold still too. If that was only
        // a pause, it changes again and is taken again.
        let states = found.into_iter().map(|path| (fingerprint(K::raw_data(&path), &()), path));
        let changed = states.filter(|(state, path)| taken.get(path) != Some(state) && K::is_finished(path));
        let changed: HashMap<_, _> = changed.map(|(state, path)| (path, state)).collect();
        let mut still: Vec<_> = changed.iter().filter(|&(path, state)| settling.get(path) == Some(state)).collect();
        still.sort();
        let pause = WATCH_INTERVAL.max(began.elapsed() * PAUSE_PER_SCAN);
        if still.is_empty() {
            pause_unless_cancelled(pause, progress);
        } else {
            take(&Vec::from_iter(still.iter().map(|&(path, _)| path.clone())))?;
            taken.extend(still.into_iter().map(|(path, state)| (path.clone(), state.clone())));
        }
        settling = changed;
    }
    Ok(exit::DONE)
}

fn pause_unless_cancelled(pause: Duration, progress: &Progress) {
    let until = Instant::now() + pause;
    while !progress.is_cancelled() && Instant::now() < until {
        std::thread::sleep(WATCH_INTERVAL / 5);
    }
}
