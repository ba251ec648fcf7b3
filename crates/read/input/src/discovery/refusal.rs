//! Says what a file or folder is, when it is nothing that can be read, and what would work.

use std::path::Path;

use npuprof_base::Error;
use npuprof_exported::file::{head_of, is_gzipped, without_mark};

use super::names::{is_json_table, name_of};
use crate::archive::ZSTD;

const WHAT_WORKS: &str = "give kernel_details.csv, op_summary*.csv, trace_view.json, msprof_*.json, a profile's \
    database, a trace of torch.profiler, or a folder or archive with such files or with raw data";
pub const FOLDERS_THAT_WORK: &str = "give a PROF_* or *_ascend_pt folder, exported files such as kernel_details.csv \
    or trace_view.json, or any folder or archive above some";
const SQLITE: &[u8] = b"SQLite format 3";
const UNPACK: &str = "unpack it, or pack it as .zip, .tar, .tar.gz or .tar.zst";
const SAVE_AS_CSV: &str = "save the table as CSV in UTF-8, or give the file as it was exported";

/// The first bytes of a kind of file, what it is, and what to do.
const SIGNATURES: [(&[u8], &str, &str); 12] = [
    (b"PK\x03\x04", "it is an Excel workbook or another zipped document", SAVE_AS_CSV),
    (b"\xd0\xcf\x11\xe0", "it is an Excel workbook", SAVE_AS_CSV),
    (b"\xff\xfe", "it is text in UTF-16", "save it as UTF-8, or give the file as it was exported"),
    (b"\xfe\xff", "it is text in UTF-16", "save it as UTF-8, or give the file as it was exported"),
    (b"7z\xbc\xaf", "it is a 7z archive", UNPACK),
    (b"Rar!", "it is a RAR archive", UNPACK),
    (b"\xfd7zXZ", "it is compressed with xz", UNPACK),
    (b"BZh", "it is compressed with bzip2", UNPACK),
    (ZSTD, "it is compressed with zstd, and is no tar archive", "unpack it with unzstd, or pack it with gzip"),
    (b"PAR1", "it is a Parquet file", "query it with DuckDB or pandas, or give the profile that it was made from"),
    (b"NVIDIA Tegra Profiler", "it is a report of Nsight Systems", "for a GPU, give a trace of torch.profiler"),
    (b"version https://git-lfs", "it is a Git LFS pointer, not the file itself", "fetch the file with `git lfs pull`"),
];

/// The cause and the remedy for a file that begins with `head` once it is unpacked.
pub fn what_is(path: &Path, head: &[u8]) -> (String, &'static str) {
    if let Some((_, cause, remedy)) = SIGNATURES.into_iter().find(|(signature, ..)| head.starts_with(signature)) {
        return (cause.into(), remedy);
    }
    if head.starts_with(SQLITE) && is_gzipped(path) {
        return ("it is a gzipped database, and a database is only read unpacked".into(), "unpack it with gunzip");
    }
    let text = String::from_utf8_lossy(without_mark(head));
    let first_line = text.trim().lines().next().unwrap_or_default();
    if first_line.to_ascii_lowercase().contains("host self duration") {
        let cause =
            "it is an operator_details.csv, which says neither when an operator ran nor which kernels it launched";
        return (cause.into(), "give the run's trace_view.json, database or raw data, which have its operators");
    }
    if is_json_table(path, head) {
        return ("it is a table in JSON, which is not read".into(), "give the run's database, timeline or CSV tables");
    }
    if first_line.starts_with('{') && text.contains("\"schema_version\"") {
        let remedy = "give the profile that it was made from; only `npuprof diff` reads a saved `top --json`";
        return ("it is a saved answer of npuprof".into(), remedy);
    }
    let cause = match first_line.chars().next() {
        None => "it is empty".into(),
        _ if head.starts_with(SQLITE) => {
            "it is an SQLite database without the tables of a profile, or a damaged one".into()
        }
        _ if text.contains('\0') => "it is a binary file of another kind".into(),
        Some('{' | '[') => "it is JSON, but neither a timeline nor a communication.json".into(),
        Some('<') => "it is a web page or XML".into(),
        _ if first_line.contains([',', ';', '\t']) => {
            let columns: String = first_line.chars().filter(|letter| !letter.is_control()).take(80).collect();
            format!(
                "it is no table of kernels, which has the columns Name, Start Time(us) and Duration(us); it begins with `{columns}`"
            )
        }
        _ => "it is text of another kind".into(),
    };
    (cause, WHAT_WORKS)
}

pub fn of_file(path: &Path) -> Error {
    let name = name_of(path);
    if name.starts_with("profiler_") || name.starts_with("capture_health") || name.contains(".slice_") {
        return Error::input(
            path,
            "it is one part of a profile, and says nothing by itself",
            "give the profile's folder",
        );
    }
    match head_of(path) {
        Ok(head) => {
            let (cause, remedy) = what_is(path, &head);
            Error::input(path, cause, remedy)
        }
        Err(cause) => Error::Read { path: path.into(), cause },
    }
}

/// The error for a folder with raw data in a place or a layout that cannot be read.
pub fn of_raw_folder(path: &Path) -> Option<Error> {
    let name = name_of(path);
    if name.starts_with("JOB") && (path.join("data").is_dir() || path.join("sample.json").is_file()) {
        let remedy =
            "export it with the msprof of the CANN that took it, and give the op_summary*.csv that this writes";
        return Some(Error::input(
            path,
            "it is a JOB* folder of CANN 5 or older, whose raw data npuprof does not read",
            remedy,
        ));
    }
    let is_site = (name == "host" || name.starts_with("device_")) && path.join("data").is_dir();
    (is_site || name == "FRAMEWORK")
        .then(|| Error::input(path, "it is one part of a capture", "give the folder above it"))
}
