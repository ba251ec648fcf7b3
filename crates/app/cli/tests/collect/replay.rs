//! A capture's host records and device bytes, passed through the library again, give the same tables.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::examples::make_train;
use crate::records::{slices, stream};
use crate::sandbox::{Sandbox, entries, name, program, succeed};
use crate::support::{read_json, reference};

const CHANNELS: [(&str, u32); 5] =
    [("ts_track", 44), ("l2_cache", 47), ("stars_soc", 50), ("ffts_profile", 53), ("lpm", 132)];
/// They say when a capture was made, and the records' times are those of the original.
const CLOCK_FILES: [&str; 4] = ["start_info", "end_info", "host_start.log", "dev_start.log"];

fn kilohertz(megahertz: &Value) -> String {
    (megahertz.as_str().unwrap().parse().unwrap_or(0.0) * 1000.0_f64).round().to_string()
}

/// Collects into `out`, with the original's configuration and a mock of its hardware.
fn replay(sandbox: &Sandbox, original: &Path) {
    let device = entries(original).into_iter().find(|path| name(path).starts_with("device_")).unwrap();
    let id = &name(&device)["device_".len()..];
    let served = tempfile::tempdir().unwrap();
    for name in slices(&device).keys() {
        let (_, channel) = CHANNELS.iter().find(|(start, _)| name.starts_with(start)).expect(name);
        fs::write(served.path().join(format!("{id}.{channel}")), stream(&device, name)).unwrap();
    }
    let (info, mut config) =
        (read_json(&device.join(format!("info.json.{id}"))), read_json(&device.join("sample.json")));
    (config["result_dir"], config["msprofBinPid"]) = ("out".into(), (-1).into());
    let hardware = &info["DeviceInfo"][0];
    let environment = [
        ("PROFILER_SAMPLECONFIG", config.to_string()),
        ("MOCK_CHIP", info["platform_version"].as_str().unwrap().into()),
        ("MOCK_CHANNELS", CHANNELS.map(|(_, channel)| channel.to_string()).join(",")),
        ("MOCK_CORES", format!("{},{}", hardware["ai_core_num"], hardware["aiv_num"])),
        ("MOCK_CORE_MHZ", hardware["aic_frequency"].as_str().unwrap().into()),
        ("MOCK_DEVICES", "8".into()),
        ("MOCK_HOST_KHZ", kilohertz(&info["CPU"][0]["Frequency"])),
        ("MOCK_TIMER_KHZ", kilohertz(&hardware["hwts_frequency"])),
    ];
    let mut files: Vec<_> = slices(&original.join("host")).into_values().flatten().collect();
    files.sort_by_key(|file| !name(file).contains("_dic"));
    succeed(
        sandbox.command(sandbox.path("replay")).envs(environment).env("MOCK_DATA", served.path()).arg(id).args(files),
    );

    let clock_files = |folder: &Path| {
        entries(folder).into_iter().filter(|file| CLOCK_FILES.iter().any(|clock| name(file).starts_with(clock)))
    };
    for folder in [original.join("host"), device] {
        let replayed = sandbox.capture().join(name(&folder));
        clock_files(&replayed).for_each(|file| fs::remove_file(file).unwrap());
        clock_files(&folder).for_each(|file| fs::write(replayed.join(name(&file)), fs::read(&file).unwrap()).unwrap());
    }
}

/// The exported CSV files by the start of their names, without the time in them.
fn tables(capture: &Path) -> BTreeMap<String, String> {
    let table = |path: PathBuf| {
        let stem = name(&path).strip_suffix(".csv")?.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
        Some((stem.to_owned(), fs::read_to_string(&path).unwrap()))
    };
    entries(&capture.join("mindstudio_profiler_output")).into_iter().filter_map(table).collect()
}

fn check(sandbox: &Sandbox, original: &Path) {
    sandbox.clear();
    replay(sandbox, original);
    let exported = |capture: &Path| {
        let output = tempfile::tempdir().unwrap();
        succeed(sandbox.npuprof().arg("export").arg(capture).arg("-o").arg(output.path()));
        tables(output.path())
    };
    let (expected, replayed) = (exported(original), exported(&sandbox.capture()));
    assert!(expected.get("op_summary").is_some_and(|rows| rows.lines().count() > 1), "{}", original.display());
    assert!(replayed.keys().eq(expected.keys()), "{}: {:?}", original.display(), replayed.keys());
    for (table, rows) in expected {
        assert_eq!(replayed[&table].lines().count(), rows.lines().count(), "{table} of {}", original.display());
        replayed[&table].lines().zip(rows.lines()).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{table}"));
    }
}

fn with_replay() -> Sandbox {
    let sandbox = Sandbox::with_npu();
    sandbox.compile(&program("replay.c"), "replay", &["-lprofapi"]);
    sandbox
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn real_captures() {
    let cases = reference("captures");
    let sandbox = with_replay();
    for case in ["310b", "910b-2025", "910b-attention", "910b-div", "910b-l2cache", "910b-pypto", "910b-torch-add"] {
        check(&sandbox, &entries(&cases.join(format!("real-{case}/capture")))[0]);
    }
}

#[test]
fn a_capture_of_the_stand_in_graph_engine() {
    let sandbox = with_replay();
    make_train(&sandbox);
    succeed(sandbox.command(sandbox.path("build/train")).args(["options", "original"]));
    check(&sandbox, &entries(&sandbox.path("original"))[0]);
}
