//! Failures, crashes and signals.

use crate::sandbox::{NPUPROF, Running, Sandbox, eventually, program, signal};

fn is_exported(sandbox: &Sandbox) -> bool {
    sandbox.path(&format!("{}/mindstudio_profiler_output", sandbox.capture())).is_dir()
}

#[test]
fn a_failure_or_a_crash_is_passed_on_after_the_export() {
    for (script, code, message) in [("exit 7", 7, "exit code 7"), ("ulimit -c 0; kill -s SEGV $$", 139, "signal 11")] {
        let sandbox = Sandbox::new();
        sandbox.run(&["sh", "-c", &format!("sleep 0.1; {script}")]).exits(code).says(message);
        assert!(is_exported(&sandbox));
    }
}

#[test]
fn signals_are_forwarded() {
    for (name, code) in [("INT", 130), ("TERM", 143), ("HUP", 129), ("USR1", 138)] {
        let sandbox = Sandbox::new();
        let running = sandbox.spawn(&["sh", "-c", "sleep 0.1; touch ready; exec sleep 60"]);
        eventually(|| sandbox.path("ready").exists());
        signal(running.id(), name);
        running.finish().exits(code);
        assert!(is_exported(&sandbox));
    }
}

#[test]
fn ctrl_c_on_a_terminal_reaches_the_application_once() {
    let sandbox = Sandbox::new();
    let mut terminal = sandbox.command(&program("terminal"));
    let mut running = Running(terminal.args([NPUPROF, &program("interrupted")]).spawn().unwrap());
    eventually(|| sandbox.path("ready").exists());
    running.send("\x03");
    running.finish().exits(41);
    assert!(is_exported(&sandbox));
}

#[test]
fn samples_reach_the_disk_while_the_application_runs() {
    let sandbox = Sandbox::new();
    let running = sandbox.spawn(&["cat"]);
    let slice = |capture: &String| sandbox.path(&format!("{capture}/host/data/host_mem.data.slice_0"));
    eventually(|| sandbox.list("", "PROF_").iter().any(|capture| slice(capture).exists()));
    running.finish().exits(0);
}

#[test]
fn the_application_runs_on_when_nothing_can_be_written() {
    let sandbox = Sandbox::new();
    let script = format!("ulimit -f 0; exec {NPUPROF} sh -c 'sleep 0.1; echo done'");
    let run = Running(sandbox.command("sh").args(["-c", &script]).spawn().unwrap()).finish();
    run.exits(1).prints("done").says("markers and host samples are lost").says("nothing was captured");
    assert_eq!(sandbox.list("", ""), [""; 0]);
}
