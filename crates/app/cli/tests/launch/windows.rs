//! Markers under `--delay`, `--duration`, `--dynamic` and the domain filters, without an NPU.

use std::fs;

use crate::sandbox::{Sandbox, eventually, program};

/// The messages in the capture's raw marker records.
fn markers(sandbox: &Sandbox) -> Vec<String> {
    let path = sandbox.path(&format!("{}/host/data/aging.additional.msproftx.slice_0", sandbox.capture()));
    let message = |record: &[u8]| String::from_utf8_lossy(&record[100..]).trim_end_matches('\0').to_owned();
    fs::read(path).unwrap_or_default().chunks(256).map(message).collect()
}

fn boundary(sandbox: &Sandbox, file: &str) -> f64 {
    let info = sandbox.json(&format!("{}/host/{file}", sandbox.capture()));
    info["clockMonotonicRaw"].as_str().unwrap().parse::<f64>().unwrap() / 1e9
}

#[test]
fn domain_filters_choose_markers_and_note_unused_names() {
    for (filter, expected, unused) in [
        ("--msproftx=on", &["default", "io"][..], 0),
        ("--msproftx=on --mstx-domain-include=io,typo", &["io"], 1),
        ("--msproftx=on --mstx-domain-exclude=io", &["default"], 0),
        ("--msproftx=off", &[], 0),
    ] {
        let sandbox = Sandbox::new();
        let run = sandbox.run_line(&format!("{filter} {} default io", program("mark"))).exits(0);
        assert_eq!(markers(&sandbox), expected, "{filter}");
        assert_eq!(run.stderr.matches("never used the mstx domain").count(), unused, "{}", run.stderr);
    }
}

#[test]
fn delay_and_duration_cut_a_window_and_the_application_runs_on() {
    let sandbox = Sandbox::new();
    let wait_for = |file: &str| format!("until ls PROF_*/host/{file} >/dev/null 2>&1; do sleep 0.02; done");
    let (opened, closed, mark) = (wait_for("data/host_mem*"), wait_for("end_info"), program("mark"));
    let script = format!("{mark} before; {opened}; {mark} inside; {closed}; {mark} after; echo ran on");
    sandbox.run(&["--msproftx=on", "--delay=1", "--duration=2", "sh", "-c", &script]).exits(0).prints("ran on");

    assert_eq!(markers(&sandbox), ["inside"]);
    let (start, end) = (boundary(&sandbox, "start_info"), boundary(&sandbox, "end_info"));
    assert!((2.0..2.9).contains(&(end - start)), "{start} to {end}");
    for line in sandbox.host_data("host_mem.data").lines() {
        assert!((start..end).contains(&(line.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9)), "{line}");
    }
}

#[test]
fn a_window_that_never_opens_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.run_line(&format!("--msproftx=on --delay=60 {} early", program("mark"))).exits(0).says("within --delay");
    sandbox.run_line("--dynamic=on true").exits(0).says("no `start` was given");
    assert_eq!(sandbox.list("", ""), [""; 0]);
}

#[test]
fn dynamic_records_between_start_and_stop() {
    let sandbox = Sandbox::new();
    let script = format!(
        "for name in a b c d; do until test -e $name; do sleep 0.01; done; {} $name; touch $name.done; done",
        program("mark")
    );
    let mut running = sandbox.spawn(&["--msproftx=on", "--dynamic=on", "sh", "-c", &script]);
    for (commands, slice, name) in [
        ("pause\n", None, "a"),
        ("start\n", Some("slice_0"), "b"),
        ("stop\nstop\n", Some("slice_0.done"), "c"),
        ("start\n", Some("slice_1"), "d"),
    ] {
        running.send(commands);
        if let Some(slice) = slice {
            eventually(|| sandbox.path(&format!("{}/host/data/host_mem.data.{slice}", sandbox.capture())).exists());
        }
        sandbox.write(name, "");
        eventually(|| sandbox.path(&format!("{name}.done")).exists());
    }
    running.finish().exits(0).says("\"pause\" is not start").says("not collecting");
    assert_eq!(markers(&sandbox), ["b", "d"]);
}

#[test]
fn markers_are_exported() {
    let sandbox = Sandbox::new();
    sandbox.run_line(&format!("--msproftx=on {} default io", program("mark"))).exits(0);
    let rows = sandbox.exported().csv("msprof_tx");
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row["domain"].as_str())), ["default", "io"]);
}

#[test]
fn a_child_that_outlives_the_application_keeps_its_markers() {
    let (sandbox, mark) = (Sandbox::new(), program("mark"));
    sandbox.run(&["--msproftx=on", "sh", "-c", &format!("{mark} early; (sleep 0.3; {mark} late) &")]).exits(0);
    let rows = sandbox.exported().csv("msprof_tx");
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row["message"].as_str())), ["early", "late"]);
}

#[test]
fn a_child_that_makes_markers_and_does_not_end_is_a_loss() {
    let sandbox = Sandbox::new();
    let script = format!("{} early stay >/dev/null 2>&1 & echo $! >pid", program("mark"));
    let run = sandbox.run(&["--msproftx=on", "sh", "-c", &script]);
    let child = rustix::process::Pid::from_raw(sandbox.read("pid").trim().parse().unwrap()).unwrap();
    rustix::process::kill_process(child, rustix::process::Signal::KILL).unwrap();
    run.exits(3).says("outlived the application");
    assert_eq!((markers(&sandbox), &sandbox.exported().health()["status"]), (vec!["early".into()], &"partial".into()));
}
