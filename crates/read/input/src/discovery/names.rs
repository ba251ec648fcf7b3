//! What the name of a file or folder hints at. Contents tell what a file is; names tell which files belong together.

use std::fs::DirEntry;
use std::path::Path;

/// What the vendor calls its files. Of two that begin alike, the longer comes first.
const VENDOR_WORDS: [&str; 21] = [
    "kernel_details",
    "op_summary",
    "trace_view",
    "msprof_tx",
    "msprof",
    "ascend_pytorch_profiler",
    "ascend_mindspore_profiler",
    "step_trace_time",
    "step_trace",
    "task_time",
    "communication_matrix",
    "communication_statistic",
    "communication",
    "analysis",
    "operator_memory",
    "memory_record",
    "npu_mem",
    "opbasicinfo",
    "profiler_info",
    "profiler_metadata",
    "capture_health",
];

/// What `msprof op` calls its tables of blocks.
const BLOCK_TABLES: [&str; 7] =
    ["arithmeticutilization", "l2cache", "memory", "memoryl0", "memoryub", "pipeutilization", "resourceconflictratio"];

const ENDINGS: [&str; 7] = ["csv", "tsv", "txt", "json", "db", "sqlite", "gz"];
const ARCHIVE_ENDINGS: [&str; 6] = [".zip", ".tar", ".tar.gz", ".tgz", ".tar.zst", ".tzst"];

/// A name such as `rank0_op_summary_slice_2_20260624165820.csv.gz`, taken apart.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileName {
    /// `op_summary`.
    pub word: Option<&'static str>,
    /// All that is none of the other parts: `rank0`.
    pub label: String,
    pub slice: Option<u32>,
    /// When it was exported.
    pub stamp: Option<u64>,
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl FileName {
    pub fn of(path: &Path) -> Self {
        let lower = name_of(path).to_lowercase();
        let mut stem = &*lower;
        while let Some((rest, _)) = stem.rsplit_once('.').filter(|(_, ending)| ENDINGS.contains(ending)) {
            stem = rest;
        }
        let word = VENDOR_WORDS.into_iter().find(|word| stem.contains(word));
        let rest = word.map_or(stem.into(), |word| stem.replacen(word, "_", 1));
        let mut parts = rest.split(|letter: char| !letter.is_alphanumeric()).filter(|part| !part.is_empty()).peekable();
        let (mut name, mut label) = (Self { word, ..Self::default() }, Vec::new());
        while let Some(part) = parts.next() {
            let number = parts.next_if(|next| part == "slice" && next.parse::<u32>().is_ok());
            match (number, part.get(..14).and_then(|seconds| seconds.parse().ok())) {
                (Some(number), _) => name.slice = number.parse().ok(),
                (None, Some(stamp)) if word.is_some() => name.stamp = Some(stamp),
                _ => label.push(part),
            }
        }
        Self { label: label.join("_"), ..name }
    }

    /// Whether the vendor could have given it. It adds only the numbers of a rank, device, model or iteration.
    pub fn is_vendors(&self) -> bool {
        self.word.is_some() && self.label.bytes().all(|byte| byte == b'_' || byte.is_ascii_digit())
    }

    /// Whether the vendor gives it to a file with kernels.
    pub fn is_main(&self) -> bool {
        match self.word.filter(|_| self.is_vendors()) {
            Some("kernel_details" | "op_summary" | "trace_view" | "opbasicinfo") => true,
            Some("ascend_pytorch_profiler" | "ascend_mindspore_profiler") => true,
            word => word == Some("msprof") && self.stamp.is_some(),
        }
    }
}

/// Whether a file has the name of a table of blocks. Others could have such a name, so `OpBasicInfo` must lie beside it.
pub fn is_block_table(path: &Path) -> bool {
    let is_info = |entry: DirEntry| FileName::of(&entry.path()).word == Some("opbasicinfo");
    let mut neighbours = path.parent().into_iter().flat_map(Path::read_dir).flatten().flatten();
    FileName::of(path).label.split('_').next().is_some_and(|word| BLOCK_TABLES.contains(&word))
        && neighbours.any(is_info)
}

/// Whether it is one of the tables that `--summary-format=json` writes in place of a CSV file.
pub fn is_json_table(path: &Path, head: &[u8]) -> bool {
    let words = ["op_summary", "operator_memory", "memory_record"];
    FileName::of(path).word.is_some_and(|word| words.contains(&word)) && head.trim_ascii_start().starts_with(b"[")
}

/// Whether a file that was not named on the command line is worth a look.
pub fn may_be_export(path: &Path) -> bool {
    let lower = name_of(path).to_lowercase();
    lower.rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.contains(&ending)) && archive_stem(path).is_none()
}

/// The name without its ending, if that is an archive's.
pub fn archive_stem(path: &Path) -> Option<String> {
    let name = name_of(path);
    let ending = ARCHIVE_ENDINGS.into_iter().find(|ending| name.to_ascii_lowercase().ends_with(ending))?;
    Some(name[..name.len() - ending.len()].into())
}

/// What archivers and editors leave behind.
pub fn is_litter(name: &str) -> bool {
    name.starts_with('.') || name == "__MACOSX"
}

/// Whether a profiler names the folder of one process so.
pub fn is_profile_name(name: &str) -> bool {
    name.starts_with("PROF_")
        || name.starts_with("OPPROF_")
        || name.ends_with("_ascend_pt")
        || name.ends_with("_ascend_ms")
}

/// The number in `rank3`, `rank_3` or `RANK-3`.
pub fn rank_in(name: &str) -> Option<u32> {
    let lower = name.to_ascii_lowercase();
    let after = lower.rsplit_once("rank")?.1.trim_start_matches(['_', '-']);
    after.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_a_word_a_label_a_slice_and_a_stamp() {
        let name = FileName::of(Path::new("a/Rank0_op_summary_slice_2_20260624165820.CSV.gz"));
        let expected =
            FileName { word: Some("op_summary"), label: "rank0".into(), slice: Some(2), stamp: Some(20260624165820) };
        assert_eq!(name, expected);
        assert!(!name.is_vendors() && FileName::of(Path::new("ascend_pytorch_profiler_3.db")).is_vendors());
        assert_eq!(["rank_12_ascend_pt", "dp0_RANK3.json", "ranking"].map(rank_in), [Some(12), Some(3), None]);
    }
}
