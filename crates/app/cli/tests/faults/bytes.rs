//! Slices and records that are out of order, cut, overwritten or gone.

use std::fs;

use npuprof_sim::system::{self, Load};
use npuprof_sim::{ASCEND_910A, ASCEND_950, Job, Setup};

use crate::export::{Export, sorted};
use crate::inputs::{Input, TASK_LOG, contents, put};

/// The size of a record of the task log. Each kernel has two.
const RECORD: usize = 64;

fn log_slice(number: usize) -> String {
    TASK_LOG.replace("slice_0", &format!("slice_{number}"))
}

#[test]
fn slices_past_9_with_records_split_between_them_are_joined() {
    let (input, _) = Input::of(&Job { kernels: 60, slice_bytes: Some(333), ..Job::default() });
    assert!(input.path.join(log_slice(20)).exists());
    assert_eq!(Export::of(&input.path).complete(&[]).kernels(), input.kernels);
}

#[test]
fn records_out_of_order_across_slices_are_put_right() {
    // A multiple of every record's size.
    let input = Input::sliced(64, 1280);
    let files = contents(&input.path);
    for first in files.keys().filter(|name| name.ends_with(".slice_0") && !name.contains("_dic")) {
        let second = first.replace("slice_0", "slice_1");
        if let Some(bytes) = files.get(&second) {
            put(&input.path.join(first), bytes);
            put(&input.path.join(&second), &files[first]);
        }
    }
    assert_eq!(Export::of(&input.path).complete(&[]).kernels(), input.kernels);
}

#[test]
fn slices_that_the_storage_limit_removed_cost_only_their_records() {
    // What is left begins in the middle of the fourth kernel's end.
    let input = Input::sliced(20, 250);
    (0..2).for_each(|number| input.remove(&log_slice(number)));
    let export = Export::of(&input.path);
    export.lost("slices-aged-out", &log_slice(2));
    assert_eq!(export.kernels(), input.kernels[4..]);
}

#[test]
fn a_slice_that_is_missing_from_the_middle_costs_only_its_records() {
    let input = Input::sliced(20, 4 * RECORD);
    input.remove(&log_slice(3));
    let export = Export::of(&input.path);
    export.lost("missing-slice", &log_slice(4));
    assert_eq!(export.kernels(), input.without(&[6, 7]));
}

#[test]
fn a_bad_magic_number_costs_one_record() {
    for (setup, file, record) in [
        (Setup::default(), TASK_LOG, RECORD),
        (Setup::on(ASCEND_950), TASK_LOG, 32),
        (Setup::on(ASCEND_910A), "device_0/data/hwts.data.0.slice_0", RECORD),
    ] {
        let input = Input::scripted(setup, |script| (0..10).for_each(|slot| script.kernel(slot)));
        input.edit(file, |bytes| bytes[8 * record + 2] ^= 0xFF);
        let export = Export::of(&input.path);
        assert_eq!(export.lost("garbage", file), Some(8 * record as u64));
        assert_eq!(export.kernels(), input.without(&[4]));
    }
}

#[test]
fn the_next_good_record_is_found_at_any_offset_in_every_host_file() {
    let files = [
        ("aging.api_event.data", 40),
        ("aging.compact.task_track", 64),
        ("aging.compact.node_basic_info", 64),
        ("aging.additional.tensor_info", 256),
    ];
    for (stem, record) in files {
        let (input, file) = (Input::plain(10), format!("host/data/{stem}.slice_0"));
        input.rewrite(&file, |bytes| drop(bytes.splice(5 * record..5 * record, vec![0xEE; record + 13])));
        let export = Export::of(&input.path);
        assert_eq!(export.lost("garbage", &file), Some(5 * record as u64));
        assert_eq!(export.kernels(), input.kernels, "with garbage in {stem}");
    }
}

#[test]
fn seven_bytes_cut_from_the_task_log_cost_one_kernel() {
    let input = Input::plain(10);
    input.rewrite(TASK_LOG, |bytes| bytes.truncate(bytes.len() - 7));
    let export = Export::of(&input.path);
    assert_eq!(export.lost("cut-record", TASK_LOG), Some(19 * RECORD as u64));
    assert_eq!(export.kernels(), input.kernels[..9]);
}

