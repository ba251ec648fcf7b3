//! Exports that are stopped, starved of space, or run while something else changes the capture.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::{Child, Stdio};
use std::thread;
use std::time::Duration;

use npuprof_base::health::Status;
use npuprof_capture::{LoadOptions, Profile};
use npuprof_format::layout::Capture;
use npuprof_sim::Job;
use rustix::process::{Pid, Signal, kill_process};

use crate::export::{Export, npuprof_after};
use crate::inputs::{Input, TASK_LOG, contents};
use crate::support::command;

fn start_export(capture: &Path) -> Child {
    command().arg("export").arg(capture).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn end_of(export: Child, capture: &Path) -> Export {
    let done = export.wait_with_output().unwrap();
    let [stdout, stderr] = [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Export { folder: capture.into(), code: done.status.code().unwrap_or(-1), stdout, stderr }
}

#[test]
fn running_out_of_space_leaves_the_earlier_outputs_as_they_were() {
    let (input, _) = Input::of(&Job::default());
    Export::of(&input.path).complete(&[]);
    let before = contents(&input.path);
    // A limit on file sizes makes a write fail midway, as a full disk does, and needs no privileges.
    let mut command = npuprof_after("ulimit -f 40");
    let export = Export::by(command.args(["export", "--force"]).arg(&input.path), &input.path);
    assert!(export.code == 1 && export.stderr.contains("free some space"), "{export:#?}");
    assert!(contents(&input.path) == before);
}

/// An export that got `signal` while it wrote its files.
fn interrupted(signal: Signal) -> (Input, Export) {
    let attempt = |doubling: u32| {
        let (input, _) = Input::of(&Job { kernels: 1000 << doubling, ..Job::default() });
        let mut child = start_export(&input.path);
        while !input.path.join(".npuprof-partial/0").exists() {
            if child.try_wait().unwrap().is_some() {
                return None;
            }
            thread::sleep(Duration::from_millis(1));
        }
        kill_process(Pid::from_child(&child), signal).unwrap();
        let export = end_of(child, &input.path);
        // On a busy machine the export may win the race.
        export.files("op_summary", "csv").is_empty().then_some((input, export))
    };
    (0..6).find_map(attempt).expect("no export stopped at the signal")
}

fn names_beside_raw_data(capture: &Path) -> Vec<String> {
    contents(capture).into_keys().filter(|name| !name.starts_with("host/") && !name.starts_with("device_0/")).collect()
}

#[test]
fn ctrl_c_leaves_nothing_behind() {
    let (input, export) = interrupted(Signal::INT);
    assert_eq!(export.code, 130, "{export:#?}");
    assert_eq!(names_beside_raw_data(&input.path), [""; 0]);
}

#[test]
fn a_killed_export_leaves_nothing_in_sight_and_the_next_one_tidies_up() {
    let (input, _) = interrupted(Signal::KILL);
    assert_eq!(names_beside_raw_data(&input.path).iter().find(|name| !name.starts_with('.')), None);
    assert_eq!(Export::of(&input.path).complete(&[]).kernels(), input.kernels);
    assert!(!input.path.join(".npuprof-partial").exists());
}

#[test]
fn exports_of_one_capture_at_once_all_succeed_and_leave_one_set_of_outputs() {
    let (input, _) = Input::of(&Job::default());
    let exports = [(); 3].map(|()| start_export(&input.path)).map(|child| end_of(child, &input.path));
    for export in exports {
        assert_eq!(export.complete(&[]).kernels(), input.kernels);
    }
}

#[test]
fn a_closed_pipe_on_stdout_is_no_error_and_costs_no_output() {
    let input = Input::plain(3);
    for words in ["check", "check --json", "query", "query --json", "export --help", "export"] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let run = Export::by(command().args(words.split(' ')).arg(&input.path).stdout(writer), &input.path);
        assert_eq!((run.code, &*run.stderr), (0, ""), "{words}");
        if words == "export" {
            assert_eq!(run.kernels(), input.kernels);
        }
    }
}

#[test]
fn an_input_that_shrinks_after_it_was_listed_is_a_loss() {
    let input = Input::plain(200);
    let listed = Capture::open(&input.path).unwrap();
    File::options().write(true).open(input.path.join(TASK_LOG)).unwrap().set_len(4096).unwrap();
    fs::remove_file(input.path.join("host/data/aging.additional.tensor_info.slice_0")).unwrap();
    let report = Profile::read(listed, &LoadOptions::default()).unwrap().health.report();
    assert_eq!(report.status, Status::Partial);
    assert!(report.losses().any(|loss| loss.file == TASK_LOG && loss.cause.contains("shrank")), "{report:#?}");
    assert!(report.losses().any(|loss| loss.file.contains("tensor_info")), "{report:#?}");
}
