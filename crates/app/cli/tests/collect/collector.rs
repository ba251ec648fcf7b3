//! The collector's fronts and its state machine, when they are used as they should be.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::records::{markers, messages, slices, stream};
use crate::sandbox::{Sandbox, entries, name, text};
use crate::script::{SET_DEVICE, Transcript, WORK};
use crate::support::read_json;

const RUNTIME: &str = "MsprofRegisterCallback|7";
const GE: &str = "MsprofRegisterCallback|45";
const API: &str = "aging.api_event.data";

fn started_channels(transcript: &Transcript) -> Vec<u64> {
    let starts = transcript.effects().filter(|effect| effect["driver"] == "prof_drv_start");
    starts.map(|start| start["channel"].as_u64().unwrap()).collect()
}

#[test]
fn each_start_makes_a_capture_of_the_listed_devices_even_those_set_later() {
    let sandbox = Sandbox::with_script();
    let setup =
        [GE, SET_DEVICE, "MsprofNotifySetDevice|1|1", "aclgrphProfInit|out", "aclgrphProfCreateConfig|0,2|1|0x7e"];
    let round = ["aclgrphProfStart|0", "MsprofNotifySetDevice|2|1", WORK, "aclgrphProfStop|0", WORK];
    let end = ["aclgrphProfDestroyConfig|0", "aclgrphProfFinalize"];
    let transcript = sandbox.script(&[("MOCK_DEVICES", "3")], &[&setup[..], &round, &round, &end].concat());
    transcript.assert_clean();

    let commands = transcript.effects().filter(|effect| effect.get("callback").is_some());
    let commands: Vec<_> = commands.map(|command| json!([command["type"], command["devices"]])).collect();
    let round = [json!([0, []]), json!([1, [0]]), json!([0, []]), json!([1, [2]]), json!([2, [0, 2]])];
    assert_eq!(commands, [&round[..], &round, &[json!([3, []])]].concat());
    let captures = sandbox.captures();
    assert_eq!(captures.iter().map(|capture| &name(capture)[..11]).collect::<Vec<_>>(), ["PROF_000001", "PROF_000002"]);
    for capture in captures {
        assert_eq!(
            entries(&capture).iter().map(|path| name(path)).collect::<Vec<_>>(),
            ["device_0", "device_2", "host"]
        );
        assert_eq!(stream(&capture.join("device_2"), "stars_soc.data.2").len(), 64);
        assert_eq!(stream(&capture.join("host"), API).len(), 40);
        assert!(text(&stream(&capture.join("host"), "unaging.additional.hash_dic")).contains(":op\n"));
    }
}

