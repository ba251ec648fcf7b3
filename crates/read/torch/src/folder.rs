//! The `*_ascend_pt` folder of one process, whatever it is called now.

use std::fs;
use std::path::{Path, PathBuf};

use npuprof_format::layout;
use npuprof_format::torch;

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

/// `profiler_info.json`, or `profiler_info_RANK.json`.
pub fn info_file(folder: &Path) -> Option<PathBuf> {
    entries(folder).into_iter().find(|path| {
        let rank = name_of(path).strip_prefix("profiler_info").and_then(|rest| rest.strip_suffix(".json"));
        rank.is_some_and(|rank| rank.bytes().all(|byte| byte == b'_' || byte.is_ascii_digit()))
    })
}

pub fn captures(folder: &Path) -> Vec<PathBuf> {
    entries(folder).into_iter().filter(|path| !name_of(path).starts_with('.') && layout::is_capture(path)).collect()
}

/// Whether torch_npu's profiler wrote this folder. A job that was killed early leaves only a capture in it.
pub fn is_profile(folder: &Path) -> bool {
    let named_like_one = || folder.canonicalize().is_ok_and(|path| name_of(&path).ends_with("_ascend_pt"));
    folder.join(torch::FOLDER).is_dir()
        || (info_file(folder).is_some() || named_like_one()) && !captures(folder).is_empty()
}

/// Where torch_npu puts profiles unless it is given a folder.
pub fn default_root() -> PathBuf {
    let work = std::env::var_os("ASCEND_WORK_PATH").filter(|path| !path.is_empty());
    work.map_or_else(|| ".".into(), |path| Path::new(&path).join("profiling_data"))
}
