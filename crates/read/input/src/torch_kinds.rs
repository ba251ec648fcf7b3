//! PyTorch profiles as a kind of folder, alone or among bare captures.

use std::fs;
use std::path::{Path, PathBuf};

use npuprof_base::Error;
use npuprof_format::layout::find_folders;
use npuprof_format::metadata::Document;
use npuprof_format::torch;

use npuprof_torch::{folder, is_profile};

use crate::{Captures, InputKind};

/// `*_ascend_pt` folders.
pub struct Profiles;

impl InputKind for Profiles {
    const NOUN: &str = "PyTorch profile";
    const HOW_TO_FIND: &str = "give a *_ascend_pt folder, which holds FRAMEWORK/ or PROF_*/, or any folder above some";

    fn is_one(path: &Path) -> bool {
        is_profile(path)
    }

    /// torch_npu writes `profiler_info.json` when it has stopped everything else.
    fn is_finished(path: &Path) -> bool {
        folder::info_file(path).is_some_and(|file| Document::read(&file).is_ok())
    }

    fn raw_data(path: &Path) -> Vec<PathBuf> {
        let sites = folder::captures(path).into_iter().flat_map(|capture| Captures::raw_data(&capture));
        let own = [torch::FOLDER, folder::METADATA].map(|name| path.join(name));
        sites.chain(own).chain(folder::info_file(path)).collect()
    }

    fn bytes(path: &Path) -> u64 {
        let captures = folder::captures(path).into_iter().map(|capture| Captures::bytes(&capture));
        let files =
            folder::entries(&path.join(torch::FOLDER)).into_iter().flat_map(fs::metadata).map(|file| file.len());
        // The framework's records are denser than the capture's, so they take more memory for their size.
        captures.sum::<u64>() + 2 * files.sum::<u64>()
    }

    /// What a killed job left may have been renamed. Failing all else, a folder with one capture is a profile.
    fn search(root: &Path) -> Result<Vec<PathBuf>, Error> {
        let found = find_folders(root, &is_profile)?;
        if found.is_empty() { find_folders(root, &|path| folder::captures(path).len() == 1) } else { Ok(found) }
    }
}

/// PyTorch profiles, and the captures that lie in none.
pub struct ProfilesOrCaptures;

impl InputKind for ProfilesOrCaptures {
    const NOUN: &str = Captures::NOUN;
    const HOW_TO_FIND: &str = "give a PROF_* or *_ascend_pt folder, or any folder above some";

    fn is_one(path: &Path) -> bool {
        is_profile(path) || Captures::is_one(path)
    }

    fn is_finished(path: &Path) -> bool {
        if is_profile(path) { Profiles::is_finished(path) } else { Captures::is_finished(path) }
    }

    fn raw_data(path: &Path) -> Vec<PathBuf> {
        if is_profile(path) { Profiles::raw_data(path) } else { Captures::raw_data(path) }
    }

    fn bytes(path: &Path) -> u64 {
        if is_profile(path) { Profiles::bytes(path) } else { Captures::bytes(path) }
    }
}
