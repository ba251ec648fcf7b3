//! The contents of `info.json`, `start_info`, `end_info` and the clock logs.

use std::path::Path;
use std::{env, fs};

use serde_json::{Value, json};

use crate::clock::{HostClock, Instant, WallTime, monotonic_ns};
use crate::config::Config;
use crate::driver::{Driver, since};
use npuprof_format::chip::Chip;

/// The process, the driver and the clock that a capture describes.
#[derive(Clone, Copy, Default)]
pub struct Identity {
    /// The profiled process, if there is one.
    pub pid: Option<u32>,
    pub driver: Option<&'static Driver>,
    /// The unit of the timestamps in the host's records.
    pub clock: HostClock,
}

impl Identity {
    pub(super) fn chip(&self) -> &'static Chip {
        self.driver.map_or(Chip::stand_in(), Driver::chip)
    }
}

fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).trim().to_owned()
}

/// The value of the first `key: value` or `key=value` line.
fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().filter_map(|line| line.split_once([':', '='])).find(|(name, _)| name.trim() == key).map(|l| l.1.trim())
}

/// In single precision like the vendor's, whose 49.999001 makes the same ticks the same times.
fn megahertz(khz: u64) -> String {
    format!("{:.6}", khz as f32 / 1000.0)
}

pub(super) fn info(config: &Config, identity: &Identity, device: Option<u32>) -> String {
    let kernel = |name: &str| read(format!("/proc/sys/kernel/{name}"));
    // SAFETY: `sysconf` takes a plain number.
    let [cpus, ticks] = [libc::_SC_NPROCESSORS_CONF, libc::_SC_CLK_TCK].map(|name| unsafe { libc::sysconf(name) });
    let (cpuinfo, meminfo) = (read("/proc/cpuinfo"), read("/proc/meminfo"));
    let memory = field(&meminfo, "MemTotal").and_then(|size| size.trim_end_matches(" kB").parse::<u64>().ok());
    let cann =
        env::var_os("ASCEND_HOME_PATH").map(|home| read(Path::new(&home).join("share/info/runtime/version.info")));
    let or_na = |text: &str| if text.is_empty() { "NA".to_owned() } else { text.to_owned() };
    json!({
        "version": "1.0",
        "jobInfo": or_na(config.text("jobInfo")),
        "OS": format!("{}-{}-{}", kernel("ostype"), kernel("osrelease"), kernel("version")),
        "hostname": kernel("hostname"),
        "hwtype": env::consts::ARCH,
        "devices": device.map(|id| id.to_string()).unwrap_or_default(),
        "platform": "",
        "platform_version": identity.chip().platform.to_string(),
        "pid": identity.pid.map_or("NA".into(), |pid| pid.to_string()),
        "pid_name": or_na(&identity.pid.map(|pid| read(format!("/proc/{pid}/comm"))).unwrap_or_default()),
        "upTime": read("/proc/uptime"),
        "cannVersion": cann.as_deref().and_then(|text| field(text, "Version")).unwrap_or(""),
        "memoryTotal": memory.unwrap_or(0),
        "cpuNums": cpus,
        "cpuCores": 1,
        "sysClockFreq": ticks,
        "netCardNums": 0,
        "netCard": network_cards(),
        "rank_id": env::var("RANK_ID").ok().and_then(|rank| rank.parse::<i64>().ok()).unwrap_or(-1),
        "drvVersion": identity.driver.map_or(0, Driver::version),
        "CPU": [{
            "Id": 0,
            "Name": field(&cpuinfo, "vendor_id").or(field(&cpuinfo, "CPU implementer")).unwrap_or(""),
            "Type": field(&cpuinfo, "model name").unwrap_or(""),
            "Logical_CPU_Count": cpus.to_string(),
            "Frequency": match identity.clock {
                HostClock::Nanoseconds => String::new(),
                HostClock::Ticks { khz } => megahertz(khz),
            },
        }],
        "DeviceInfo": Vec::from_iter(identity.driver.zip(device).map(|(driver, id)| device_info(driver, id))),
    })
    .to_string()
}

