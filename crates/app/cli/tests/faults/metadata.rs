//! Metadata files that are missing, corrupt or incomplete.

use std::fs;

use npuprof_sim::{Clocks, Job, SECOND, Setup};
use serde_json::json;

use crate::export::Export;
use crate::inputs::{Input, TASK_LOG, contents, epoch, launch_in, put};

const INFO_FILES: [&str; 2] = ["host/info.json", "device_0/info.json.0"];

fn launches(export: &Export) -> Vec<i64> {
    export.select("SELECT startNs FROM CANN_API ORDER BY 1").into_iter().map(|(start,)| start).collect()
}

#[test]
fn a_host_with_no_cpu_frequency_stamps_with_its_monotonic_clock() {
    let setup = Setup { clocks: Clocks { host_hz: None, ..Clocks::default() }, ..Setup::default() };
    for cpu in [json!([{"Frequency": ""}]), json!([{"Id": 0}]), json!([]), json!(null)] {
        let input = Input::scripted(setup.clone(), |script| {
            script.capture.info.insert("CPU".into(), cpu);
            (0..2).for_each(|slot| script.kernel(slot));
        });
        let export = Export::of(&input.path).complete(&[]);
        assert_eq!(export.kernels(), input.kernels);
        assert_eq!(launches(&export), [0, 1].map(|slot| epoch(launch_in(slot).start)));
    }
}

#[test]
fn a_cpu_frequency_that_was_lost_is_estimated() {
    let input = Input::plain(3);
    INFO_FILES.iter().for_each(|file| input.rewrite_json(file, |info| info["CPU"][0]["Frequency"] = "".into()));
    let export = Export::of(&input.path).complete(&["clock-rate-estimated"]);
    assert_eq!(export.kernels(), input.kernels);
    let error = launches(&export)[2] - epoch(launch_in(2).start);
    assert!(error.abs() < launch_in(2).start / 1000, "{error} ns off");
}

#[test]
fn another_folder_stands_in_for_a_missing_or_corrupt_file() {
    let files =
        ["info.json", "sample.json", "start_info", "end_info", "host_start.log"].map(|name| format!("host/{name}"));
    let on_device = ["info.json.0", "sample.json", "start_info.0", "end_info.0"].map(|name| format!("device_0/{name}"));
    let job = Job { kernels: 15, ..Job::default() };
    let sound = launches(&Export::of(&Input::of(&job).0.path));
    for file in files.iter().chain(&on_device) {
        for corrupt in [false, true] {
            let (input, _) = Input::of(&job);
            if corrupt {
                input.edit(file, |bytes| bytes.fill(0xFF));
            } else {
                input.remove(file);
            }
            let export = Export::of(&input.path);
            assert_eq!((export.kernels(), &launches(&export)), (input.kernels, &sound), "without {file}");
            let health = export.health();
            let named = health["findings"].as_array().unwrap().iter().any(|finding| finding["file"] == **file);
            assert!(named, "without {file}: {health:#}");
            // Only a device's own file tells how many cores it has.
            if file != INFO_FILES[1] {
                export.complete(&["metadata-borrowed"]);
            }
        }
    }
}

#[test]
fn calls_that_precede_a_borrowed_start_are_a_loss() {
    let input = Input::plain(3);
    let later = (launch_in(1).start / 1000) as u64;
    input.rewrite_json("device_0/start_info.0", |start| {
        for (key, by) in [("collectionTimeBegin", later), ("clockMonotonicRaw", later * 1000)] {
            start[key] = (start[key].as_str().unwrap().parse::<u64>().unwrap() + by).into();
        }
    });
    input.edit("host/start_info", |bytes| bytes.fill(0xFF));
    let export = Export::of(&input.path);
    export.lost("start-guessed", "host/start_info");
    assert_eq!(launches(&export), [1, 2].map(|slot| epoch(launch_in(slot).start)));
}

