//! Archives of exported files, and `analysis.db`, from the search to the trace. These readers need files.

#![no_main]

use std::fs;
use std::io::{Cursor, Write};
use std::path::PathBuf;
use std::sync::LazyLock;

use npuprof_base::Progress;
use npuprof_fuzz::{Damage, Seed, check, seeds};
use npuprof_input::Input;
use npuprof_model::Needs;

const KERNELS: (&str, &str) =
    ("op_summary_slice_0_20260101000000.csv", "Op Name,Task Start Time(us),Task Duration(us)\nadd,90,3\n");
const INFO: (&str, &str) =
    ("a_ascend_pt/profiler_info_0.json", r#"{"end_info": {"collectionTimeEnd": 1764246878042628780}}"#);

const ANALYSIS: &str = "PRAGMA page_size = 512;
    CREATE TABLE StepTraceTime (step, computing, communication, communication_not_overlapped, free, preparing);
    INSERT INTO StepTraceTime VALUES ('1', 7.5, 2, 1, 3, 4);
    CREATE TABLE CommAnalyzerTime (hccl_op_name, group_name, start_timestamp, elapse_time, step);
    INSERT INTO CommAnalyzerTime VALUES ('hcom_send__128_0_1', '128', 1764246877076689.8, 1.5, 'step1');
    CREATE TABLE CommAnalyzerMatrix (hccl_op_name, src_rank, dst_rank, transit_size, transit_time);
    INSERT INTO CommAnalyzerMatrix VALUES ('send-total', '0', '1', 8.5, 0.4);";

static PATH: LazyLock<PathBuf> = LazyLock::new(|| seeds::scratch().join("input"));

npuprof_fuzz::target!(archives().map(|bytes| Seed::of([("input", bytes)])).into(), read);

/// Nothing is compressed, so that edits reach the entries.
fn archives() -> [Vec<u8>; 4] {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    zip.start_file(KERNELS.0, stored).unwrap();
    zip.write_all(KERNELS.1.as_bytes()).unwrap();

    let (mut linked, mut link) = (seeds::tar(&[INFO]), tar::Header::new_gnu());
    link.set_entry_type(tar::EntryType::Link);
    link.set_size(0);
    linked.append_link(&mut link, "trace_view.json", INFO.0).unwrap();
    let [plain, linked] = [seeds::tar(&[KERNELS]), linked].map(|archive| archive.into_inner().unwrap());
    [plain, linked, zip.finish().unwrap().into_inner(), seeds::database(ANALYSIS)]
}

fn read(damage: &Damage) {
    fs::write(&*PATH, seeds::with_tar_checksums(damage.bytes(0))).unwrap();
    for input in Input::find(&PATH).unwrap_or_default() {
        input.load(Needs::ALL, &Progress::default()).iter().for_each(check);
    }
}
