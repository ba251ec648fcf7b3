//! Finding and loading, on small folders and archives.

mod known_answers;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use npuprof_base::Progress;
use npuprof_base::health::Status;
use npuprof_model::Needs;
use tempfile::TempDir;

use crate::{Captures, Input, InputKind};

const STEP_TIMES: &str = "Step,Computing,Communication(Not Overlapped),Free\n1,10,0,5\n";

/// A table of kernels, the first of which starts this many seconds into a day.
fn kernels(count: u64, second: u64) -> String {
    let row = |place| format!("0,k,{}.125,2\n", (1_764_246_877 + second) * 1_000_000 + place * 10);
    (0..count).map(row).fold("Device_id,Name,Start Time(us),Duration(us)\n".into(), |text: String, row| text + &row)
}

fn folder_with(files: &[(&str, &[u8])]) -> TempDir {
    let root = TempDir::new().unwrap();
    for (name, contents) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    root
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The names are written as they are, also those that `tar` would refuse.
fn tarred(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, contents) in files {
        let mut header = tar::Header::new_ustar();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(contents.len() as u64);
        header.set_cksum();
        tar.append(&header, *contents).unwrap();
    }
    tar.into_inner().unwrap()
}

fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, contents) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(contents).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// For each input its path below `root`, rank, job, and kernels or error.
fn describe(root: &Path, inputs: &[Input]) -> Vec<String> {
    let describe = |input: &Input| {
        let outcome = match input.load(Needs::ALL, &Progress::default()) {
            Ok(trace) => {
                let kernels: usize = trace.devices.iter().map(|device| device.kernels.len()).sum();
                let is_whole = trace.health.report().status == Status::Complete;
                format!("{kernels} kernels{}", if is_whole { "" } else { ", not whole" })
            }
            Err(error) => error.to_string().split(": ").nth(1).unwrap().lines().next().unwrap().into(),
        };
        format!("{} rank {} job {}: {outcome}", input.path.strip_prefix(root).unwrap().display(), input.rank, input.job)
    };
    inputs.iter().map(describe).collect()
}

fn found(root: &TempDir, path: &str) -> Vec<String> {
    describe(root.path(), &Input::find(&root.path().join(path)).unwrap())
}

fn refusal(root: &TempDir, path: &str) -> String {
    Input::find(&root.path().join(path)).unwrap_err().to_string()
}

#[test]
fn a_run_counts_once_however_often_it_was_exported_or_copied() {
    let (whole, part) = (kernels(5, 0), kernels(2, 0));
    let root = folder_with(&[
        ("PROF_1/mindstudio_profiler_output/op_summary_20260101000000.csv", whole.as_bytes()),
        ("PROF_1/mindstudio_profiler_output/op_summary_20260102000000.csv", part.as_bytes()),
        ("PROF_1/mindstudio_profiler_output/op_summary sorted.csv", kernels(9, 1).as_bytes()),
        ("copy.csv.gz", &gzipped(whole.as_bytes())),
        ("notes.json", b"{\"a\": 1}"),
    ]);
    assert_eq!(found(&root, ""), ["PROF_1 rank 0 job 0: 5 kernels"]);
    assert!(
        Input::warnings(&Input::find(root.path()).unwrap())[0].contains("copy.csv.gz: left out, because it repeats")
    );
    assert_eq!(found(&root, "copy.csv.gz"), ["copy.csv.gz rank 0 job 0: 5 kernels"]);
    let twice = ["PROF_1", "./PROF_1"].map(|path| root.path().join(path));
    assert_eq!(Input::find_all(&twice).unwrap().len(), 1);
}

#[test]
fn slices_are_joined_and_the_exports_of_several_runs_are_told_apart() {
    let root = folder_with(&[
        ("sliced/op_summary_slice_0_20260101000000.csv", kernels(2, 0).as_bytes()),
        ("sliced/op_summary_slice_1_20260101000001.csv", kernels(3, 1).as_bytes()),
        ("runs/op_summary_20260101000000.csv", kernels(1, 0).as_bytes()),
        ("runs/op_summary_20260102000000.csv", kernels(2, 100).as_bytes()),
        ("ranks/rank1_kernel_details.csv", kernels(4, 0).as_bytes()),
        ("ranks/rank3_step_trace_time.csv", STEP_TIMES.as_bytes()),
    ]);
    assert_eq!(found(&root, "sliced"), ["sliced rank 0 job 0: 5 kernels"]);
    let runs = [
        "runs/op_summary_20260101000000.csv rank 0 job 0: 1 kernels",
        "runs/op_summary_20260102000000.csv rank 1 job 1: 2 kernels",
    ];
    assert_eq!(found(&root, "runs"), runs);
    let ranks = [
        "ranks/rank1_kernel_details.csv rank 1 job 0: 4 kernels",
        "ranks/rank3_step_trace_time.csv rank 3 job 0: 0 kernels",
    ];
    assert_eq!(found(&root, "ranks"), ranks);
    let warnings = Input::warnings(&Input::find(&root.path().join("ranks")).unwrap());
    assert!(warnings[0].starts_with("rank 3 has only step times and communication"), "{warnings:?}");
}

