//! Which mode a command line asks for, and which options go together.

use std::path::Path;

use crate::error::{LaunchError, Result, warn};
use crate::options::{App, Cores, Device, Embedded, Given, Offline, Options, Switch, System};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Application,
    /// `--dynamic=on --pid`
    Attach,
    /// No application: the launcher samples devices, the host or both.
    System,
}

pub fn check(options: &Options, given: &Given) -> Result<Mode> {
    if let Some(option) = given.of::<Embedded>().first() {
        return refuse(&format!("{option} is for embedded chips that npuprof does not support"), "leave it out");
    }
    check_markers(&options.app)?;
    check_dynamic(options)?;
    let mode = mode(options)?;
    if mode == Mode::System {
        check_system(options, given)?;
        ignore(&given.of::<App>(), "without an application");
    } else {
        ignore(&given.of::<System>(), "with an application");
    }
    ignore(&given.of::<Offline>(), "while collecting");
    warn_of_idle_options(&options.app);
    Ok(mode)
}

fn mode(options: &Options) -> Result<Mode> {
    let Options { app, host, system, .. } = options;
    if options.has_application() {
        Ok(Mode::Application)
    } else if !app.pid.is_empty() {
        Ok(Mode::Attach)
    } else if system.sys_devices.is_some() || host.host_sys.is_some() || host.host_sys_usage.is_some() {
        Ok(Mode::System)
    } else {
        refuse("there is nothing to collect from", "name a program after the options, or give --sys-devices")
    }
}

fn check_markers(app: &App) -> Result<()> {
    let filters = [("include", &app.mstx_domain_include), ("exclude", &app.mstx_domain_exclude)];
    match filters.iter().find(|(_, names)| names.is_some()) {
        Some((filter, _)) if app.msproftx != Some(Switch::On) => {
            refuse(&format!("--mstx-domain-{filter} filters markers, which are off"), "add --msproftx=on")
        }
        _ => Ok(()),
    }
}

fn check_dynamic(options: &Options) -> Result<()> {
    let Options { app, device, system, .. } = options;
    if app.dynamic != Some(Switch::On) {
        return if app.pid.is_empty() { Ok(()) } else { refuse("--pid needs --dynamic=on", "add it") };
    }
    if options.has_application() != app.pid.is_empty() {
        return refuse("--dynamic=on needs either an application or --pid", "give exactly one of them");
    }
    let conflicts = [
        ("--delay", app.delay.is_some()),
        ("--duration", app.duration.is_some()),
        ("--sys-devices", system.sys_devices.is_some()),
        ("--sys-period", system.sys_period.is_some()),
        ("--sys-cpu-profiling", device.sys_cpu_profiling == Some(Switch::On)),
    ];
    match conflicts.iter().find(|(_, is_given)| *is_given) {
        Some((option, _)) => refuse(&format!("{option} cannot be used with --dynamic=on"), "leave one of them out"),
        None => Ok(()),
    }
}

fn check_system(options: &Options, given: &Given) -> Result<()> {
    let Options { host, system, .. } = options;
    if system.sys_period.is_none() {
        return refuse("collecting without an application needs --sys-period", "add --sys-period=SECONDS");
    }
    if system.sys_devices.is_none() {
        ignore(&[given.of::<Cores>(), given.of::<Device>()].concat(), "without --sys-devices");
    }
    match system.host_sys_pid {
        None if host.host_sys.is_some() => refuse("--host-sys samples one process", "name it with --host-sys-pid"),
        Some(pid) if !is_running(pid) => refuse(&format!("--host-sys-pid: there is no process {pid}"), "check the id"),
        _ => Ok(()),
    }
}

pub fn is_running(pid: u32) -> bool {
    Path::new(&format!("/proc/{pid}")).exists()
}

fn warn_of_idle_options(app: &App) {
    if app.hccl.is_some() {
        warn("--hccl is deprecated: --task-time includes communication");
    }
    if app.model_execution.is_some() {
        warn("--model-execution is deprecated and does nothing");
    }
    if app.aicore_shape == Some(Switch::On) && app.task_time.as_deref() != Some("l0") {
        warn("--aicore-shape acts only with --task-time=l0");
    }
}

fn ignore(options: &[String], circumstance: &str) {
    if !options.is_empty() {
        warn(format!("no effect {circumstance}: {}", options.join(", ")));
    }
}

fn refuse<T>(cause: &str, remedy: &str) -> Result<T> {
    Err(LaunchError::usage(cause, remedy))
}
