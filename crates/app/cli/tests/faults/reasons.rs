//! What is left out is named, and the reason is true.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use npuprof_sim::Job;
use tempfile::TempDir;

use crate::inputs::{Input, put};
use crate::support::{Exported, files_under, npuprof};

const HEADER: &str = "Name,Type,Accelerator Core,Start Time(us),Duration(us)\n";
const ROW: &str = "add,Add,AI_VECTOR_CORE,1764246877000000.125,10.5\n";

/// The capture of each rank of a short PyTorch job.
fn captures(root: &Path, ranks: u32) -> Vec<PathBuf> {
    let job = Job { kernels: 34, layers: 1, ranks, ..Job::default() };
    npuprof_sim::torch::write(&job, root).unwrap().into_iter().map(|rank| rank.path).collect()
}

#[test]
fn the_commands_for_raw_data_name_a_rank_that_is_lost() {
    let root = TempDir::new().unwrap();
    let lost = captures(root.path(), 2)[1].parent().unwrap().to_owned();
    fs::remove_dir_all(&lost).unwrap();
    symlink("nowhere", root.path().join("rank0.log")).unwrap();
    npuprof("query DIR", root.path()).exits(0);

    symlink("nowhere", &lost).unwrap();
    for line in ["torch DIR --type db", "export DIR --format csv", "analyze -dir DIR", "query DIR", "import -dir DIR"] {
        let stderr = npuprof(line, root.path()).exits(3).stderr;
        assert!(stderr.contains(lost.to_str().unwrap()), "{line}: {stderr}");
    }
    fs::remove_file(&lost).unwrap();
    fs::create_dir(&lost).unwrap();
    let ran = npuprof("torch DIR --type db", root.path()).exits(3);
    assert!(ran.stderr.contains("neither raw data nor exports") && ran.stdout.contains("1 failed"), "{}", ran.stdout);
    assert_eq!(files_under(&lost), [] as [PathBuf; 0]);
}

#[test]
fn a_failed_export_does_not_discredit_an_earlier_one() {
    let root = TempDir::new().unwrap();
    let capture = &captures(root.path(), 1)[0];
    npuprof("torch DIR", root.path()).exits(0);
    let device = files_under(capture).into_iter().find(|file| file.ends_with("stars_soc.data.0.slice_0")).unwrap();
    for (data, code) in [(device.parent().unwrap(), 3), (&capture.join("host/data"), 1)] {
        fs::remove_dir_all(data).unwrap();
        npuprof("export DIR --format csv", capture).exits(code);
        let stderr = npuprof("top DIR", root.path()).exits(0).stderr;
        assert!(stderr.contains("source-not-whole") && !stderr.contains("loss-before-export"), "{stderr}");
    }
    npuprof("export DIR -o DIR/out", capture).exits(1);
    let reasons = Exported(capture.join("out")).health()["absent"].to_string();
    assert!(reasons.contains("step_trace") && !reasons.contains("logged no iteration"), "{reasons}");
}

#[test]
fn a_file_that_is_not_read_is_called_what_it_is() {
    let (folder, table) = (TempDir::new().unwrap(), format!("{HEADER}{ROW}"));
    let utf_16 = format!("\u{feff}{table}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(&str, Vec<u8>, &str); 6] = [
        ("wide.csv", utf_16, "it is text in UTF-16"),
        ("table.csv.zst", zstd::encode_all(table.as_bytes(), 1).unwrap(), "it is compressed with zstd"),
        ("header.csv", HEADER.into(), "it has no usable record"),
        (
            "Memory.csv",
            "block_id,sub_block_id,aiv_time(us)\n0,vector0,1.5\n".into(),
            "it has only the counters of blocks",
        ),
        ("op_summary_20260101000000.json", r#"[{"Op Name": "add"}]"#.into(), "it is a table in JSON"),
        ("baseline.json", r#"{"schema_version": 1, "ranks": 1}"#.into(), "it is a saved answer"),
    ];
    for (name, bytes, cause) in cases {
        put(&folder.path().join(name), bytes);
        let stderr = npuprof("top DIR", &folder.path().join(name)).exits(1).stderr;
        assert!(stderr.contains(&format!("{name}: {cause}")), "{stderr}");
    }
}

#[test]
fn tables_in_json_are_no_loss_and_missing_shapes_have_their_true_cause() {
    let input = Input::plain(3);
    npuprof("export DIR --summary-format json", &input.path).exits(0);
    let text = npuprof("top DIR", &input.path.join("mindstudio_profiler_output")).exits(0).stdout;
    assert!(text.contains("they need the table of kernels of a run with --task-time=l1"), "{text}");

    let table = input.folder.path().join("kernel_details.csv");
    put(&table, format!("{HEADER}{ROW}"));
    for line in ["top DIR", "check DIR"] {
        let text = npuprof(line, &table).exits(0).stdout;
        assert!(text.contains("they need kernels that report them"), "{text}");
    }
}

#[test]
fn a_bad_counter_in_every_row_leaves_the_kernels() {
    let folder = TempDir::new().unwrap();
    let table = folder.path().join("kernel_details.csv");
    put(&table, format!("{},aiv_total_cycles\n{},12.463.669\n", HEADER.trim_end(), ROW.trim_end()));
    assert_eq!(npuprof("top DIR --json", &table).exits(3).json()["kernels"][0]["total_ns"], 10_500);
}

#[test]
fn a_variant_with_nothing_selected_is_named() {
    let sweep = TempDir::new().unwrap();
    put(&sweep.path().join("short/kernel_details.csv"), format!("{HEADER}{ROW}"));
    let rows: String = (1..4).map(|second| ROW.replace("877", &format!("88{second}"))).collect();
    put(&sweep.path().join("long/kernel_details.csv"), format!("{HEADER}{rows}"));
    let ran = npuprof("top DIR --by capture --skip 1 --json", sweep.path()).exits(0);
    assert!(ran.stderr.contains("short: left out") && !ran.stderr.contains("long"), "{}", ran.stderr);
    assert_eq!(ran.json()["captures"][0]["samples"], 2);
    let stderr = npuprof("top DIR --by capture --skip 3", sweep.path()).exits(1).stderr;
    assert!(stderr.contains("launches of one kernel: at most 3"), "{stderr}");
}
