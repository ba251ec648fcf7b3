//! `PROFILER_SAMPLECONFIG`, against the vendor's.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::support::reference;

/// Keys that the collector sets, or that name this run.
const NOT_THE_LAUNCHERS: &str = "app app_dir app_parameters result_dir job_id devices hostProfiling host_sys_pid \
    msprofBinPid prof_level runtimeTrace ccuInstr llc_profiling llc_profiling_events ts_task_time";

fn configuration(chip: u32, options: &str) -> Value {
    let plan = Sandbox::with_chip(chip).dry_run(options);
    let handed_over = plan["environment"]["PROFILER_SAMPLECONFIG"].as_str().unwrap();
    assert_eq!(serde_json::from_str::<Value>(handed_over).unwrap(), plan["configuration"]);
    plan["configuration"].clone()
}

#[track_caller]
fn assert_has(configuration: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&configuration[key], value, "{key}");
    }
}

/// Keys of older releases that ours lacks are left out.
fn differences(ours: &Value, theirs: &Value) -> Vec<String> {
    let compared = |key: &str| ours.get(key).is_some() && !NOT_THE_LAUNCHERS.split(' ').any(|other| other == key);
    let different = theirs.as_object().unwrap().iter().filter(|(key, value)| compared(key) && ours[key] != **value);
    different.map(|(key, value)| format!("{key}: {} for {value}", ours[key])).collect()
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn the_default_matches_the_vendors_launcher_on_every_chip() {
    for chip in [1, 4, 5, 7, 15] {
        let ours = configuration(chip, "true");
        assert_eq!(ours.as_object().unwrap().len(), 135);
        let recording = reference(&format!("collector/driver-calls/d-cmdline.chip{chip}.jsonl"));
        let last: Value = serde_json::from_str(fs::read_to_string(recording).unwrap().lines().last().unwrap()).unwrap();
        let keys = last["value"].as_object().unwrap().keys();
        assert_eq!(Vec::from_iter(keys.filter(|key| ours.get(key).is_none())), ["ts_task_time"]);
        assert_eq!(differences(&ours, &last["value"]), [""; 0], "chip {chip}");
    }
}

#[test]
#[ignore = "needs the reference captures in NPUPROF_CAPTURES"]
fn real_captures_were_configured_as_we_would() {
    // Older collectors fill in two keys themselves, and count the third in milliseconds.
    let old = "storageLimit profiling_mode hardware_mem_sampling_interval";
    for (case, chip, options, older) in [
        ("real-910b-div", 5, "", ""),
        ("real-910b-attention", 5, "", ""),
        ("real-910b-torch-add", 5, "--task-time=l0", ""),
        ("real-910b-pypto", 5, "--task-time=l0", ""),
        ("real-910b-l2cache", 5, "--l2=on", old),
        ("real-910b-2025", 5, "", old),
        ("real-310b", 7, "", old),
    ] {
        let ours = configuration(chip, &format!("{options} true"));
        assert_has(&ours, json!({"stars_acsq_task": "on", "ts_keypoint": "on"}));
        let folder = reference(&format!("captures/{case}/capture"));
        let capture = &npuprof_format::layout::find_captures(&folder).unwrap()[0];
        let theirs = serde_json::from_slice(&fs::read(capture.join("host/sample.json")).unwrap()).unwrap();
        let mut different = differences(&ours, &theirs);
        different.retain(|difference| !older.split(' ').any(|key| difference.starts_with(&format!("{key}:"))));
        assert_eq!(different, [""; 0], "{case}");
    }
}

#[test]
fn options_set_their_keys_and_the_derived_ones() {
    let options = "--ascendcl=off --runtime-api=on --task-memory=on --task-tsfw=on --task-time=l0 --aicore-shape=on \
        --ge-api=l1 --aicpu=on --task-block=all --aic-mode=sample-based --aic-freq=30 --aic-metrics=Custom:73,0xA \
        --l2=on --instr-profiling=on --instr-profiling-freq=300 --msproftx=on --mstx-domain-exclude=a,default \
        --sys-hardware-mem=on --sys-hardware-mem-freq=3 --llc-profiling=write --sys-cpu-profiling=on --sys-cpu-freq=25 \
        --sys-profiling=on --sys-sampling-freq=2 --sys-pid-profiling=on --sys-pid-sampling-freq=4 \
        --sys-io-profiling=on --sys-io-sampling-freq=20 --sys-interconnection-profiling=on \
        --sys-interconnection-freq=5 --dvpp-profiling=on --dvpp-freq=8 --host-sys=cpu,network --host-sys-usage=mem \
        --host-sys-usage-freq=10 --storage-limit=300MB --delay=2 --duration=3 --environment=A=1 true";
    let ours = configuration(5, options);
    for expected in [
        json!({"acl": "off", "runtimeApi": "on", "taskMemory": "on", "taskTsfw": "on", "taskTime": "l0"}),
        json!({"prof_level": "l0", "aicoreShape": "on", "geApi": "l1", "aicpuTrace": "on", "taskBlock": "on"}),
        json!({"aiv_profiling_mode": "sample-based", "aiv_sampling_interval": 33, "ai_core_lpm": "off"}),
        json!({"ai_core_metrics": "Custom:73,0xA", "ai_core_profiling_events": "0x49,0xa", "instrProfiling": "on"}),
        json!({"npuEvents": "HA:0xF6,0xFB,0xFC,0xBF,0x90,0x91,0x9C,0x9D;SMMU:0x2,0x8a,0x8b,0x8c,0x8d;SMMU_DFX:"}),
        json!({"instrProfilingFreq": 300, "msproftx": "on", "mstxDomainExclude": "a,default", "hbmProfiling": "on"}),
        json!({"hardware_mem_sampling_interval": 333_333, "hbmInterval": 333, "llc_profiling_events": "write"}),
        json!({"tsCpuProfiling": "on", "cpu_sampling_interval": 40, "sys_profiling": "on", "pid_profiling": "on"}),
        json!({"sys_sampling_interval": 500, "pid_sampling_interval": 250, "nicInterval": 50, "hccsInterval": 200}),
        json!({"dvpp_profiling": "on", "dvpp_sampling_interval": 125, "host_sys": "cpu,network", "app_env": "A=1"}),
        json!({"host_network_profiling": "on", "hostAllPidMemProfiling": "on", "hostProfilingSamplingInterval": 100}),
        json!({"storageLimit": "300MB", "delayTime": "2", "durationTime": "3", "app": "true"}),
    ] {
        assert_has(&ours, expected);
    }
    let quiet = configuration(4, "--task-ti=off --ai-core=off true");
    assert_has(&quiet, json!({"taskTime": "off", "hwts_log": "", "ts_memcpy": "", "aiv_profiling": ""}));
}

#[test]
fn scale_gives_the_keys_of_cann_8_5_and_of_later_releases() {
    let ours = configuration(16, "--scale=opType:Mul,Add,Mul;opName:fc1 true");
    assert_has(&ours, json!({"scaleType": "Add,Mul", "scaleName": "fc1", "opType": "Add,Mul"}));
    for filter in ["Add", "opType:", "opType:Add;opType:Mul"] {
        Sandbox::with_chip(16).run_line(&format!("--scale={filter} true")).exits(2).says("opName:NAMES");
    }
}

#[test]
fn the_configuration_stays_under_the_collectors_limit() {
    let sandbox = Sandbox::with_chip(5);
    let long = "x".repeat(2000);
    let plan = sandbox.dry_run(&format!("--environment=LONG={long} true"));
    assert!(plan["environment"]["PROFILER_SAMPLECONFIG"].as_str().unwrap().len() < 3900);
    assert_eq!(plan["environment"]["LONG"], long.as_str());

    sandbox.run_line(&format!("--msproftx=on --mstx-domain-include={long} true")).exits(2).says("bytes too long");
    sandbox.run_line("--output=a;b true").exits(2).says("contains ';'");
}
