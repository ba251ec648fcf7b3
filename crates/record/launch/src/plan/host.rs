//! Who samples the host: the collector in the application where it can, else the launcher.

use std::path::Path;

use npuprof_collect::config::Config;
use npuprof_collect::driver::Driver;

use crate::error::warn;
use crate::options::Collector;
use crate::rules::Mode;

/// CANN's collector runs iotop, perf and ltrace through this script, with sudo.
const VENDOR_SCRIPT: &str = "/usr/bin/msprof_data_collection.sh";
const FROM_PROC: [&str; 4] = ["cpu", "mem", "disk", "network"];
const USAGE_KEYS: [&str; 3] = ["hostSysUsage", "hostAllPidCpuProfiling", "hostAllPidMemProfiling"];

/// The configuration of the launcher's own capture on a machine without an NPU.
pub fn without_collector(config: &mut Config) -> Config {
    if config.text("host_sys").is_empty() {
        FROM_PROC.iter().for_each(|item| set_item(config, item, true));
    }
    drop_vendor_tools(config);
    let mut own = markers_only(config);
    take_all(&mut config.clone(), &mut own);
    own
}

/// Takes from `config` what the collector cannot sample, and returns the configuration of the launcher's own capture.
pub fn share_with_collector(config: &mut Config, collector: Collector, driver: &Driver, mode: Mode) -> Config {
    let mut own = markers_only(config);
    if collector == Collector::Npuprof {
        drop_vendor_tools(config);
    } else if mode == Mode::Attach {
        // The process is not the launcher's to sample, and may run in another container with the script.
    } else if driver.on_device_side() {
        drop_vendor_tools(config);
        take_all(config, &mut own);
    } else if !Path::new(VENDOR_SCRIPT).exists() {
        if set_off(config, "osrt") {
            warn(format!("--host-sys=osrt is not recorded: CANN needs {VENDOR_SCRIPT} for it, which is not installed"));
        }
        if set_off(config, "disk") {
            warn(format!("--host-sys=disk goes to a capture of its own: CANN needs {VENDOR_SCRIPT} to record it"));
            set_item(&mut own, "disk", true);
        }
    }
    own
}

pub fn drop_vendor_tools(config: &mut Config) {
    for item in ["osrt", "numa"] {
        if set_off(config, item) {
            warn(format!("--host-sys={item} is not recorded: only CANN's collector on an Ascend host can do that"));
        }
    }
}

/// A capture's `sample.json` tells readers what to expect, so this one must not promise calls or counters.
fn markers_only(config: &Config) -> Config {
    let mut own = Config::default();
    own.set_all(&["acl", "ai_core_profiling"], "off");
    for key in ["app", "app_dir", "app_parameters", "storageLimit", "delayTime", "durationTime"] {
        own.set(key, config.text(key));
    }
    for key in ["msproftx", "mstxDomainInclude", "mstxDomainExclude"] {
        own.set(key, config.text(key));
    }
    own
}

fn take_all(config: &mut Config, own: &mut Config) {
    for item in FROM_PROC {
        set_item(own, item, set_off(config, item));
    }
    for key in USAGE_KEYS {
        own.set(key, config.text(key));
        config.set(key, Config::default().text(key));
    }
    own.set("hostProfilingSamplingInterval", config.number("hostProfilingSamplingInterval"));
}

/// Returns whether the item of `--host-sys` was on.
fn set_off(config: &mut Config, item: &str) -> bool {
    let was_on = config.is_on(&format!("host_{item}_profiling"));
    if was_on {
        set_item(config, item, false);
    }
    was_on
}

fn set_item(config: &mut Config, item: &str, on: bool) {
    let others = config.text("host_sys").split(',').filter(|other| !other.is_empty() && *other != item);
    let list: Vec<_> = others.chain(on.then_some(item)).collect();
    config.set("host_sys", list.join(","));
    config.set(&format!("host_{item}_profiling"), if on { "on" } else { "off" });
}
