//! Finding profiles, and making the best of damaged ones.

use std::fs;
use std::path::Path;

use npuprof_sim::Job;

use super::{Analysed, simulate};
use crate::support::{command, finish, npuprof};

fn small() -> Job {
    Job { kernels: 34, layers: 1, ..Job::default() }
}

#[test]
fn more_profiles_than_workers_are_found_under_the_work_path_and_done_once() {
    let root = tempfile::tempdir().unwrap();
    let (real, work) = (root.path().join("性能 数据 v1.2"), root.path().join("work"));
    let (profiles, ..) = simulate(&Job { ranks: 5, ..small() }, &real.join("profiling_data"));
    std::os::unix::fs::symlink(&real, &work).unwrap();
    let run = |more: &[&str]| {
        finish(command().env("ASCEND_WORK_PATH", &work).args(["torch", "-j2"]).args(more)).exits(0).stdout
    };
    assert!(run(&[]).contains("5 complete (0 skipped"));
    assert!(profiles.iter().all(|profile| Analysed::of(profile).has("analyse.done")));
    fs::write(profiles[3].join("profiler_metadata.json"), "{}").unwrap();
    assert!(run(&[]).contains("5 complete (4 skipped"));
    assert!(run(&["--force"]).contains("5 complete (0 skipped"));
}

#[test]
fn outputs_are_the_same_at_any_thread_count_and_can_go_elsewhere() {
    let root = tempfile::tempdir().unwrap();
    let (profiles, ..) = simulate(&Job { kernels: 4000, ..Job::default() }, &root.path().join("in"));
    npuprof("torch DIR/in -j 1 -o DIR/one", root.path()).exits(0);
    npuprof("torch DIR/in -j 3 -o DIR/three", root.path()).exits(0);
    let [one, three] =
        ["one", "three"].map(|out| Analysed::of(&root.path().join(out).join(profiles[0].file_name().unwrap())));
    for file in fs::read_dir(&one.0).unwrap().map(|entry| entry.unwrap().file_name()) {
        assert!(fs::read(one.0.join(&file)).unwrap() == fs::read(three.0.join(&file)).unwrap(), "{file:?}");
    }
    assert!(one.has("trace_view.json") && !Analysed::of(&profiles[0]).0.exists());
}

#[test]
fn the_profilers_export_type_is_the_default_and_raw_data_stays() {
    let root = tempfile::tempdir().unwrap();
    let (profiles, ranks, _) = simulate(&small(), root.path());
    let (info, out) = (profiles[0].join("profiler_info.json"), Analysed::of(&profiles[0]));
    fs::write(
        &info,
        fs::read_to_string(&info).unwrap().replace("\"text\"\n      ]", "\"db\"], \"_data_simplification\": true"),
    )
    .unwrap();
    npuprof("torch DIR", &profiles[0]).exits(0);
    assert!(out.has("ascend_pytorch_profiler.db") && out.has("analysis.db") && !out.has("trace_view.json"));
    npuprof("torch DIR --type text --compat cann8", &profiles[0]).exits(0);
    assert!(out.csv("kernel_details")[0].contains_key("Block Dim"));
    assert!(profiles[0].join("FRAMEWORK/torch.op_range").exists() && ranks[0].path.join("host/data").exists());
}

fn cut(file: &Path, bytes: u64) {
    let file = fs::File::options().write(true).open(file).unwrap();
    file.set_len(file.metadata().unwrap().len() - bytes).unwrap();
}

#[test]
fn a_killed_job_is_salvaged_and_explained() {
    let root = tempfile::tempdir().unwrap();
    let (profiles, ranks, _) = simulate(&small(), root.path());
    let (profile, out) = (&profiles[0], Analysed::of(&profiles[0]));
    npuprof("torch DIR", profile).exits(0);
    let whole = out.csv("operator_details");
    for file in ["profiler_info.json", "profiler_metadata.json", "FRAMEWORK/torch.python_tracer_hash"] {
        fs::remove_file(profile.join(file)).unwrap();
    }
    for file in ["host/end_info", "device_0/end_info.0"] {
        fs::remove_file(ranks[0].path.join(file)).unwrap();
    }
    // The last record is the second step's.
    cut(&profile.join("FRAMEWORK/torch.op_range"), 5);
    fs::remove_dir_all(&out.0).unwrap();

    assert!(npuprof("torch DIR", profile).exits(3).stderr.contains("FRAMEWORK/torch.op_range: byte "));
    let mut codes = out.codes();
    codes.dedup();
    assert_eq!(codes, ["cut-record", "no-profiler-info", "unfinished", "unnamed-python-functions"]);
    assert_eq!(out.csv("operator_details"), whole);
    assert_eq!(out.columns("kernel_details", &["Step Id"]), [["1"; 17], [""; 17]].concat());
    npuprof("torch DIR --allow-partial", profile).exits(0);
    assert_eq!(
        npuprof("check DIR --json", profile).exits(3).json()["findings"],
        out.json("capture_health")["findings"]
    );
}

#[test]
fn a_folder_with_nothing_usable_fails_and_is_not_marked_done() {
    let root = tempfile::tempdir().unwrap();
    assert!(npuprof("torch DIR", root.path()).exits(1).stderr.contains("there is no PyTorch profile"));
    fs::create_dir(root.path().join("FRAMEWORK")).unwrap();
    fs::write(root.path().join("FRAMEWORK/torch.op_range"), [7; 9000]).unwrap();
    assert!(npuprof("torch DIR", root.path()).exits(1).stderr.contains("unknown-framework-layout"));
    assert!(!Analysed::of(root.path()).has("analyse.done"));
}

#[test]
fn no_damage_to_the_frameworks_files_makes_it_panic() {
    let root = tempfile::tempdir().unwrap();
    let (profiles, ..) = simulate(&small(), root.path());
    let files: Vec<_> =
        fs::read_dir(profiles[0].join("FRAMEWORK")).unwrap().map(|entry| entry.unwrap().path()).collect();
    for (stride, byte) in [(97, 0xFF), (61, 0x7F), (43, 0), (29, 0x80)] {
        for file in &files {
            let mut bytes = fs::read(file).unwrap();
            bytes.iter_mut().step_by(stride).for_each(|old| *old = byte);
            fs::write(file, bytes).unwrap();
        }
        npuprof("torch DIR", &profiles[0]).exits(3);
        assert_eq!(Analysed::of(&profiles[0]).csv("kernel_details").len(), 34);
        fs::remove_dir_all(Analysed::of(&profiles[0]).0).unwrap();
    }
}
