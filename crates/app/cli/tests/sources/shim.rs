//! The shim, used in the ways that torch_npu uses CANN's tools.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use npuprof_sim::Job;

use crate::support::{Exported, finish, npuprof, read_json};

/// `msprof` as it is found in `PATH`, and a capture.
fn shim_and_capture(root: &Path) -> (PathBuf, PathBuf) {
    let prefix = root.join("it's a $shim");
    assert!(npuprof("shim DIR", &prefix).exits(0).stdout.contains("export PATH="));
    (prefix.join("bin/msprof"), Job::default().write(root).unwrap().remove(0).path)
}

#[test]
fn its_help_and_script_are_where_torch_npu_looks() {
    let root = tempfile::tempdir().unwrap();
    let (msprof, capture) = shim_and_capture(root.path());
    let help = finish(Command::new(&msprof).arg("--help")).exits(0).stdout;
    assert!(help.contains("--type") && help.contains("text(which will also export the database)"));

    let real = msprof.canonicalize().unwrap();
    let (prefix, _) = real.to_str().unwrap().split_once("tools").unwrap();
    let script = Path::new(prefix).join("tools/profiler/profiler_tool/analysis/msprof/msprof.py");
    let through_script = finish(Command::new("python3").arg(script).args(["query", "-dir"]).arg(&capture)).exits(0);
    assert_eq!(through_script.stdout, npuprof("query DIR", &capture).exits(0).stdout);
}

#[test]
fn a_partial_export_exits_0_and_a_failed_one_does_not() {
    let root = tempfile::tempdir().unwrap();
    let (msprof, capture) = shim_and_capture(root.path());
    for file in ["host/end_info", "device_0/end_info.0"] {
        fs::remove_file(capture.join(file)).unwrap();
    }
    let run = |job, path: &Path| finish(Command::new(&msprof).arg(job).arg(format!("--output={}", path.display())));
    run("--export=on", &capture).exits(0);
    let written = fs::metadata(Exported(capture.clone()).file("msprof", "db")).unwrap().modified().unwrap();
    assert!(written.elapsed().unwrap().as_millis() >= 500, "it outlives torch_npu's polling for the outputs");
    assert_eq!(Exported(capture.clone()).health()["status"], "partial");
    npuprof("--export=on --output=DIR", &capture).exits(3);
    run("--export=on", &root.path().join("nothing")).exits(1);
}

#[test]
fn it_replaces_only_itself() {
    let root = tempfile::tempdir().unwrap();
    npuprof("shim DIR", root.path()).exits(0);
    npuprof("shim DIR", root.path()).exits(0);
    let launcher = root.path().join("tools/profiler/bin/msprof");
    fs::write(&launcher, "CANN's own").unwrap();
    assert!(npuprof("shim DIR", root.path()).exits(1).stderr.contains("is no shim"));
    assert_eq!(fs::read_to_string(launcher).unwrap(), "CANN's own");
}

#[test]
fn a_prefix_that_torch_npu_would_misread_is_refused() {
    let root = tempfile::tempdir().unwrap();
    assert!(npuprof("shim DIR/my-tools/shim", root.path()).exits(2).stderr.contains("\"tools\""));
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
}

#[test]
fn mindspore_gets_the_host_s_frequency_and_the_driver_s_version() {
    let root = tempfile::tempdir().unwrap();
    let (msprof, capture) = shim_and_capture(root.path());
    let script = msprof.with_file_name("../tools/profiler/profiler_tool/analysis/interface/get_msprof_info.py");
    let ask = |folder| finish(Command::new("python3").arg(&script).arg("-dir").arg(capture.join(folder))).json();
    let (answer, info) = (ask("host"), read_json(&capture.join("host/info.json")));
    assert!(answer["status"] == 0 && info["drvVersion"].is_u64() && info["CPU"][0]["Frequency"].is_string());
    assert_eq!(answer["data"]["host_info"]["cpu_info"][0]["Frequency"], info["CPU"][0]["Frequency"]);
    assert_eq!(answer["data"]["version_info"]["drv_version"], info["drvVersion"]);
    assert_eq!(ask("absent")["status"], 1);
}

#[test]
fn msprof_op_goes_to_the_next_msprof_that_is_no_shim() {
    let root = tempfile::tempdir().unwrap();
    let (msprof, _) = shim_and_capture(root.path());
    let theirs = root.path().join("msprof");
    std::os::unix::fs::symlink("/bin/echo", &theirs).unwrap();
    let run = |folders: &[&Path]| {
        let search = std::env::join_paths([folders, &["/usr/bin".as_ref(), "/bin".as_ref()]].concat()).unwrap();
        finish(Command::new(&msprof).args(["op", "--application=a b"]).env("PATH", search))
    };
    let bin = msprof.parent().unwrap();
    assert_eq!(run(&[bin, bin, root.path()]).exits(0).stdout, "op --application=a b\n");
    assert!(run(&[bin]).exits(2).stderr.contains("npuprof top"));
}