#[test]
fn late_aicpu_channels_are_started_and_last_bytes_are_drained_during_the_stop() {
    let sandbox = Sandbox::with_script();
    let bytes: Vec<u8> = (0..5_000_000u32).map(|at| (at % 251) as u8).collect();
    fs::write(sandbox.path("0.50"), &bytes).unwrap();
    fs::write(sandbox.path("0.143"), "only at the stop").unwrap();
    let calls =
        [r#"MsprofInit|2|{"output":"out","aicpu":"on"}"#, SET_DEVICE, "await log|\"channel\":144", "MsprofFinalize"];
    let transcript = sandbox.script(&[("MOCK_DATA", ".")], &calls);
    transcript.assert_clean();

    assert_eq!(started_channels(&transcript), [132, 44, 50, 52, 143, 144]);
    let device = sandbox.capture().join("device_0");
    assert_eq!(text(&stream(&device, "aicpu.data.0")), "only at the stop");
    assert!(stream(&device, "stars_soc.data.0") == bytes);
    for slice in &slices(&device)["stars_soc.data.0"] {
        let done = fs::read_to_string(slice.with_added_extension("done")).unwrap();
        assert!(done.starts_with(&format!("filesize:{}\n", slice.metadata().unwrap().len())));
    }
}

#[test]
fn every_graph_option_reaches_the_configuration_the_driver_and_the_modules() {
    let sandbox = Sandbox::with_script();
    let options = json!({
        "output": "out", "training_trace": "on", "fp_point": "a", "bp_point": "b", "task_trace": "l2", "task_block": "all",
        "aic_metrics": "Memory", "runtime_api": "on", "storage_limit": "300MB", "aicpu": "off", "l2": "on", "hccl": "on",
        "msproftx": "on", "task_tsfw": "on", "task_memory": "on", "ge_api": "l1", "instr_profiling": "on",
        "instr_profiling_freq": 500, "llc_profiling": "write", "host_sys": "cpu,mem", "host_sys_usage": "cpu",
        "host_sys_usage_freq": 10, "sys_hardware_mem_freq": 25, "sys_io_sampling_freq": 20, "sys_cpu_freq": 5,
        "sys_interconnection_freq": 10, "dvpp_freq": 4,
    });
    let calls = [GE, &format!("MsprofInit|2|{options}"), SET_DEVICE, "mstxMarkA|hello", "MsprofFinalize"];
    let transcript = sandbox.script(&[("MOCK_CHANNELS", "1,3,4,6,8-11,44,50,52,53,129-134,142")], &calls);
    transcript.assert_clean();

    assert_eq!(started_channels(&transcript), [1, 8, 6, 4, 3, 9, 129, 130, 131, 142, 132, 10, 44, 134, 50, 52, 53, 11]);
    assert_eq!(transcript.each("switch")[1], "0xc0000000a5803f77");
    let capture = sandbox.capture();
    let sample = read_json(&capture.join("device_0/sample.json"));
    let keys = ["prof_level", "taskBlock", "storageLimit", "llc_profiling", "hbmInterval", "dvpp_sampling_interval"];
    assert_eq!(
        Value::from_iter(keys.map(|key| sample[key].clone())),
        json!(["level2", "on", "300MB", "write", 40, 250])
    );
    assert_eq!(messages(&markers(&capture)), ["hello"]);
    assert!(!stream(&capture.join("host"), "host_mem.data").is_empty());
}

#[test]
fn acl_json_collects_only_when_switched_on_and_the_work_path_is_the_default_output() {
    let sandbox = Sandbox::with_script();
    let run = |switch: &str| {
        let init = format!(r#"MsprofInit|1|{{"switch":"{switch}","ascendcl":"off"}}"#);
        sandbox.script(&[("ASCEND_WORK_PATH", "work")], &[GE, &init, SET_DEVICE, "MsprofFinalize"])
    };
    assert_eq!(run("off").effects().count(), 0);
    assert_eq!(run("on").each("switch")[1], "0xc0000000a4000946");
    assert_eq!(entries(&sandbox.path("work/profiling_data")).len(), 1);
}

#[test]
fn a_warm_up_keeps_only_what_later_records_refer_to() {
    let sandbox = Sandbox::with_script();
    let setup = [SET_DEVICE, "aclprofInit|out", "aclprofCreateConfig|0|1|0x87", "aclprofWarmup|0"];
    let warm = [WORK, "mstxMarkA|warm", "report|0|15000|0|256|1", "aclprofStart|0"];
    sandbox.script(&[], &[&setup[..], &warm, &[WORK, "mstxMarkA|hot", "aclprofStop|-1"]].concat()).assert_clean();
    let capture = sandbox.capture();
    assert_eq!(messages(&markers(&capture)), ["hot"]);
    assert_eq!(
        [API, "unaging.additional.graph_id_map"].map(|name| stream(&capture.join("host"), name).len()),
        [40, 256]
    );
}

#[test]
fn records_go_to_the_file_of_their_type_and_size() {
    let sandbox = Sandbox::with_script();
    let start = [SET_DEVICE, "aclprofInit|out", "aclprofStart|-1", "MsprofRegTypeInfo|5000|9|../../escape"];
    let reports =
        ["report|1|5000|9|100|1", "report|1|5000|10|256|2", "report|0|10000|1|1000|1", "report|1|6000|0|256|1"];
    let transcript = sandbox.script(&[], &[&start[..], &reports, &["step"]].concat());
    transcript.assert_clean();
    assert_eq!(transcript.each("tag"), [60000, 60001]);
    let host = sandbox.capture().join("host");
    let names = ["aging.additional.______escape", "aging.additional.invalid", "unaging.variable.capture_op_info"];
    assert_eq!(names.map(|name| stream(&host, name).len()), [256, 512, 1000]);
    assert_eq!(["aicpu.data", API].map(|name| stream(&host, name).len()), [256, 80]);
}

#[test]
fn the_storage_limit_deletes_the_oldest_aging_slices() {
    let sandbox = Sandbox::with_script();
    let init = r#"MsprofInit|2|{"output":"out","storage_limit":"200MB"}"#;
    let transcript =
        sandbox.script(&[], &[init, "report|0|10000|2|256|20000", "report|1|10000|1|256|400000", "MsprofFinalize"]);
    assert_eq!(transcript.results(), [0; 4]);
    assert!(transcript.stderr.contains("deleted to keep to the storage limit"), "{}", transcript.stderr);
    let host = sandbox.capture().join("host");
    let aging = &slices(&host)["aging.additional.tensor_info"];
    let kept: u64 = aging.iter().map(|slice| slice.metadata().unwrap().len()).sum();
    assert!((70 << 20..=80 << 20).contains(&kept) && !name(&aging[0]).ends_with("_0"), "{kept}");
    assert_eq!(stream(&host, "unaging.additional.fusion_op_info").len(), 20_000 * 256);
}

#[test]
fn a_late_module_is_started_and_an_exit_without_finalize_tells_only_the_runtime() {
    let sandbox = Sandbox::with_script();
    let transcript =
        sandbox.script(&[], &[RUNTIME, r#"MsprofInit|2|{"output":"out"}"#, SET_DEVICE, GE, "await commands|4", WORK]);
    transcript.assert_clean();
    assert_eq!(
        transcript.each("callback"),
        [&[7], &[7], &[45], &[45], &[7], &[7]].map(|modules| json!(modules)).each_ref()
    );
    assert_eq!(transcript.each("type"), [0, 1, 0, 1, 2, 3]);
    let capture = sandbox.capture();
    assert!(capture.join("host/end_info").exists() && capture.join("device_0/end_info.0").exists());
    assert_eq!(stream(&capture.join("host"), API).len(), 40);
}

#[test]
fn a_forked_child_leaves_its_parent_s_capture_alone_and_may_make_its_own() {
    let sandbox = Sandbox::with_script();
    let init = r#"MsprofInit|2|{"output":"out"}"#;
    let transcript =
        sandbox.script(&[], &[init, WORK, "fork", WORK, init, WORK, WORK, WORK, "exit", WORK, "MsprofFinalize"]);
    assert_eq!(transcript.results(), [0, 0, 0, 6, 0, 0, 0, 0, 0, 0, 0]);
    let mut records: Vec<_> = sandbox.captures().iter().map(|it| stream(&it.join("host"), API).len() / 40).collect();
    records.sort_unstable();
    assert_eq!(records, [2, 3]);
}

#[test]
fn the_launcher_s_delay_and_duration_open_one_window() {
    let sandbox = Sandbox::with_script();
    let mut launcher = sandbox.npuprof();
    launcher.args(["--collector=npuprof", "--output=out", "--delay=1", "--duration=1", "./script", GE, SET_DEVICE]);
    let report = "report|1|10000|1|256|1";
    let transcript =
        sandbox.transcribe(launcher.args([report, "await commands|2", report, "await commands|4", report]));
    assert_eq!(transcript.results(), [0, 0, 6, 0, 0, 0, 0]);
    assert_eq!(stream(&sandbox.capture().join("host"), "aging.additional.tensor_info").len(), 256);
}

#[test]
fn the_launcher_s_prompt_starts_and_stops_collections() {
    let sandbox = Sandbox::with_script();
    let mut launcher = sandbox.npuprof();
    launcher.args([
        "--collector=npuprof",
        "--output=out",
        "--dynamic=on",
        "./script",
        GE,
        SET_DEVICE,
        "await commands|8",
    ]);
    let mut launcher = launcher.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    launcher.stdin.take().unwrap().write_all(b"start\nstop\nstart\nquit\n").unwrap();
    let said = text(&launcher.wait_with_output().unwrap().stderr);
    assert_eq!(said.matches(": started").count(), 2, "{said}");
    let finished: Vec<_> =
        sandbox.captures().iter().map(|capture| capture.join("device_0/end_info.0").exists()).collect();
    assert_eq!(finished, [true, true]);
}
