//! The `*_ascend_pt` folder of one process, whatever it is called now.

use std::fs;
use std::path::{Path, PathBuf};

use npuprof_format::layout;
use npuprof_format::torch;
pub use npuprof_format::torch::info_file;

pub const METADATA: &str = "profiler_metadata.json";

/// What a folder holds, in order of name.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub fn captures(folder: &Path) -> Vec<PathBuf> {
    entries(folder).into_iter().filter(|path| !name_of(path).starts_with('.') && layout::is_capture(path)).collect()
}

/// Whether torch_npu's profiler wrote this folder. A job that was killed early leaves only a capture in it.
pub fn is_profile(folder: &Path) -> bool {
    folder.join(torch::FOLDER).is_dir() || torch::is_profile_folder(folder) && !captures(folder).is_empty()
}

/// Where torch_npu puts profiles unless it is given a folder.
pub fn default_root() -> PathBuf {
    let work = std::env::var_os("ASCEND_WORK_PATH").filter(|path| !path.is_empty());
    work.map_or_else(|| ".".into(), |path| Path::new(&path).join("profiling_data"))
}
