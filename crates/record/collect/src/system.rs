//! System mode: the launcher samples devices itself, with no application.

use crate::capture::{Capture, Identity};
use crate::config::Config;
use crate::device::{DeviceError, Devices, Problems};
use crate::driver::Driver;

/// The keys, with their options, whose data comes from a sampler that CANN starts on the device.
const DEVICE_SERVICES: [(&str, &str); 3] = [
    ("cpu_profiling", "--sys-cpu-profiling"),
    ("sys_profiling", "--sys-profiling"),
    ("pid_profiling", "--sys-pid-profiling"),
];

/// Refuses a configuration that needs the vendor's services on the device.
pub fn check(config: &Config) -> Result<(), String> {
    match DEVICE_SERVICES.iter().find(|(key, _)| config.is_on(key)) {
        Some((_, option)) => Err(format!(
            "{option} needs the vendor's sampling service on the device, which npuprof cannot start; \
             leave it out, or collect with msprof and export with npuprof"
        )),
        None => Ok(()),
    }
}

/// A running collection from the devices listed in the `devices` key. Dropping it stops them.
pub struct SystemCollection(Devices);

impl SystemCollection {
    /// `config` has been through [`Config::derive`] and [`Config::derive_system`].
    pub fn start(capture: &Capture, config: &Config, driver: &'static Driver) -> Result<Self, DeviceError> {
        check(config).map_err(DeviceError::Driver)?;
        let identity = Identity { pid: None, driver: Some(driver), clock: driver.host_clock() };
        let mut devices = Devices::new(driver, false);
        for text in config.text("devices").split(',') {
            let id = text.parse().ok().filter(|id| driver.devices().contains(id));
            let id = id.ok_or_else(|| DeviceError::Driver(format!("device {text:?} is not online")))?;
            if !devices.is_running(id) {
                devices.start(capture, id, config, &identity, false)?;
            }
        }
        Ok(Self(devices))
    }

    pub fn stop(mut self) -> Problems {
        self.0.stop_all()
    }
}
