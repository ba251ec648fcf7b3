//! The rule for outputs: a file that cannot be made again is never replaced or deleted.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use npuprof_format::layout::find_captures;
use npuprof_sim::{Job, torch};
use tempfile::TempDir;

use crate::export::{Export, OUTPUT_FOLDER};
use crate::inputs::{Input, TASK_LOG, contents, put};
use crate::support::{npuprof, read_json, select};

const TORCH_OUTPUT: &str = "ASCEND_PROFILER_OUTPUT";
const TORCH_DATABASE: &str = "ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler.db";

pub fn small_profile(parent: &Path, seed: u64) -> PathBuf {
    let ranks = torch::write(&Job { kernels: 17, layers: 1, seed, ..Job::default() }, parent).unwrap();
    ranks[0].path.parent().unwrap().into()
}

fn analysed_profile() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let profile = small_profile(folder.path(), 1);
    npuprof("torch DIR", &profile).exits(0);
    (folder, profile)
}

/// Asserts that a command stops with this reason, and changes nothing under `folder`.
#[track_caller]
fn assert_refused(line: &str, folder: &Path, reason: &str) {
    let before = contents(folder);
    let stderr = npuprof(line, folder).exits(1).stderr;
    assert!([": kept", "-o OUT", reason].iter().all(|text| stderr.contains(text)), "{line}: {stderr}");
    assert!(contents(folder) == before, "{line}");
}

pub fn add_table(database: &Path) {
    rusqlite::Connection::open(database).unwrap().execute_batch("CREATE TABLE IF NOT EXISTS mine AS SELECT 7").unwrap();
}

#[test]
fn no_format_replaces_what_was_made_from_raw_data_that_is_gone() {
    let lines = ["torch DIR --force", "export DIR --format parquet", "export DIR --format perfetto", "report DIR"];
    for gone in ["FRAMEWORK", "device_0/data"] {
        let (folder, profile) = analysed_profile();
        lines.iter().for_each(|line| drop(npuprof(line, &profile).exits(0)));
        let holder = if gone == "FRAMEWORK" { profile.clone() } else { find_captures(&profile).unwrap().remove(0) };
        fs::rename(holder.join(gone), folder.path().join("aside")).unwrap();
        lines.iter().for_each(|line| assert_refused(&format!("{line} --allow-partial"), &profile, "is gone"));
        npuprof("torch DIR -o DIR/../elsewhere", &profile).exits(3);
        fs::rename(folder.path().join("aside"), holder.join(gone)).unwrap();
        npuprof("torch DIR --compat cann8", &profile).exits(0);
    }
}

#[test]
fn the_vendor_s_outputs_give_way_only_to_those_of_a_complete_profile() {
    let (_folder, profile) = analysed_profile();
    let as_the_vendor_leaves_it = || {
        fs::remove_file(profile.join(TORCH_OUTPUT).join("capture_health.json")).unwrap();
        put(&profile.join(TORCH_OUTPUT).join("trace_view.json"), "[\"theirs\"]");
    };
    as_the_vendor_leaves_it();
    npuprof("torch DIR", &profile).exits(0);
    as_the_vendor_leaves_it();
    add_table(&profile.join(TORCH_DATABASE));
    assert_refused("torch DIR", &profile, "the table mine");
    fs::remove_dir_all(profile.join("FRAMEWORK")).unwrap();
    assert_refused("torch DIR", &profile, "torch.op_range");
}

#[test]
fn what_was_made_from_exports_in_place_of_raw_data_stays_when_those_go() {
    let (_folder, profile) = analysed_profile();
    fs::remove_dir_all(profile.join("FRAMEWORK")).unwrap();
    let lines = ["report DIR --allow-partial", "export DIR --format parquet --allow-partial"];
    lines.iter().for_each(|line| drop(npuprof(line, &profile).exits(0)));
    fs::remove_dir_all(profile.join(TORCH_OUTPUT)).unwrap();
    lines.iter().for_each(|line| assert_refused(line, &profile, "is gone"));
}

#[test]
fn mindspore_s_outputs_stay() {
    let folder = TempDir::new().unwrap();
    let profile = folder.path().join("host_1_2_ascend_ms");
    fs::rename(small_profile(folder.path(), 1), &profile).unwrap();
    put(&profile.join(TORCH_OUTPUT).join("trace_view.json"), "[\"theirs\"]");
    assert_refused("torch DIR", &profile, "MindSpore");
}

#[test]
fn a_database_with_a_table_of_the_user_s_stays() {
    let (_folder, profile) = analysed_profile();
    add_table(&profile.join(TORCH_DATABASE));
    assert_refused("torch DIR --force", &profile, "changed after");

    let input = Input::plain(3);
    let database = Export::of(&input.path).files("msprof", "db").remove(0);
    add_table(&database);
    assert!(Export::of(&input.path).complete(&[]).stderr.contains("changed after"));
    assert_eq!(Export::of(&input.path).files("msprof", "db").len(), 2);
    assert_eq!(select(&database, "SELECT * FROM mine"), [["7"]]);
}