fn network_cards() -> Vec<Value> {
    let mut names: Vec<_> = fs::read_dir("/sys/class/net").into_iter().flatten().flatten().collect();
    names.sort_by_key(fs::DirEntry::file_name);
    let card = |card: &fs::DirEntry| {
        let speed = read(card.path().join("speed")).parse::<u32>().ok().filter(|&speed| speed > 0)?;
        Some(json!({"netCardName": card.file_name().to_string_lossy(), "speed": speed}))
    };
    names.iter().filter_map(card).collect()
}

fn device_info(driver: &Driver, id: u32) -> Value {
    let ask = |module, item| driver.info(id, module, item).unwrap_or(0);
    let list = |from: i64, to: i64| (from.max(0)..to.min(1024)).map(|n| n.to_string()).collect::<Vec<_>>().join(",");
    let timer = match (driver.version() >= since::FREQUENCIES).then(|| ask(0, 25)) {
        Some(khz @ 1..) => megahertz(khz as u64),
        _ => driver.chip().tick_mhz.to_string(),
    };
    let core = match ask(4, 4) {
        mhz @ 1.. => mhz.to_string(),
        _ => driver.chip().core_mhz.to_string(),
    };
    let (control_cpus, ai_cpus, first_ai_cpu) = (ask(2, 3), ask(1, 3), ask(1, 9));
    let [cube_cores, vector_cores] = driver.core_counts(id);
    json!({
        "id": id,
        "env_type": ask(0, 0),
        "ctrl_cpu_id": if ask(2, 9) == 0x41d05 { "ARMv8_Cortex_A55" } else { "" },
        "ctrl_cpu_core_num": control_cpus,
        "ctrl_cpu_endian_little": ask(2, 11),
        "ctrl_cpu": list(0, control_cpus),
        "ts_cpu_core_num": ask(5, 3),
        "ai_cpu_core_num": ai_cpus,
        "ai_cpu_core_id": first_ai_cpu,
        "ai_cpu": list(first_ai_cpu, control_cpus.saturating_add(ai_cpus)),
        "aicpu_occupy_bitmap": ask(1, 8),
        "ai_core_num": cube_cores,
        "ai_core_id": ask(4, 9),
        "aiv_num": vector_cores,
        "hwts_frequency": timer,
        "aic_frequency": core,
        "aiv_frequency": core,
    })
}

pub(crate) fn start_info() -> String {
    boundary("Begin", "End")
}

pub(super) fn end_info() -> String {
    boundary("End", "Begin")
}

fn boundary(this: &str, other: &str) -> String {
    let (wall, monotonic) = (WallTime::now(), monotonic_ns());
    json!({
        "clockMonotonicRaw": monotonic.to_string(),
        format!("collectionTime{this}"): wall.unix_us.to_string(),
        format!("collectionDate{this}"): wall.date(),
        format!("collectionTime{other}"): "",
        format!("collectionDate{other}"): "",
    })
    .to_string()
}

/// `host_start.log`, and for a device `dev_start.log`: the same instant on the host's clocks and on the device's.
pub(super) fn clock_logs(identity: &Identity, device: Option<u32>) -> (String, Option<String>) {
    let host_log = |title: &str, ns: u64, count: u64| {
        let count = if identity.clock.counts_ticks() { count } else { ns };
        format!("[{title}]\nclock_monotonic_raw: {ns}\ncntvct: {count}\ncntvct_diff: 0\n")
    };
    let Some((driver, id)) = identity.driver.zip(device) else {
        let now = Instant::of(|| identity.clock.now());
        return (host_log("Host", now.ns, now.count), None);
    };
    // The first readings are slow, so the tightest of ten comes from a warm path.
    let reading = || {
        let before = (monotonic_ns(), identity.clock.now());
        let counter = driver.info(id, 0, 13).unwrap_or(0);
        let after = (identity.clock.now(), monotonic_ns());
        let device_ns = driver.info(id, 0, 14).unwrap_or(0);
        (after.1 - before.0, before.0.midpoint(after.1), before.1.midpoint(after.0), device_ns, counter)
    };
    let (_, ns, count, device_ns, counter) = (1..10).fold(reading(), |best, _| best.min(reading()));
    (
        host_log(&format!("Device{id}"), ns, count),
        Some(format!("clock_monotonic_raw: {device_ns}\ncntvct: {counter}\n")),
    )
}