#[test]
fn without_the_device_s_clock_durations_hold_and_the_doubt_is_told() {
    let input = Input::plain(3);
    input.remove("device_0/dev_start.log.0");
    let export = Export::of(&input.path);
    export.lost("clock-guessed", "dev_start.log.0");
    let shown = export.kernels().into_iter().map(|kernel| (kernel.name, kernel.duration));
    assert!(shown.eq(input.kernels.into_iter().map(|kernel| (kernel.name, kernel.duration))));
}

#[test]
fn a_clock_file_that_is_cut_inside_a_number_is_not_believed() {
    let input = Input::plain(3);
    input.edit("device_0/dev_start.log.0", |bytes| bytes.truncate(bytes.len() - 4));
    let export = Export::of(&input.path);
    export.lost("clock-guessed", "dev_start.log.0");
    assert!((export.kernels()[0].start - input.kernels[0].start).abs() < SECOND);
}

#[test]
fn a_capture_with_no_end_info_is_exported_as_unfinished() {
    let input = Input::plain(3);
    ["host/end_info", "device_0/end_info.0"].iter().for_each(|file| input.remove(file));
    let export = Export::of(&input.path);
    export.lost("unfinished", "end_info");
    assert_eq!(export.kernels(), input.kernels);
    assert_eq!(Export::with(&input.path, &["--allow-partial"]).code, 0);
}

#[test]
fn a_capture_that_is_still_being_written_is_exported_again_once_it_is_whole() {
    let input = Input::plain(10);
    let whole = contents(&input.path);
    let comes_later = |name: &&String| name.contains("end_info") || name.ends_with("slice_0.done");
    whole.keys().filter(comes_later).for_each(|name| fs::remove_file(input.path.join(name)).unwrap());
    input.edit(TASK_LOG, |bytes| bytes.truncate(8 * 64 + 30));
    let export = Export::of(&input.path);
    export.lost("unfinished", "end_info");
    assert_eq!(export.kernels(), input.kernels[..4]);

    whole.iter().for_each(|(name, bytes)| put(&input.path.join(name), bytes));
    assert_eq!(Export::of(&input.path).complete(&[]).kernels(), input.kernels);
}

#[test]
fn a_device_folder_with_no_data_does_not_harm_the_others() {
    let input = Input::scripted(Setup { device: 1, ..Setup::default() }, |script| {
        script.kernel(0);
        script.capture.use_device(0);
    });
    let sound = Export::of(&input.path).complete(&[]);
    assert_eq!(sound.kernels(), input.kernels);
    sound.discard();

    fs::create_dir(input.path.join("device_7")).unwrap();
    let export = Export::of(&input.path);
    assert!(matches!(export.code, 0 | 3), "{export:#?}");
    assert_eq!(export.kernels(), input.kernels);
}

#[test]
fn a_lost_folder_is_reported_and_the_other_is_used() {
    let input = Input::plain(3);
    fs::remove_dir_all(input.path.join("device_0")).unwrap();
    let export = Export::of(&input.path);
    export.lost("no-device-folder", "device_0");
    assert_eq!(launches(&export).len(), 3);

    let input = Input::plain(3);
    fs::remove_dir_all(input.path.join("host")).unwrap();
    let export = Export::of(&input.path);
    export.lost("no-task-track", "stars_soc");
    let starts: Vec<_> = input.kernels.iter().map(|kernel| (kernel.start,)).collect();
    assert_eq!(export.select::<(i64,)>("SELECT startNs FROM TASK ORDER BY 1"), starts);
}

#[test]
fn the_collector_s_word_of_a_loss_counts_even_if_the_disk_had_no_room_for_its_text() {
    for (word, cause) in [("device 0 did not start hbm\r\n", "did not start hbm"), ("", "as on a full disk")] {
        let (input, file) = (Input::plain(2), "device_0/npuprof_losses.txt");
        std::fs::write(input.path.join(file), word).unwrap();
        let export = Export::of(&input.path);
        export.lost("collector-lost", file);
        assert!(export.stderr.contains(cause) && export.kernels() == input.kernels, "{export:#?}");
    }
}