#[test]
fn two_captures_do_not_share_an_output_folder() {
    let folder = TempDir::new().unwrap();
    for (seed, name) in [(1, "a"), (2, "b")] {
        fs::rename(small_profile(folder.path(), seed), folder.path().join(name)).unwrap();
        fs::rename(&find_captures(&folder.path().join(name)).unwrap()[0], folder.path().join(name).join("P")).unwrap();
    }
    for line in ["export DIR/a/P -o DIR/one", "torch DIR/a -o DIR/two", "export DIR/a --format parquet -o DIR/three"] {
        npuprof(line, folder.path()).exits(0);
        assert_refused(&line.replace("DIR/a", "DIR/b"), folder.path(), "another capture");
        npuprof(line, folder.path()).exits(0);
    }
    assert_refused("export db DIR/b/P -o DIR/one", folder.path(), "another capture");
}

#[test]
fn an_output_folder_may_be_a_link_to_another_disk() {
    let (input, disk) = (Input::plain(3), TempDir::new_in("/dev/shm").unwrap());
    symlink(disk.path(), input.path.join(OUTPUT_FOLDER)).unwrap();
    for _ in 0..2 {
        assert_eq!(Export::of(&input.path).complete(&[]).kernels(), input.kernels);
    }
    assert!(!disk.path().join(".npuprof-partial").exists());
}

#[test]
fn a_file_that_cannot_be_moved_into_place_leaves_all_as_it_was() {
    let (_folder, profile) = analysed_profile();
    fs::remove_file(profile.join(TORCH_OUTPUT).join("analyse.done")).unwrap();
    fs::create_dir(profile.join(TORCH_OUTPUT).join("analyse.done")).unwrap();
    let before = contents(&profile);
    assert!(npuprof("torch DIR --compat cann8", &profile).exits(1).stderr.contains("nothing was changed"));
    assert!(contents(&profile) == before);
}

#[test]
fn raw_data_that_an_earlier_export_saw_is_missed_for_as_long_as_it_is_gone() {
    let (input, _) = Input::of(&Job { kernels: 20, ..Job::default() });
    let (stream, aside) = ("device_0/data/lpmFreqConv.data.0.slice_0", input.folder.path().join("aside"));
    Export::of(&input.path).complete(&[]);
    fs::copy(input.path.join(stream), &aside).unwrap();
    input.remove(stream);
    for _ in 0..2 {
        assert!(npuprof("check DIR", &input.path).exits(3).stdout.contains("raw-data-gone"));
        Export::of(&input.path).lost("raw-data-gone", stream);
    }
    fs::rename(aside, input.path.join(stream)).unwrap();
    Export::of(&input.path).complete(&[]);
}

#[test]
fn a_copy_that_is_finished_or_repaired_replaces_the_outputs_of_the_broken_one() {
    let folder = TempDir::new().unwrap();
    let profile = small_profile(folder.path(), 1);
    let log = find_captures(&profile).unwrap()[0].join(TASK_LOG);
    let whole = fs::read(&log).unwrap();
    for broken in [whole[..700].to_vec(), [&whole[..640], &vec![0; whole.len() - 640]].concat()] {
        put(&log, broken);
        npuprof("torch DIR", &profile).exits(3);
        put(&log, &whole);
        npuprof("torch DIR", &profile).exits(0);
        assert_eq!(read_json(&profile.join(TORCH_OUTPUT).join("capture_health.json"))["status"], "complete");
        fs::remove_dir_all(profile.join(TORCH_OUTPUT)).unwrap();
    }
}

#[test]
fn the_report_of_an_archive_is_replaced_while_the_archive_is_there() {
    let folder = TempDir::new().unwrap();
    let root = folder.path();
    small_profile(&root.join("other"), 1);
    for (page, is_removed) in [("a.html", false), ("b.html", true)] {
        fs::copy(crate::support::stored("bundle-1.tar.gz"), root.join("job.tar.gz")).unwrap();
        npuprof(&format!("report DIR/job.tar.gz -o DIR/{page}"), root).exits(0);
        if is_removed {
            fs::remove_file(root.join("job.tar.gz")).unwrap();
        }
        npuprof(&format!("report DIR/other -o DIR/{page}"), root).exits(is_removed.into());
    }
}

#[test]
fn a_report_replaces_only_one_whose_input_is_still_there() {
    let folder = TempDir::new().unwrap();
    let root = folder.path();
    for (seed, name) in [(1, "a"), (2, "it's <b>")] {
        small_profile(&root.join(name), seed);
    }
    npuprof("report DIR -o DIR/new/", root).exits(0);
    npuprof("report DIR/a -o DIR/new/npuprof_report.html", root).exits(0);
    fs::remove_dir_all(root.join("a")).unwrap();
    assert_refused("report DIR -o DIR/new", root, "is gone");
    put(&root.join("mine.html"), "<html>");
    assert_refused("report DIR -o DIR/mine.html", root, "no record");
}

#[test]
fn a_bundle_replaces_only_one_that_it_has_everything_of() {
    let folder = TempDir::new().unwrap();
    let (profile, line) = (small_profile(folder.path(), 1), "bundle --profile DIR -o DIR/b.tar.gz");
    npuprof(line, folder.path()).exits(0);
    npuprof(line, folder.path()).exits(0);
    fs::remove_dir_all(profile.join("FRAMEWORK")).unwrap();
    assert_refused(line, folder.path(), "FRAMEWORK");
    put(&folder.path().join("b.tar.gz"), "mine");
    assert_refused(line, folder.path(), "not a bundle");
}
