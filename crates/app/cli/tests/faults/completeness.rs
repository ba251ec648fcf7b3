//! Records that are gone without a trace in their own files.

use std::fs;
use std::path::Path;

use npuprof_base::intervals::Interval;
use npuprof_capture::{LoadOptions, Profile};
use npuprof_format::host::level;
use npuprof_sim::{Core, Job, Operator, Setup, Span, TaskKind, Time, US, torch};
use serde_json::Value;

use crate::export::Export;
use crate::inputs::{Input, STREAM, TASK_LOG, contents, epoch, launch_in, run_in};
use crate::support::npuprof;

/// The status, and each finding as its code and cause.
fn check(path: &Path) -> (String, Vec<String>) {
    let health = npuprof("check DIR --json", path).json();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let finding =
        |found: &Value| format!("{} {}: {}", text(&found["code"]), text(&found["file"]), text(&found["cause"]));
    (text(&health["status"]), health["findings"].as_array().unwrap().iter().map(finding).collect())
}

#[track_caller]
fn assert_finds(path: &Path, status: &str, words: &[&str]) {
    let (found, findings) = check(path);
    let has_all = findings.iter().any(|finding| words.iter().all(|word| finding.contains(word)));
    assert!(found == status && has_all, "{words:?}: {found} with {findings:#?}");
}

fn holes(path: &Path) -> Vec<Interval> {
    Profile::load(path, &LoadOptions::default()).unwrap().devices.remove(0).holes
}

/// Forty kernels, of which the device logs none in `unlogged`. With `waits` the host then waits for them.
fn with_unlogged(unlogged: std::ops::Range<Time>, waits: bool) -> Input {
    Input::scripted(Setup::default(), |script| {
        for slot in 0..40 {
            if unlogged.contains(&slot) {
                script.launch(&format!("unlogged{slot}"), slot);
            } else {
                script.kernel(slot);
            }
        }
        if waits {
            script.capture.call(level::ACL, "aclrtSynchronizeStream", launch_in(40));
        }
    })
}

#[test]
fn unlogged_kernels_are_a_note_at_an_edge_and_a_loss_in_the_middle() {
    for (unlogged, waits, status, code) in [
        (0..2, true, "complete", "kernel-unlogged"),
        (20..22, true, "partial", "kernel-lost"),
        (38..40, false, "complete", "kernel-unlogged"),
        (38..40, true, "partial", "kernel-lost"),
        (10..40, false, "partial", "kernel-lost"),
    ] {
        let input = with_unlogged(unlogged.clone(), waits);
        let (count, first) =
            (format!(" {} kernels", unlogged.end - unlogged.start), format!("unlogged{}", unlogged.start));
        assert_finds(&input.path, status, &[code, &count, &first]);
        let holes = holes(&input.path);
        let is_in_hole = |slot| {
            holes.iter().any(|hole| hole.start <= epoch(run_in(slot).start) && epoch(run_in(slot).end) <= hole.end)
        };
        assert_eq!((0..40).filter(|&slot| is_in_hole(slot)).collect::<Vec<_>>(), Vec::from_iter(unlogged));
    }
}

#[test]
fn a_host_that_is_far_ahead_of_a_busy_device_at_the_stop_has_lost_nothing() {
    let input = Input::scripted(Setup::default(), |script| {
        script.kernel(0);
        let running = script.launch("long", 1);
        script.capture.log(running, TaskKind::VECTOR_CORE, npuprof_sim::Edge::Start, run_in(1).start);
        (2..40).for_each(|slot| _ = script.launch("queued", slot));
    });
    Export::of(&input.path).complete(&["kernel-unlogged", "task-at-edge"]);
}

#[test]
fn lost_bytes_and_lost_launches_leave_holes() {
    assert_eq!(holes(&Input::plain(10).path), []);
    let input = Input::plain(10);
    input.rewrite(TASK_LOG, |bytes| bytes[8 * 64..12 * 64].fill(0));
    assert_eq!(holes(&input.path), [Interval { start: epoch(run_in(3).end), end: epoch(run_in(6).start) }]);

    let input = Input::plain(10);
    input.rewrite("host/data/aging.compact.task_track.slice_0", |bytes| drop(bytes.drain(4 * 64..5 * 64)));
    assert_finds(&input.path, "partial", &["launch-lost", " 1 kernel,"]);
    assert_eq!(holes(&input.path), [Interval { start: epoch(run_in(4).start), end: epoch(run_in(4).end) }]);
}