#[test]
fn variants_are_separate_jobs_and_the_windows_of_a_schedule_are_not() {
    let table = kernels(1, 0);
    let profile = |folder: &str, rank| {
        let files = [
            ("ASCEND_PROFILER_OUTPUT/kernel_details.csv".to_owned(), &*table),
            (format!("profiler_info_{rank}.json"), "{}"),
        ];
        files.map(|(name, text)| (format!("{folder}_ascend_pt/{name}"), text))
    };
    let files = [
        profile("actor/a_7_100", 0),
        profile("actor/a_7_200", 0),
        profile("actor/a_8_100", 1),
        profile("rollout/a_9_300", 0),
        profile("rollout/a_10_300", 1),
    ];
    let root = folder_with(&files.iter().flatten().map(|(name, text)| (&**name, text.as_bytes())).collect::<Vec<_>>());
    let inputs = Input::find(root.path()).unwrap();
    assert_eq!(
        inputs.iter().map(|input| (input.rank, input.job)).collect::<Vec<_>>(),
        [(0, 0), (0, 0), (0, 1), (1, 0), (1, 1)]
    );
    let warning = Input::mixture(&inputs).unwrap().replace(root.path().to_str().unwrap(), "");
    assert!(warning.contains("2 separate runs") && warning.contains("\n  /actor\n  /rollout\n"), "{warning}");
    assert_eq!(Input::mixture(&Input::find(&root.path().join("actor")).unwrap()), None);
}

#[test]
fn a_rank_that_cannot_be_read_is_an_input_that_fails() {
    let root = folder_with(&[
        ("node0/rank0_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv", kernels(2, 0).as_bytes()),
        ("node0/rank1_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv", b""),
        ("node0/rank2_ascend_pt/profiler_info_2.json", b"{}"),
    ]);
    for link in ["node0/rank3_ascend_pt", "node1", "weights"] {
        std::os::unix::fs::symlink("gone", root.path().join(link)).unwrap();
    }
    let expected = [
        "node0/rank0_ascend_pt rank 0 job 0: 2 kernels",
        "node0/rank1_ascend_pt rank 1 job 0: 0 kernels, not whole",
        "node0/rank2_ascend_pt rank 2 job 0: it holds neither raw data nor exports",
        "node0/rank3_ascend_pt rank 3 job 0: it is a link that leads nowhere",
        "node1 rank 4 job 0: it is a link that leads nowhere",
    ];
    assert_eq!(found(&root, ""), expected);
    assert!(Input::warnings(&Input::find(root.path()).unwrap())[0].contains("weights: not searched"));
}

#[test]
fn an_empty_table_beside_the_kernels_is_a_loss() {
    for name in ["step_trace_20260101000000.csv", "npu_mem_20260101000000.csv", "step_trace_time.csv"] {
        let root = folder_with(&[("op_summary_20260101000000.csv", kernels(2, 0).as_bytes()), (name, b"")]);
        assert_eq!(found(&root, ""), [" rank 0 job 0: 2 kernels, not whole"], "{name}");
    }
}

#[test]
fn an_empty_table_of_msprof_op_is_a_loss() {
    let empty: [(&str, &[u8]); 2] = [("PipeUtilization.csv", b""), ("Memory_20260101000000000.csv", b"")];
    let root = folder_with(&[
        ("OpBasicInfo.csv", b"Op Name,Op Type,Task Duration(us),Block Dim,Rated Freq\nk,vector,2.5,8,1800\n"),
        empty[0],
        empty[1],
    ]);
    assert_eq!(found(&root, ""), [" rank 0 job 0: 1 kernels, not whole"]);
    let root = folder_with(&[("op_summary.csv", kernels(2, 0).as_bytes()), empty[0], empty[1]]);
    assert_eq!(found(&root, ""), [" rank 0 job 0: 2 kernels"]);
}

