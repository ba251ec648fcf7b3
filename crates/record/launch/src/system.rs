//! System mode: with no application, the launcher samples devices and the host for `--sys-period`.

use std::time::{Duration, Instant};

use npuprof_collect::capture::{Capture, Directory, Identity};
use npuprof_collect::config::Config;
use npuprof_collect::driver::Driver;
use npuprof_collect::host::Sampler;
use npuprof_collect::system::{self, SystemCollection};

use crate::configure::samples_a_device;
use crate::error::{LaunchError, Result, say, warn};
use crate::options::{Devices, Options};
use crate::outcome::CollectionOutcome;
use crate::plan::Plan;
use crate::supervisor::Supervisor;

/// Adds the keys of `--sys-devices`, `--sys-period` and `--host-sys-pid`.
pub fn configure(options: &Options, driver: Option<&Driver>, config: &mut Config) -> Result<()> {
    config.set("profiling_period", options.system.sys_period);
    config.set("host_sys_pid", options.system.host_sys_pid.map_or(-1, i64::from));
    let Some(devices) = &options.system.sys_devices else { return Ok(()) };
    system::check(config).map_err(LaunchError::Usage)?;
    if !samples_a_device(options) && !samples_the_host(config) {
        let remedy = "add what to sample, such as --sys-hardware-mem=on or --ai-core=on";
        return Err(LaunchError::usage("--sys-devices alone collects nothing", remedy));
    }
    let driver = driver.ok_or_else(|| {
        let remedy = "check `npu-smi info`, and that the driver's lib64 folder is in LD_LIBRARY_PATH";
        LaunchError::failed("--sys-devices: no Ascend NPU was found", remedy)
    })?;
    config.set("devices", list(&online(devices, driver)?));
    Ok(())
}

fn online(devices: &Devices, driver: &Driver) -> Result<Vec<u32>> {
    let Devices::Listed(ids) = devices else { return Ok(driver.devices().to_vec()) };
    let (online, offline): (Vec<u32>, Vec<u32>) = ids.iter().partition(|id| driver.devices().contains(id));
    if online.is_empty() {
        let remedy = format!("choose from {}", list(driver.devices()));
        return Err(LaunchError::failed(format!("--sys-devices: not online: {}", list(ids)), remedy));
    }
    if !offline.is_empty() {
        warn(format!("--sys-devices: left out, as not online: {}", list(&offline)));
    }
    Ok(online)
}

fn list(ids: &[u32]) -> String {
    ids.iter().map(u32::to_string).collect::<Vec<_>>().join(",")
}

pub fn samples_the_host(config: &Config) -> bool {
    ["host_sys", "hostSysUsage"].iter().any(|key| !config.text(key).is_empty())
}

pub fn run(plan: &Plan) -> Result<CollectionOutcome> {
    plan.output.create()?;
    let mut supervisor = Supervisor::new()?;
    let capture = Capture::create(plan.output.path(), 1).map_err(LaunchError::explained)?;
    let collected = collect(plan, &capture, &mut supervisor);
    let captures = Vec::from_iter(capture.discard_if_empty());
    let mut outcome = CollectionOutcome { captures, ..collected? };
    if outcome.captures.is_empty() {
        outcome.fail("nothing was captured", "check that this machine has what the options sample");
    }
    Ok(outcome)
}

fn collect(plan: &Plan, capture: &Capture, supervisor: &mut Supervisor) -> Result<CollectionOutcome> {
    let config = &plan.config;
    let devices = plan.driver.filter(|_| !config.text("devices").is_empty());
    let devices = devices
        .map(|driver| SystemCollection::start(capture, config, driver))
        .transpose()
        .map_err(LaunchError::explained)?;
    let host =
        samples_the_host(config).then(|| start_host(plan, capture)).transpose().map_err(LaunchError::explained)?;

    let seconds = config.number("profiling_period").unsigned_abs();
    say(format_args!("collecting for {seconds} s; Ctrl-C ends it early"));
    supervisor.wait(Some(Instant::now() + Duration::from_secs(seconds)), None)?;

    let mut outcome = CollectionOutcome::default();
    if let Some((host, sampler)) = host {
        outcome.report(sampler.stop(), false);
        let losses = host.finish();
        outcome.report(losses.notes(), losses.lost_data());
    }
    if let Some(problems) = devices.map(SystemCollection::stop) {
        outcome.report(problems.notes, problems.lost_data);
    }
    Ok(outcome)
}

fn start_host(plan: &Plan, capture: &Capture) -> std::io::Result<(Directory, Sampler)> {
    let pid = u32::try_from(plan.config.number("host_sys_pid")).ok();
    let clock = plan.driver.map(Driver::host_clock).unwrap_or_default();
    let host = capture.host(&plan.config, &Identity { pid, driver: plan.driver, clock })?;
    let sampler = Sampler::start(&host, &plan.config, pid)?;
    Ok((host, sampler))
}
