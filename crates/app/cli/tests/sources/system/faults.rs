//! Samples that are missing, impossible or damaged.

use std::fs;

use npuprof_sim::system::{Load, sample_device, sample_host};
use npuprof_sim::{ASCEND_310P, ASCEND_910B, ASCEND_950};

use super::{SAMPLES, exported, written};
use crate::support::{Exported, npuprof};

#[test]
fn a_source_that_was_switched_on_and_has_no_data_gets_a_reason() {
    let (_dir, out) = exported(ASCEND_310P, |capture| {
        sample_device(capture, Load::default(), 2);
        capture.set("hbmProfiling", "on");
    });
    let absent = out.health()["absent"].to_string();
    assert!(absent.contains("hbmProfiling is on in sample.json, but device_3 has no such data"), "{absent}");
    assert!(!absent.contains("roce") && !absent.contains("ddr"), "{absent}");
    assert_eq!((out.codes(), &out.health()["status"]), (vec!["no-samples".into()], &"complete".into()));
}

#[test]
fn memory_samples_are_expected_under_the_switch_that_every_cann_writes() {
    let (_dir, out) = exported(ASCEND_910B, |capture| {
        sample_host(capture, Load::default(), 2);
        capture.set("hardware_mem", "on");
    });
    let findings = out.health()["findings"].to_string();
    assert!(findings.contains("no samples for npu_mem,") && findings.contains("for npu_module_mem,"), "{findings}");
}

#[test]
fn samples_that_only_one_of_two_devices_has_are_a_loss() {
    let dir = written(ASCEND_910B, |capture| {
        sample_device(capture, Load::default(), 2);
        capture.use_device(4);
        capture.reach(3_000_000_000);
        sample_device(capture, Load::default(), 2);
    });
    npuprof("check DIR", dir.path()).exits(0);
    for file in fs::read_dir(dir.path().join("device_4/data")).unwrap().map(Result::unwrap) {
        if file.file_name().to_string_lossy().starts_with("hbm.") {
            fs::remove_file(file.path()).unwrap();
        }
    }
    let report = npuprof("check DIR --json", dir.path()).exits(3).json().to_string();
    let cause = "it has no samples for hbm, although hbmProfiling is on in sample.json and device_3 has some";
    assert!(report.contains("missing-samples") && report.contains(cause), "{report}");
}

#[test]
fn a_total_that_fell_gives_no_rate() {
    let (_dir, out) = exported(ASCEND_910B, |capture| {
        let totals = [(4, 5 << 20), (5, 7 << 20), (6, 1 << 20), (7, 5 << 20), (8, 6 << 20)];
        for (second, total) in totals {
            capture.append_device("hccs.data", format!("8638{second}:000000000 {total} {total}\n").as_str());
        }
    });
    out.has_rows("SELECT txThroughput >> 20 FROM HCCS", &["2", "4"]);
    assert_eq!(out.codes(), ["counter-reset"]);
}

#[test]
fn a_negative_size_is_flagged_and_not_printed() {
    let (_dir, out) = exported(ASCEND_910B, |capture| {
        for bytes in [4096, u64::MAX - 4095] {
            capture.append_device("npu_module_mem.data", &[3, capture.host_ticks(1000), bytes]);
        }
    });
    out.has_summary("npu_module_mem", "Component|Total Reserved(KB)", &["HCCL|4"]);
    assert_eq!(out.codes(), ["impossible-sample"]);
}

#[test]
fn what_a_newer_collector_writes_is_named_and_the_rest_is_exported() {
    let (_dir, out) = exported(ASCEND_950, |capture| {
        capture.info.insert("version".into(), "3.0".into());
        sample_device(capture, Load::default(), 2);
        capture.append_device("stars_soc_profile.data", &[0x6BD3_003Cu64, 0, 0, 0, 0, 0, 0, 0]);
        capture.append_device("dvpp.data", "engines: 4\n");
    });
    let mut codes = out.codes();
    codes.sort();
    codes.dedup();
    assert_eq!(codes, ["unknown-layout", "unknown-line", "unknown-record"]);
    out.has_summary("dvpp", "All Frame", &["10"]);
}

#[test]
fn check_finds_damage_without_exporting() {
    let dir = written(ASCEND_910B, |capture| {
        capture.append_device("hccs.data", "86384:000000000 1 1\n");
        capture.append_device("hccs.data", "\0\0\0\0\n86385:000000000 2 2\n");
    });
    let report = npuprof("check DIR --json", dir.path()).exits(3).stdout;
    assert!(report.contains("garbage") && report.contains("hccs.data.3.slice_0"), "{report}");
}

#[test]
fn a_line_that_a_killed_collector_left_unfinished_is_not_used() {
    let dir = written(ASCEND_910B, |capture| sample_host(capture, Load::default(), 1));
    let file = dir.path().join("host/data/host_mem.data.slice_0");
    fs::write(&file, fs::read_to_string(&file).unwrap() + "86400040000000 1048576 52").unwrap();
    fs::remove_file(file.with_added_extension("done")).unwrap();
    npuprof("export DIR", dir.path()).exits(0);
    Exported(dir.path().into()).has_summary("host_mem_usage", "Peak Used Memory(KB)", &["2097152"]);
}

#[test]
fn extreme_values_in_any_place_never_panic() {
    for (hardware, stride, binary, text) in
        [(ASCEND_910B, 7, 0xFF, "18446744073709551615"), (ASCEND_950, 11, 0x7F, "0")]
    {
        let dir = written(hardware, |capture| {
            capture.setup.slice_bytes = 1 << 20;
            sample_device(capture, Load::default(), SAMPLES);
            sample_host(capture, Load::default(), SAMPLES);
        });
        let files = ["host", "device_3"]
            .into_iter()
            .flat_map(|folder| fs::read_dir(dir.path().join(folder).join("data")).unwrap());
        for path in files.map(|entry| entry.unwrap().path()).filter(|path| path.extension().unwrap() == "slice_0") {
            let mut bytes = fs::read(&path).unwrap();
            if bytes.contains(&0) {
                bytes.chunks_mut(8).step_by(stride).for_each(|field| field.fill(binary));
            } else {
                let old = String::from_utf8(bytes).unwrap();
                let words = old
                    .split(' ')
                    .enumerate()
                    .map(|(index, word)| if index % stride == 1 && word.parse::<u64>().is_ok() { text } else { word });
                bytes = words.collect::<Vec<_>>().join(" ").into();
            }
            fs::write(&path, bytes).unwrap();
        }
        npuprof("export DIR --allow-partial", dir.path()).exits(0);
    }
}