#[test]
fn every_kind_of_archive_gives_its_profiles_and_leaves_nothing_behind() {
    let table = kernels(3, 0);
    let files = [
        ("job/rank5_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv", table.as_bytes()),
        ("job/model.om", b"weights"),
    ];
    let tar = tarred(&files);
    let archives = [
        ("a.zip", &zipped(&files)[..]),
        ("a.tar", &tar),
        ("a.tar.gz", &gzipped(&tar)),
        ("a.tar.zst", &zstd::encode_all(&tar[..], 1).unwrap()),
        ("renamed", &gzipped(&tar)),
    ];
    let root = folder_with(&archives);
    for (name, _) in archives {
        assert_eq!(found(&root, name), [format!("{name}/job/rank5_ascend_pt rank 5 job 0: 3 kernels")]);
    }
    let nested = folder_with(&[("ranks/all.zip", &zipped(&[("rank5.tar", &tar)]))]);
    assert_eq!(
        found(&nested, "ranks/all.zip"),
        ["ranks/all.zip/rank5.tar/job/rank5_ascend_pt rank 5 job 0: 3 kernels"]
    );

    let (unpacked, _) =
        crate::archive::Unpacked::of(&root.path().join("a.tar"), Path::new("a"), &mut crate::archive::Allowance::of(0))
            .unwrap();
    let folder: PathBuf = unpacked.folder().into();
    assert!(folder.join(files[0].0).is_file() && !folder.join(files[1].0).exists());
    drop(unpacked);
    assert!(!folder.exists());
}

#[test]
fn an_archive_that_escapes_or_is_too_large_is_refused_and_a_cut_one_is_not_whole() {
    let table = kernels(100, 0);
    let mut huge = tar::Header::new_ustar();
    huge.set_path("a.csv").unwrap();
    huge.set_size(2 << 30);
    huge.set_cksum();
    let two = tarred(&[("rank0.csv", table.as_bytes()), ("rank1.csv", table.as_bytes())]);
    let root = folder_with(&[
        ("up.tar", &tarred(&[("../a.csv", table.as_bytes())])),
        ("up.zip", &zipped(&[("a/../../a.csv", table.as_bytes())])),
        ("huge.tar", huge.as_bytes()),
        ("cut.tar", &two[..two.len() / 2 - 400]),
    ]);
    assert!(["up.tar", "up.zip"].iter().all(|name| refusal(&root, name).contains("leads out of the archive")));
    assert!(refusal(&root, "huge.tar").contains("it unpacks to more than 1"));
    let cut =
        ["cut.tar/rank0.csv rank 0 job 0: 100 kernels", "cut.tar rank 1 job 0: the archive is damaged or cut short"];
    assert_eq!(found(&root, "cut.tar"), cut);
}

#[test]
fn a_file_of_another_kind_is_named_for_what_it_is() {
    let cases: [(&str, &[u8], &str); 8] = [
        (
            "operator_details.csv",
            b"Name,Input Shapes,Call Stack,Host Self Duration(us)\n",
            "give the run's trace_view.json",
        ),
        ("msprof_20260101000000.db.gz", &gzipped(b"SQLite format 3\0"), "unpack it with gunzip"),
        ("kernel_details.csv", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("kernels.xlsx", &zipped(&[("[Content_Types].xml", b"")]), "Excel workbook"),
        ("op_statistic.csv", b"OP Type,Count\n", "it begins with `OP Type,Count`"),
        ("config.json", b"{\"a\": 1}", "neither a timeline"),
        ("empty.csv", b"", "it is empty"),
        ("old/JOBABCDEF/data/hwts.data.0.slice_0", b"\0", "one part of a profile"),
    ];
    let root = folder_with(&cases.map(|(name, contents, _)| (name, contents)));
    for (name, _, cause) in cases {
        assert!(refusal(&root, name).contains(cause), "{}", refusal(&root, name));
    }
    assert!(refusal(&root, "old").contains("JOBABCDEF: it is a JOB* folder of CANN 5"));
}

#[test]
fn a_command_that_needs_raw_data_says_which_commands_read_exports() {
    let root = folder_with(&[("kernel_details.csv", kernels(1, 0).as_bytes())]);
    for path in [root.path(), &root.path().join("kernel_details.csv")] {
        assert!(Captures::find(path).unwrap_err().to_string().contains("there are only exported files; top, sql"));
    }
}
