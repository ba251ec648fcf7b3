//! Which of a run's sources the commands read, and what they say of what they cannot read.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use npuprof_sim::Job;
use tempfile::TempDir;

use crate::support::npuprof;

/// The folder of each rank of a short PyTorch job.
fn profiles(root: &Path, ranks: u32) -> Vec<PathBuf> {
    let job = Job { kernels: 34, layers: 1, ranks, ..Job::default() };
    npuprof_sim::torch::write(&job, root).unwrap().iter().map(|rank| rank.path.parent().unwrap().into()).collect()
}

/// The source that was read, and the numbers of captures, kernels and operators.
fn read_from(path: &Path, code: i32) -> String {
    let query = "select(select(source)from(captures)),(select(count(*))from(captures)),(select(count(*))from(kernels)),\
        (select(count(*)>0)from(operators))";
    npuprof(&format!("sql DIR {query} --csv"), path).exits(code).stdout.lines().nth(1).unwrap().into()
}

#[test]
fn raw_data_is_read_while_it_is_whole_and_its_exports_when_it_is_not() {
    let root = TempDir::new().unwrap();
    let profile = &profiles(root.path(), 1)[0];
    let whole = read_from(root.path(), 0);
    assert!(whole.starts_with("raw,1,") && whole.ends_with(",1"), "{whole}");
    npuprof("torch DIR", profile).exits(0);
    npuprof("torch DIR --type db -o DIR/elsewhere", root.path()).exits(0);
    assert_eq!(read_from(root.path(), 0), whole);
    assert_eq!(read_from(&root.path().join("elsewhere"), 0), whole.replace("raw", "database"));

    let of_mindspore = root.path().join("worker_ascend_ms");
    fs::rename(profile, &of_mindspore).unwrap();
    assert_eq!(read_from(&of_mindspore, 0), whole.replace("raw", "database"));
    fs::rename(of_mindspore, profile).unwrap();

    fs::remove_dir_all(profile.join("FRAMEWORK")).unwrap();
    assert_eq!(read_from(root.path(), 0), whole.replace("raw", "database"));
    let database = profile.join("ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler.db");
    fs::write(&database, &fs::read(&database).unwrap()[..5000]).unwrap();
    assert_eq!(read_from(profile, 0), whole.replace("raw", "text"));
    fs::remove_file(database).unwrap();
    let capture =
        fs::read_dir(profile).unwrap().map(|entry| entry.unwrap().path()).find(|path| path.join("host").exists());
    fs::remove_dir_all(capture.unwrap()).unwrap();
    assert_eq!(read_from(profile, 0), whole.replace("raw", "text"));
    let checked = npuprof("check DIR --json", profile).exits(0).json();
    assert!(checked["sources"]["ASCEND_PROFILER_OUTPUT/kernel_details.csv"]["used"].as_u64().unwrap() >= 34);
}

#[test]
fn a_bundle_gives_what_its_profiles_give() {
    let (root, out) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    profiles(root.path(), 2);
    let bundle = out.path().join("slow.tar.zst");
    npuprof(&format!("bundle --profile {} -o DIR", root.path().display()), &bundle).exits(0);
    assert_eq!(read_from(&bundle, 0), read_from(root.path(), 0));
    let checked = npuprof("check DIR", &bundle).exits(0);
    assert!(checked.stdout.starts_with(&format!("{}/slow/profile/", bundle.display())), "{}", checked.stdout);
}

#[test]
fn a_rank_that_cannot_be_read_is_named_and_fails_the_gate() {
    let (sound, root) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    profiles(sound.path(), 2);
    let lost = &profiles(root.path(), 2)[1];
    let assert_told = |cause: &str| {
        for command in ["top DIR", "check DIR", &format!("diff {} DIR --fail-above 50", sound.path().display())] {
            let ran = npuprof(command, root.path());
            assert!(
                ran.code != 0 && ran.stderr.contains(&format!("{}: {cause}", lost.display())),
                "{command}: {}",
                ran.stderr
            );
        }
    };
    fs::set_permissions(lost, fs::Permissions::from_mode(0o000)).unwrap();
    // The superuser reads it all the same.
    if fs::read_dir(lost).is_err() {
        assert_told("it cannot be read");
    }
    fs::set_permissions(lost, fs::Permissions::from_mode(0o755)).unwrap();
    fs::remove_dir_all(lost).unwrap();
    std::os::unix::fs::symlink("/unmounted", lost).unwrap();
    assert_told("it is a link that leads nowhere");
}

#[test]
fn variants_in_one_folder_get_a_warning_and_the_ranks_of_a_job_get_none() {
    let root = TempDir::new().unwrap();
    for variant in ["before", "after"] {
        profiles(&root.path().join(variant), 2);
    }
    assert_eq!(npuprof("top DIR/before", root.path()).exits(0).stderr, "");
    let warning = npuprof("top DIR", root.path()).exits(0).stderr.replace(root.path().to_str().unwrap(), "");
    assert!(warning.contains("2 separate runs") && warning.contains("\n  /after\n  /before\n"), "{warning}");
}

#[test]
fn with_json_an_error_is_json_too() {
    let root = TempDir::new().unwrap();
    let error = |line, code| npuprof(line, root.path()).exits(code).json()["error"].take();
    let nothing = error("top DIR --json", 1);
    assert_eq!(nothing["path"], root.path().to_str().unwrap());
    assert!(nothing["remedy"].as_str().unwrap().starts_with("give a PROF_*"));
    assert_eq!(error("top DIR --by colour --json", 2)["exit_code"], 2);
    assert!(error("sql DIR select(colour) --json", 2)["message"].as_str().unwrap().starts_with("no such column"));

    fs::write(root.path().join("kernels.csv"), "Name,Start Time(us),Duration(us)\nadd,1,soon\n").unwrap();
    assert!(
        error("top DIR --json", 1)["details"][0]
            .as_str()
            .unwrap()
            .contains("kernels.csv: byte 33: line 2: Duration(us)")
    );
}
