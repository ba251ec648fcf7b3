//! Our calls to the driver and commands to the modules, against those of the vendor's collector.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::records::slices;
use crate::sandbox::{Sandbox, entries, name};
use crate::support::{read_json, reference};

/// The recordings' mock listed every channel but the AICPU's.
const CHANNELS: &str = "1-142,146-151";

/// Keys that name the run.
const VARYING: [&str; 4] = ["app", "host_sys_pid", "msprofBinPid", "result_dir"];
/// docs/collect-from-code.md gives the reasons. The first differs in the last commands of the call modes, the rest when
/// a call sets the hardware memory frequency.
const MODE_KEY: &str = "profMode";
const MEMORY_KEYS: [&str; 6] =
    ["ddr_profiling", "hbmProfiling", "llc_profiling", "llc_profiling_events", "memProfiling", "msprof_llc_profiling"];

/// The call as `script.cpp` takes it.
fn spell(line: &Value) -> String {
    let (call, args) = (line["call"].as_str().unwrap(), &line["args"]);
    let keys: &[&str] = match call {
        "MsprofRegisterCallback" => &["module"],
        "MsprofInit" => &["type", "options"],
        "MsprofNotifySetDevice" => &["device", "open"],
        "aclprofSetConfig" => &["type", "value"],
        _ => &["path", "devices", "metrics", "bits", "config", "message"],
    };
    let word = |value: &Value| match value {
        Value::String(text) => text.replace("/OUTPUT", "out").replace("cfg", ""),
        Value::Array(devices) => devices[0].to_string(),
        other => other.to_string(),
    };
    keys.iter().filter_map(|&key| args.get(key)).fold(call.into(), |text, value| format!("{text}|{}", word(value)))
}

fn assert_same_config(ours: &Value, theirs: &Value, mode_may_differ: bool, what: &str) {
    let keys: BTreeSet<_> = [ours, theirs].into_iter().flat_map(|config| config.as_object().unwrap().keys()).collect();
    let is_excused = |key: &str| {
        VARYING.contains(&key)
            || (key == MODE_KEY && mode_may_differ)
            || (MEMORY_KEYS.contains(&key) && theirs["hardware_mem"] == "on")
    };
    for key in keys.into_iter().filter(|key| !is_excused(key)) {
        assert_eq!(ours.get(key), theirs.get(key), "{key} of {what}");
    }
}

/// Paths below the capture, as the recording spells them.
fn files(capture: &Path) -> BTreeSet<String> {
    let mut files = BTreeSet::new();
    for folder in entries(capture).iter().filter(|folder| folder.join("data").is_dir()) {
        let is_closed = |path: &Path| path.with_added_extension("done").exists();
        let metadata = entries(folder).into_iter().filter(|path| is_closed(path));
        files.extend(metadata.map(|path| format!("{}/{}", name(folder), name(&path))));
        let closed = slices(folder).into_iter().filter(|(_, slices)| slices.iter().all(|slice| is_closed(slice)));
        files.extend(closed.map(|(stream, _)| format!("{}/data/{stream}.slice_*", name(folder))));
    }
    files
}

/// Replays a recording's calls, up to the end of its first round.
fn check(sandbox: &Sandbox, recording: &Path) {
    let text = fs::read_to_string(recording).unwrap();
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut calls: Vec<_> = lines.iter().filter(|line| line.get("call").is_some()).collect();
    calls.truncate(calls.iter().position(|line| line["call"] == "aclprofFinalize").map_or(usize::MAX, |at| at + 1));
    let chip = lines[0]["chip"].to_string();

    let mut command =
        if lines[0]["argv"].is_null() { sandbox.command(sandbox.path("script")) } else { sandbox.npuprof() };
    if !lines[0]["argv"].is_null() {
        command.args(["--collector=npuprof", "--output=out", "./script"]);
    }
    let cores = if matches!(chip.as_str(), "1" | "4") { "24,0" } else { "24,48" };
    command.envs([("MOCK_CHIP", chip.as_str()), ("MOCK_CHANNELS", CHANNELS), ("MOCK_CORES", cores)]);
    let ours = sandbox.transcribe(command.args(calls.iter().map(|line| spell(line))));

    assert_eq!(ours.results(), vec![0; calls.len()], "{}: {}", name(recording), ours.stderr);
    let mut has_listed = false;
    for (call, theirs) in ours.calls.into_iter().zip(calls) {
        let what = format!("{} in {}", theirs["call"], name(recording));
        // We list the channels again and again while we wait for the AICPU's.
        let mut effects = call.effects;
        effects
            .retain(|effect| effect["driver"] != "prof_drv_get_channels" || !std::mem::replace(&mut has_listed, true));
        // The vendor also stops channels that it did not start.
        let was_started =
            |stop: &Value| text.contains(&format!(r#"prof_drv_start","device":0,"channel":{},"#, stop["channel"]));
        let mut expected = theirs["effects"].as_array().unwrap().clone();
        expected.retain(|effect| effect["driver"] != "prof_stop" || was_started(effect));
        assert_eq!(effects.len(), expected.len(), "{what}: {effects:#?}");
        for (mut effect, expected) in effects.into_iter().zip(expected) {
            if let Some(config) = effect.get_mut("json") {
                let theirs = lines.iter().find(|line| line.get("json") == Some(&expected["json"])).unwrap();
                assert_same_config(config, &theirs["value"], expected["type"].as_u64() >= Some(2), &what);
                *config = expected["json"].clone();
            }
            assert_eq!(effect, expected, "{what}");
        }
    }
    check_capture(&sandbox.capture(), &lines, name(recording));
}

fn check_capture(capture: &Path, lines: &[Value], what: &str) {
    const FIRST: &str = "/OUTPUT/PROF_000001_*";
    let listed = lines.iter().find_map(|line| line["files"][FIRST].as_array()).unwrap();
    assert_eq!(files(capture), listed.iter().map(|file| file.as_str().unwrap().to_owned()).collect(), "{what}");
    for sample in ["host/sample.json", "device_0/sample.json"] {
        let theirs = lines.iter().find(|line| line["file"] == format!("{FIRST}/{sample}")).unwrap();
        assert_same_config(&read_json(&capture.join(sample)), &theirs["value"], false, &format!("{sample} in {what}"));
    }
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn every_recorded_scenario_gives_the_same_calls_commands_and_files() {
    let folder = reference("collector/driver-calls");
    let (sandbox, recordings) = (Sandbox::with_script(), entries(&folder));
    assert!(!recordings.is_empty());
    recordings.iter().for_each(|recording| check(&sandbox, recording));
}
