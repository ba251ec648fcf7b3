//! How the application is found and run, and where its capture goes.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::sandbox::Sandbox;

#[test]
fn arguments_reach_the_application_untouched() {
    let sandbox = Sandbox::new();
    let arguments = ["$(touch pwned)", "a b", "", "*", "--export=on", "--help", ";"];
    let run = sandbox.run(&[&["printf", "[%s]"], &arguments[..]].concat()).exits(0);
    assert!(run.stdout.starts_with("[$(touch pwned)][a b][][*][--export=on][--help][;]"), "{}", run.stdout);
    sandbox.run(&["--application=printf [%s] $HOME  >x"]).exits(0).prints("[$HOME][>x]");
    assert_eq!(sandbox.list("", "").len(), 2, "only the two captures");
}

#[test]
fn a_laptop_is_told_once_and_gets_an_export() {
    let sandbox = Sandbox::new();
    let run = sandbox.run_line("--aic-metrics=Memory sleep 0.1").exits(0).says("no effect here: --aic-metrics");
    assert_eq!(run.stderr.matches("no Ascend NPU").count(), 1);
    let capture = sandbox.capture();
    assert_eq!(sandbox.json(&format!("{capture}/host/info.json"))["pid_name"], "sleep");
    assert!(sandbox.path(&format!("{capture}/host/end_info.done")).exists());
    for table in ["host_cpu_usage", "host_mem_usage", "host_disk_usage", "host_network_usage"] {
        assert_eq!(sandbox.exported().csv(table).len(), 1, "{table}");
    }
}

#[test]
fn environment_items_win_over_inherited_variables() {
    let sandbox = Sandbox::new().env("A", "old").env("KEPT", "kept");
    let run = sandbox.run(&["--environment=A=1=2;junk;B=x y", "sh", "-c", "echo $A/$B/$KEPT"]);
    run.exits(0).prints("1=2/x y/kept").says("`junk` in --environment is ignored");
}

#[test]
fn the_output_folder_has_the_vendors_defaults() {
    let sandbox = Sandbox::new();
    sandbox.write("bin/keep", "");
    symlink("/bin/true", sandbox.path("bin/app")).unwrap();
    let output = |sandbox: &Sandbox, line: &str| sandbox.dry_run(line)["output"].as_str().unwrap().to_owned();
    assert_eq!(sandbox.path(""), output(&sandbox, "bin/app"));
    assert_eq!(sandbox.path("bin"), output(&sandbox, "--application=bin/app"));
    assert_eq!(sandbox.path(""), output(&sandbox, "--application=/bin/sh"));

    let sandbox = sandbox.env("ASCEND_WORK_PATH", "work");
    assert_eq!(sandbox.path("work/profiling_data"), output(&sandbox, "--application=bin/app"));
    assert_eq!(sandbox.path("b"), output(&sandbox, "--output a/../b true"));
    assert_eq!(sandbox.list("", ""), ["bin"], "a dry run creates nothing");

    sandbox.run_line("sleep 0.1").exits(0);
    assert_eq!(sandbox.list("work/profiling_data", "PROF_").len(), 1);
    assert_eq!(sandbox.path("work/profiling_data").metadata().unwrap().permissions().mode() & 0o027, 0);
}

#[test]
fn a_bad_command_or_folder_is_told_from_a_failed_run() {
    let sandbox = Sandbox::new();
    sandbox.write("notes", "");
    for (line, code, message) in [
        ("--output=out ./absent", 2, "no such file"),
        ("--output=out exprot", 2, "neither a program on PATH nor a command"),
        ("--output=out ./notes", 2, "not executable"),
        ("--output=out ./", 2, "it is a folder"),
        ("--output=notes/out touch ran", 1, "cannot write a capture here"),
    ] {
        sandbox.run_line(line).exits(code).says(message);
    }
    assert_eq!(sandbox.list("", ""), ["notes"]);
}

#[test]
fn type_db_exports_a_database() {
    let sandbox = Sandbox::new();
    sandbox.run_line("--type=db sleep 0.1").exits(0);
    let exported = sandbox.exported();
    assert_ne!(exported.select("SELECT count(*) FROM HOST_MEM_USAGE"), [["0"]]);
    assert_eq!(exported.find("msprof", "json"), None);
}
