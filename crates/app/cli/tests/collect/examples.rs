//! The examples, built and run as their instructions say.

use std::fs;
use std::path::Path;

use crate::records::{markers, messages};
use crate::sandbox::{Sandbox, succeed, text};
use crate::support::{Exported, Row, export, npuprof, project};

/// Builds `build/train` with its Makefile.
pub fn make_train(sandbox: &Sandbox) {
    let mut make = sandbox.command("make");
    make.arg("-C").arg(project("examples/graph")).env("BUILD", sandbox.path("build"));
    succeed(make.env("PKG_CONFIG_PATH", sandbox.path("prefix/lib/pkgconfig")));
}

fn column(rows: &[Row], name: &str) -> Vec<f64> {
    rows.iter().map(|row| row[name].parse().unwrap()).collect()
}

/// Five iterations of six kernels, whose forward and backward passes take 3 ms or more.
#[track_caller]
fn check_training(sandbox: &Sandbox, capture: &Path) {
    let listing = npuprof("query DIR", capture).exits(0).stdout;
    let model = listing.lines().find(|line| line.contains("device_0")).expect(&listing);
    assert_eq!(model.split('\t').map(str::trim).collect::<Vec<_>>()[4..6], ["1", "5"], "{listing}");
    let exported = export(capture);
    let operators = exported.csv("op_summary");
    assert_eq!(column(&operators, "Task Duration(us)"), [80.0, 900.0, 400.0, 500.0, 1200.0, 150.0].repeat(5));
    assert_eq!((&*operators[4]["OP Type"], &*operators[4]["Input Shapes"]), ("Conv2DBackpropFilter", "\"64,3,7,7\""));
    assert!(column(&operators, "aic_mac_ratio").iter().all(|ratio| *ratio > 0.0));
    let passes = column(&exported.csv("step_trace"), "FP to BP Time(us)");
    assert!(passes.len() == 5 && passes.iter().all(|&pass| pass >= 3000.0), "{passes:?}");
    assert_eq!(exported.health()["status"], "complete");
    sandbox.clear();
}

#[test]
fn the_graph_example_builds_with_make_and_profiles_in_every_mode() {
    let sandbox = Sandbox::new();
    make_train(&sandbox);
    let train = || {
        let mut train = sandbox.command(sandbox.path("build/train"));
        train.env_remove("LD_LIBRARY_PATH");
        train
    };
    for mode in ["options", "calls"] {
        assert_eq!(text(&succeed(train().args([mode, "out"])).stderr), "");
        check_training(&sandbox, &sandbox.capture());
    }
    let options = r#"{"output":"out","aic_metrics":"","training_trace":"on","fp_point":"conv1","bp_point":"update"}"#;
    succeed(train().arg("none").envs([("PROFILING_MODE", "true"), ("PROFILING_OPTIONS", options)]));
    check_training(&sandbox, &sandbox.capture());

    let mut launcher = sandbox.npuprof();
    succeed(launcher.env("LD_LIBRARY_PATH", "build").args([
        "--collector=npuprof",
        "--output=out",
        "build/train",
        "none",
    ]));
    assert_eq!(Exported(sandbox.capture()).csv("op_summary").len(), 30);
}

#[test]
fn the_graph_example_builds_with_cmake_from_a_prefix_that_was_moved() {
    let sandbox = Sandbox::new();
    fs::rename(sandbox.path("prefix"), sandbox.path("moved")).unwrap();
    let mut cmake = sandbox.command("cmake");
    succeed(
        cmake
            .args(["-B", "build", "-S"])
            .arg(project("examples/graph"))
            .env("CMAKE_PREFIX_PATH", sandbox.path("moved")),
    );
    succeed(sandbox.command("cmake").args(["--build", "build"]));
    succeed(sandbox.command(sandbox.path("build/train")).args(["calls", "out"]));
    check_training(&sandbox, &sandbox.capture());
}

#[test]
fn the_marker_example_is_strict_c_and_needs_no_library() {
    let sandbox = Sandbox::new();
    let flags = ["-std=c99", "-D_DEFAULT_SOURCE", "-Wextra", "-pedantic", "-O2"];
    sandbox.compile(&project("examples/markers/steps.c"), "steps", &flags);
    fs::remove_dir_all(sandbox.path("prefix")).unwrap();
    succeed(sandbox.npuprof().args(["--msproftx=on", "--output=out", "./steps"]));
    let expected = ["ready", "step 0", "load batch", "step 1", "load batch", "step 2", "load batch"];
    assert_eq!(messages(&markers(&sandbox.capture())), expected);
}

#[test]
fn installing_again_is_fine_but_the_vendor_s_header_is_never_replaced() {
    let sandbox = Sandbox::new();
    succeed(sandbox.npuprof().args(["install", "prefix"]));
    let header = sandbox.path("prefix/include/ge/ge_prof.h");
    fs::write(&header, "// CANN's").unwrap();
    let refusal = sandbox.npuprof().args(["install", "prefix"]).output().unwrap();
    assert!(!refusal.status.success() && text(&refusal.stderr).contains("is not npuprof's"));
    assert_eq!(fs::read_to_string(header).unwrap(), "// CANN's");
}
