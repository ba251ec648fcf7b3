//! Archives of exported files, and `analysis.db`, from the search to the trace.

#![no_main]

use std::io::{Cursor, Write};
use std::sync::LazyLock;

use npuprof_base::Progress;
use npuprof_fuzz::{Edit, with_file};
use npuprof_input::Input;
use npuprof_model::Needs;

const FILES: [(&str, &str); 3] = [
    ("rank0_ascend_pt/profiler_info_0.json", r#"{"end_info": {"collectionTimeEnd": 1764246878042628780}}"#),
    ("rank0_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv", "Name,Start Time(us),Duration(us)\nmm,17,10.5\n"),
    ("op_summary_slice_0_20260101000000.csv", "Op Name,Task Start Time(us),Task Duration(us)\nadd,90,3\n"),
];

const ANALYSIS: &str = "PRAGMA page_size = 512;
    CREATE TABLE StepTraceTime (step, computing, communication, communication_not_overlapped, free, preparing);
    INSERT INTO StepTraceTime VALUES ('1', 7.5, 2, 1, 3, 4);
    CREATE TABLE CommAnalyzerTime (hccl_op_name, group_name, start_timestamp, elapse_time, step);
    INSERT INTO CommAnalyzerTime VALUES ('hcom_send__128_0_1', '128', 1764246877076689.8, 1.5, 'step1');
    CREATE TABLE CommAnalyzerMatrix (hccl_op_name, src_rank, dst_rank, transit_size, transit_time);
    INSERT INTO CommAnalyzerMatrix VALUES ('send-total', '0', '1', 8.5, 0.4);";

/// Nothing is compressed, so that edits reach the entries.
static SEEDS: LazyLock<[Vec<u8>; 3]> = LazyLock::new(|| {
    let (mut tar, mut zip) = (tar::Builder::new(Vec::new()), zip::ZipWriter::new(Cursor::new(Vec::new())));
    for (name, text) in FILES {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        tar.append_data(&mut header, name, text.as_bytes()).unwrap();
        let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        zip.start_file(name, stored).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    let database = with_file("analysis.db", b"", |path| {
        rusqlite::Connection::open(path).unwrap().execute_batch(ANALYSIS).unwrap();
        std::fs::read(path).unwrap()
    });
    [tar.into_inner().unwrap(), zip.finish().unwrap().into_inner(), database]
});

libfuzzer_sys::fuzz_target!(|input: (u8, Vec<Edit>)| {
    let mut bytes = SEEDS[usize::from(input.0) % SEEDS.len()].clone();
    input.1.iter().for_each(|edit| edit.apply(&mut bytes));
    with_file("input", &bytes, |path| {
        let inputs = Input::find(path).unwrap_or_default();
        inputs.iter().for_each(|input| drop(input.load(Needs::ALL, &Progress::default())));
        Input::mixture(&inputs);
        assert_eq!(path.parent().unwrap().read_dir().unwrap().count(), 1, "something was written beside the input");
    });
});