#[test]
fn a_stream_or_its_last_slices_that_went_with_their_done_files_are_a_loss() {
    let job = Job { kernels: 60, ranks: 2, layers: 1, slice_bytes: Some(1280), ..Job::default() };
    let (input, _) = Input::of(&job);
    let files = contents(&input.path);
    let streams =
        ["stars_soc.", "ffts_profile", "task_track", "api_event", "node_basic_info", "hccl_info", "tensor_info"];
    for (stream, is_whole) in streams.into_iter().flat_map(|stream| [(stream, true), (stream, false)]) {
        let number = |name: &str| name.trim_end_matches(".done").rsplit('_').next().unwrap().parse::<usize>().unwrap();
        let own = || files.iter().filter(|(name, _)| name.contains(stream));
        let kept = if is_whole { 0 } else { own().count() / 4 };
        let gone = || own().filter(|(name, _)| number(name) >= kept);
        gone().for_each(|(name, _)| fs::remove_file(input.path.join(name)).unwrap());
        let (status, findings) = check(&input.path);
        // A job whose kernels report no tensors looks the same.
        let expected = if (stream, is_whole) == ("tensor_info", true) { "complete" } else { "partial" };
        assert!(status == expected && !findings.is_empty(), "{stream} from slice {kept}: {status}, {findings:#?}");
        gone().for_each(|(name, bytes)| fs::write(input.path.join(name), bytes).unwrap());
    }
}

#[test]
fn a_pytorch_profile_without_one_of_its_parts_is_partial_and_blames_no_option() {
    let job = Job { kernels: 20, layers: 1, ..Job::default() };
    for (part, code) in [
        ("/data/", "no-raw-data"),
        ("FRAMEWORK/", "missing-activity"),
        ("op_range", "op_range"),
        ("op_mark", "op_mark"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        torch::write(&job, folder.path()).unwrap();
        let absent = || npuprof("check DIR --json", folder.path()).json()["absent"].as_array().unwrap().clone();
        let before = absent();
        let files = contents(folder.path()).into_keys().filter(|name| name.contains(part));
        files.for_each(|name| fs::remove_file(folder.path().join(name)).unwrap());
        assert_finds(folder.path(), "partial", &[code]);
        for absence in absent().iter().filter(|absence| !before.contains(absence)) {
            let why = absence["why"].as_str().unwrap();
            assert!(!why.contains('=') && !why.contains("ProfilerActivity"), "without {part}: {absence}");
        }
    }
}

#[test]
fn an_empty_info_file_of_a_device_is_a_loss() {
    for text in ["", "{}"] {
        let input = Input::plain(3);
        input.rewrite("device_0/info.json.0", |bytes| *bytes = text.into());
        assert_finds(&input.path, "partial", &["no-device-info"]);
    }
}

#[test]
fn a_job_that_died_before_it_wrote_its_dictionaries_has_all_its_kernels() {
    let (input, _) = Input::of(&Job { kernels: 30, ..Job::default() });
    ["hash_dic", "type_info_dic"]
        .iter()
        .for_each(|name| input.remove(&format!("host/data/unaging.additional.{name}.slice_0")));
    let export = Export::of(&input.path);
    export.lost("no-dictionary", "hash_dic");
    let times =
        |kernels: &[crate::export::Kernel]| kernels.iter().map(|one| (one.start, one.duration)).collect::<Vec<_>>();
    assert_eq!(times(&export.kernels()), times(&input.kernels));
    assert_eq!(export.table("op_summary")[1]["Input Shapes"], "\"1024,4096;4096\"");
}

#[test]
fn kernels_without_tensors_are_counted_and_named() {
    let input = Input::scripted(Setup::default(), |script| {
        script.kernel(0);
        let bare = Operator::new("Scale", Core::Vector);
        (1..3).for_each(|slot| {
            _ = script.capture.kernel(&bare, STREAM, launch_in(slot), Span::new(run_in(slot).start, US))
        });
    });
    assert_finds(&input.path, "complete", &["kernel-no-tensors", "2 kernels", "Scale"]);
}
