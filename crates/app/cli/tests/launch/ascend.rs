//! An application on a machine with the mock driver.

use crate::sandbox::{Sandbox, eventually, program};

/// Our collector, as a test has no other.
const OURS: &str = "--collector=npuprof";

#[test]
fn the_application_gets_the_configuration_and_nothing_else() {
    let sandbox = Sandbox::with_chip(7).env("PROFILER_SAMPLECONFIG", "inherited");
    let run = sandbox.run_line("env").exits(1).says("did not use an NPU").prints("PipelineExecuteUtilization");
    assert_eq!(run.stdout.matches("PROFILER_SAMPLECONFIG=").count(), 1);
    assert!(!run.stdout.contains("cache/npuprof") && !run.stderr.contains("no Ascend NPU"));
    sandbox.run_line("false").exits(1).says("false failed");
    sandbox.run(&["sh", "-c", "exit 9"]).exits(9);
    sandbox.run_line("--delay=60 env").exits(0).prints("PROFILING_MODE=delay_or_duration").says("within --delay");
    assert_eq!(sandbox.list("", ""), [""; 0]);
}

#[test]
fn the_capture_of_every_process_is_exported_and_no_other() {
    let sandbox = Sandbox::with_chip(5);
    sandbox.write("end", "");
    sandbox.write("PROF_older/host/sample.json", "{}");
    let twice = format!("{0}; {0}", program("device_user"));
    sandbox.run(&[OURS, "--host-sys=mem", "--storage-limit=200MB", "sh", "-c", &twice]).exits(0);

    let captures = sandbox.list("", "PROF_0");
    assert_eq!(captures.len(), 2);
    for capture in &captures {
        assert_eq!(sandbox.json(&format!("{capture}/device_0/sample.json"))["storageLimit"], "200MB");
        assert_eq!(sandbox.list(&format!("{capture}/host/data"), "host_mem").len(), 2);
        assert!(sandbox.path(&format!("{capture}/mindstudio_profiler_output")).is_dir());
    }
    assert_eq!(sandbox.list("PROF_older", ""), ["host"]);
    assert!(!sandbox.list("", "").iter().any(|name| name.ends_with("_record")));
}

#[test]
fn disk_samples_need_no_script_of_the_vendors() {
    let sandbox = Sandbox::with_chip(5);
    let run = sandbox.run(&["--host-sys=cpu,disk", "sh", "-c", "echo \"$PROFILER_SAMPLECONFIG\"; sleep 0.2"]);
    run.exits(0).prints(r#""host_sys":"cpu""#).says("a capture of its own");
    assert!(sandbox.host_data("host_disk.data").contains("K/s"));
}

#[test]
fn each_dynamic_start_makes_a_capture() {
    let sandbox = Sandbox::with_chip(5);
    let mut running = sandbox.spawn(&[OURS, "--dynamic=on", "--host-sys=mem", &program("device_user")]);
    eventually(|| sandbox.path("ready").exists());
    running.send("stop\nstart\nstart\nstop\nstart\n");
    eventually(|| sandbox.list("", "PROF_").len() == 2);
    running.send("quit\n");
    sandbox.write("end", "");
    running.finish().exits(0).says("not collecting").says("already collecting").says(": stopped");
    for capture in sandbox.list("", "PROF_") {
        assert!(sandbox.path(&format!("{capture}/mindstudio_profiler_output")).is_dir());
    }
}

#[test]
fn attaching_leaves_the_process_running() {
    let sandbox = Sandbox::with_chip(5);
    let search = sandbox.dry_run(&format!("{OURS} true"))["environment"]["LD_LIBRARY_PATH"].clone();
    let mut service = sandbox.command(&program("device_user"));
    service.env("LD_LIBRARY_PATH", search.as_str().unwrap()).env("PROFILING_MODE", "dynamic");
    let mut service = service.spawn().unwrap();
    eventually(|| sandbox.path("ready").exists());

    let pids = format!("--pid=2147483647,{}", service.id());
    let mut running = sandbox.spawn(&["--dynamic=on", "--host-sys=mem", &pids]);
    running.send("start\n");
    running.finish().exits(0).says("2147483647 is skipped").says(": started");
    assert!(sandbox.path(&format!("{}/device_0/end_info.0", sandbox.capture())).exists());
    assert!(service.try_wait().unwrap().is_none());
    sandbox.write("end", "");
    assert!(service.wait().unwrap().success());

    let run = sandbox.run_line(&format!("--dynamic=on --pid={}", std::process::id()));
    run.exits(1).says("no collector listens").says("PROFILING_MODE=dynamic");
}
