//! The small files beside `data/`.

use std::path::Path;
use std::{fs, io};

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::slices::write_file;
use crate::{Capture, MS, Setup, Time, US};

/// `sample.json` at level 1 with nothing else switched on.
pub(crate) fn default_sample(setup: &Setup) -> Map<String, Value> {
    const ON: &str = "stream_enabled ts_keypoint ts_memcpy";
    const OFF: &str = "ai_core_profiling aiv_profiling aiCtrlCpuProfiling cpu_profiling dvpp_profiling hardware_mem \
        hccsProfiling instr_profiling interconnection_profiling io_profiling msprof msproftx nicProfiling \
        pid_profiling roceProfiling sys_profiling taskMemory tsCpuProfiling";
    const EMPTY: &str = "ai_core_metrics ai_core_profiling_events ai_core_profiling_mode aiv_metrics \
        aiv_profiling_events aiv_profiling_mode ddr_profiling ddr_profiling_events hbmProfiling hbm_profiling_events \
        host_sys jobInfo l2CacheTaskProfiling l2CacheTaskProfilingEvents qosEvents";
    let log = if setup.hardware.chip().has_stars() { "stars_acsq_task" } else { "hwts_log" };
    let mut sample = object(json!({
        "app": "simulated", "app_dir": "/app", "result_dir": "/output", "profLevel": "l1", "host_sys_pid": setup.pid,
        "profiling_mode": "def_mode", "llc_profiling": "read", "llc_profiling_events": "read", log: "on",
        "aicore_sampling_interval": 10, "aiv_sampling_interval": 10, "hardware_mem_sampling_interval": 20,
    }));
    for (keys, value) in [(ON, "on"), (OFF, "off"), (EMPTY, "")] {
        sample.extend(keys.split_whitespace().map(|key| (key.into(), value.into())));
    }
    sample
}

pub(crate) fn write(capture: &mut Capture) -> io::Result<()> {
    write_folder(capture, None)?;
    for device in capture.devices.clone() {
        capture.use_device(device);
        write_folder(capture, Some(device))?;
    }
    Ok(())
}

fn write_folder(capture: &Capture, device: Option<u16>) -> io::Result<()> {
    let folder = capture.path().join(device.map_or("host".into(), |id| format!("device_{id}")));
    let suffix = device.map(|id| format!(".{id}")).unwrap_or_default();
    let put = |name: &str, text: String| write_closed(&folder.join(format!("{name}{suffix}")), &text);
    let reading = |monotonic: Time, ticks: u64| format!("clock_monotonic_raw: {monotonic}\ncntvct: {ticks}\n");
    let clocks = &capture.setup.clocks;

    let title = device.map_or("Host".into(), |id| format!("Device{id}"));
    put("host_start.log", format!("[{title}]\n{}cntvct_diff: 0\n\n", reading(clocks.host_uptime, clocks.host(0))))?;
    if let Some(id) = device {
        put("dev_start.log", reading(clocks.device_monotonic(id, 0), capture.device_ticks(0)))?;
    }
    put("start_info", moment(&capture.setup, 0, "Begin", "End"))?;
    put("end_info", moment(&capture.setup, capture.latest / US * US + MS, "End", "Begin"))?;
    put("info.json", merged(machine(&capture.setup, device), &capture.info))?;
    let id = device.unwrap_or(64).to_string();
    let own = json!({"devices": id, "job_id": id, "host_profiling": u8::from(device.is_none())});
    write_closed(&folder.join("sample.json"), &merged(own, &capture.sample))?;
    fs::create_dir_all(folder.join("data"))
}

fn write_closed(path: &Path, text: &str) -> io::Result<()> {
    write_file(path, text.as_bytes())?;
    write_file(&path.with_added_extension("done"), format!("filesize:{}\n", text.len()).as_bytes())
}

fn object(value: Value) -> Map<String, Value> {
    if let Value::Object(map) = value { map } else { Map::new() }
}

fn merged(usual: Value, changes: &Map<String, Value>) -> String {
    let mut map = object(usual);
    map.extend(changes.clone());
    Value::Object(map).to_string()
}

/// The wall clock at `time` in UTC, in the notation of `strftime`.
pub(crate) fn date(setup: &Setup, time: Time, format: &str) -> String {
    Timestamp::from_microsecond(setup.clocks.epoch(time) / US).unwrap_or_default().strftime(format).to_string()
}

fn moment(setup: &Setup, time: Time, side: &str, other_side: &str) -> String {
    json!({
        "clockMonotonicRaw": (setup.clocks.host_uptime + time).to_string(),
        format!("collectionDate{side}"): date(setup, time, "%Y-%m-%d %H:%M:%S.%6f"),
        format!("collectionTime{side}"): (setup.clocks.epoch(time) / US).to_string(),
        format!("collectionDate{other_side}"): "",
        format!("collectionTime{other_side}"): "",
    })
    .to_string()
}

fn machine(setup: &Setup, device: Option<u16>) -> Value {
    let (hardware, mhz) = (&setup.hardware, |hz: i64| format!("{:.6}", hz as f64 / 1e6));
    let card = device.map(|id| {
        json!({
            "id": id, "env_type": 3, "hwts_frequency": mhz(hardware.timer_hz), "ts_cpu_core_num": 0,
            "ai_core_id": 0, "ai_core_num": hardware.cube_cores, "aic_frequency": hardware.core_mhz.to_string(),
            "aiv_num": hardware.vector_cores, "aiv_frequency": hardware.core_mhz.to_string(),
            "ai_cpu": "2,3,4,5,6,7", "ai_cpu_core_id": 2, "ai_cpu_core_num": 6, "aicpu_occupy_bitmap": 252,
            "ctrl_cpu": "0", "ctrl_cpu_core_num": 1, "ctrl_cpu_endian_little": 1, "ctrl_cpu_id": "ARMv8_Cortex_A55",
        })
    });
    let frequency = setup.clocks.host_hz.map(mhz).unwrap_or_default();
    json!({
        "version": "1.0", "jobInfo": "NA", "OS": "Linux", "hwtype": "aarch64", "mac": "00-00-00-00-00-00",
        "hostname": format!("simulated{}", setup.host), "hostUid": (setup.host + 1).to_string(),
        "CPU": [{"Id": 0, "Name": "HiSilicon", "Frequency": frequency, "Logical_CPU_Count": 1, "Type": ""}],
        "cpuCores": 1, "cpuNums": 192, "sysClockFreq": 100, "memoryTotal": 1_583_290_672u64,
        "netCard": [], "netCardNums": 0, "upTime": format!("{:.2} 0.00", setup.clocks.host_uptime as f64 / 1e9),
        "devices": device.map(|id| id.to_string()).unwrap_or_default(), "DeviceInfo": card.as_slice(),
        "platform": "", "platform_version": hardware.platform.to_string(), "drvVersion": 467_992,
        "pid": setup.pid.to_string(), "pid_name": "simulated", "rank_id": setup.rank.map_or(-1, i64::from),
    })
}