/// Asserts that zeros at the end of every data file are reported for each, and change no table.
fn assert_zero_tails_are_told(input: &Input) {
    let files: Vec<_> = contents(&input.path).into_keys().filter(|name| name.ends_with(".slice_0")).collect();
    let tables =
        || sorted(contents(&input.path).into_iter().filter(|(name, _)| name.ends_with(".csv")).map(|(_, text)| text));
    let sound = Export::of(&input.path).complete(&[]);
    let truth = tables();
    sound.discard();
    files.iter().for_each(|file| input.rewrite(file, |bytes| bytes.extend([0; 4096])));
    let export = Export::of(&input.path);
    let health = export.health();
    let is_told = |file: &String| {
        let findings = health["findings"].as_array().unwrap();
        findings.iter().any(|found| found["file"] == *file && (found["code"] == "zeros" || found["code"] == "garbage"))
    };
    assert_eq!(files.iter().filter(|file| !is_told(file)).collect::<Vec<_>>(), [""; 0]);
    assert_eq!(export.kernels(), input.kernels);
    assert!(tables() == truth);
}

#[test]
fn zero_filled_tails_of_a_job_are_reported_and_add_no_rows() {
    assert_zero_tails_are_told(&Input::of(&Job { kernels: 30, ranks: 2, ..Job::default() }).0);
}

#[test]
fn zero_filled_tails_of_system_samples_are_reported_and_add_no_rows() {
    assert_zero_tails_are_told(&Input::scripted(Setup::default(), |script| {
        script.kernel(0);
        system::sample_device(&mut script.capture, Load::default(), 3);
        system::sample_host(&mut script.capture, Load::default(), 3);
    }));
}

#[test]
fn an_empty_file_is_a_loss_only_if_it_should_hold_something() {
    let input = Input::plain(5);
    put(&input.path.join("device_0/data/ts_track.data.0.slice_0"), "");
    let sound = Export::of(&input.path).complete(&[]);
    assert_eq!(sound.kernels(), input.kernels);
    sound.discard();

    input.rewrite(TASK_LOG, Vec::clear);
    let export = Export::of(&input.path);
    export.lost("no-task-log", "stars_soc");
    assert_eq!(export.table("api_statistic")[0]["Count"], "5");
    assert!(export.health()["absent"].to_string().contains("op_summary"), "{}", export.health());
}

#[test]
fn a_size_that_disagrees_with_the_done_file_is_reported() {
    let input = Input::plain(10);
    fs::write(input.path.join(format!("{TASK_LOG}.done")), "filesize:128\n").unwrap();
    assert_eq!(Export::of(&input.path).complete(&["long-file"]).kernels(), input.kernels);

    let input = Input::plain(10);
    input.edit(TASK_LOG, |bytes| bytes.truncate(12 * RECORD));
    let export = Export::of(&input.path);
    assert_eq!(export.lost("short-file", TASK_LOG), Some(12 * RECORD as u64));
    assert_eq!(export.kernels(), input.kernels[..6]);
}

#[test]
fn records_that_a_newer_cann_made_longer_are_read() {
    let input = Input::plain(10);
    for (file, record) in [(TASK_LOG, RECORD), ("host/data/aging.compact.task_track.slice_0", 64)] {
        let longer = |bytes: &[u8]| bytes.chunks(record).flat_map(|known| [known, &[0x11; 24]].concat()).collect();
        input.rewrite(file, |bytes| *bytes = longer(bytes));
    }
    assert_eq!(Export::of(&input.path).complete(&["longer-records"]).kernels(), input.kernels);
}

#[test]
fn records_and_files_of_unknown_kinds_are_notes() {
    let input = Input::plain(3);
    input.rewrite(TASK_LOG, |bytes| {
        bytes.extend_from_within(..RECORD);
        bytes[6 * RECORD] = 61;
    });
    put(&input.path.join("device_0/data/novelty.data.0.slice_0"), [1; 100]);
    assert_eq!(Export::of(&input.path).complete(&["unknown-file", "unknown-record"]).kernels(), input.kernels);
}
