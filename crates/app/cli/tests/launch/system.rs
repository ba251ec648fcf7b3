//! System mode, over the mock driver.

use crate::sandbox::{Sandbox, eventually, signal};

const SAMPLE_MEMORY: &str = "--sys-hardware-mem=on --sys-period=1";

/// Both devices have bytes on the HBM channel.
fn machine() -> Sandbox {
    let sandbox = Sandbox::with_chip(5).env("MOCK_DATA", "channels").env("MOCK_LOG", "calls");
    sandbox.write("channels/0.1", HBM);
    sandbox.write("channels/1.1", HBM);
    sandbox
}

/// One sample: a time, a count, an event and a controller.
const HBM: [u8; 24] = [9, 0, 0, 0, 0, 0, 0, 0, 5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];

#[test]
fn devices_and_the_host_go_to_one_capture() {
    let sandbox = machine();
    let run = sandbox.run_line(&format!("--sys-devices=1,0,7 {SAMPLE_MEMORY} --ai-core=on --host-sys-usage=mem"));
    run.exits(0).says("not online: 7");
    let capture = sandbox.capture();
    assert_eq!(sandbox.list(&capture, "device"), ["device_0", "device_1"]);
    assert_eq!(sandbox.read(&format!("{capture}/device_1/data/hbm.data.1.slice_0")).as_bytes(), HBM);
    assert!(sandbox.host_data("host_sys_mem.data").contains("MemTotal"));
    let sample = sandbox.json(&format!("{capture}/device_1/sample.json"));
    let keys = ["profMode", "ai_core_profiling_mode", "appMemProfiling"].map(|key| sample[key].as_str().unwrap());
    assert_eq!(keys, ["system", "sample-based", "off"]);
    let calls = sandbox.read("calls");
    assert!(calls.contains("prof_drv_start"));
    assert_eq!(calls.matches("prof_drv_start").count(), calls.matches("prof_stop").count());
}

#[test]
fn an_interrupt_ends_the_period_and_keeps_the_data() {
    let sandbox = machine();
    let running = sandbox.spawn(&["--sys-devices=all", "--sys-hardware-mem=on", "--sys-period=60"]);
    eventually(|| sandbox.path("calls").exists());
    let interrupted = std::time::Instant::now();
    signal(running.id(), "INT");
    running.finish().exits(0);
    assert!(interrupted.elapsed().as_secs() < 50, "it ran to the end of its period");
    assert_eq!(sandbox.read(&format!("{}/device_1/data/hbm.data.1.slice_0", sandbox.capture())).as_bytes(), HBM);
    assert_eq!(sandbox.list(&sandbox.capture(), "host"), [""; 0]);
    assert!(sandbox.path(&format!("{}/device_1/end_info.1.done", sandbox.capture())).exists());
}

#[test]
fn what_cannot_be_collected_is_refused_with_the_reason() {
    for option in ["--sys-cpu-profiling", "--sys-profiling", "--sys-pid-profiling"] {
        let run = machine().run_line(&format!("--sys-devices=0 --sys-period=1 {option}=on"));
        run.exits(2).says(&format!("{option} needs the vendor's sampling service"));
    }
    for (sandbox, devices, message) in [
        (Sandbox::new(), "0", "no Ascend NPU"),
        (machine(), "5", "choose from 0,1"),
        (machine().env("MOCK_FAULT", "busy"), "0", "busy"),
        (Sandbox::with_chip(99), "0", "chip 99"),
    ] {
        sandbox.run_line(&format!("--sys-devices={devices} {SAMPLE_MEMORY}")).exits(1).says(message);
        assert_eq!(sandbox.list("", "PROF_"), [""; 0]);
    }
}
