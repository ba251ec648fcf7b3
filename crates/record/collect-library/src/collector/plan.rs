//! What to collect, where to, and on which devices.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use npuprof_collect::capture::FORBIDDEN_IN_PATHS;
use npuprof_collect::config::Config;
use npuprof_collect::driver::Driver;
use npuprof_format::chip::Feature;

use super::refusal::{OrRefused, Reason};
use super::switches;

#[derive(Clone)]
pub struct Plan {
    pub driver: &'static Driver,
    pub config: Config,
    pub output: PathBuf,
    /// Before [`switches::for_modules`].
    pub switch: u64,
    /// None stands for every device that the program sets.
    pub devices: Option<BTreeSet<u32>>,
    /// The program may be in the middle of its work when the collection starts.
    pub windowed: bool,
}

impl Plan {
    /// Spells out what follows from the task time level, and takes the switches from the configuration.
    pub fn new(driver: &'static Driver, mut config: Config, output: &Path) -> OrRefused<Self> {
        let level = match config.text("prof_level") {
            "on" => Some("1"),
            "off" => config.is_on("taskTime").then_some("1"),
            level => level.strip_prefix("level").or(level.strip_prefix('l')),
        };
        if let Some(level) = level.map(|level| format!("level{level}")) {
            config.set("prof_level", level);
            config.set("runtimeTrace", "on");
        }
        if driver.chip().has(Feature::Ccu) && matches!(config.level(), Some(1 | 2)) {
            config.set("ccuInstr", "on");
        }
        config.set("host_sys_pid", std::process::id());
        config.set("ts_task_time", "");
        let switch = switches::of_config(&config);
        Ok(Self { driver, config, output: checked_output(output)?, switch, devices: None, windowed: false })
    }

    /// From the launcher's `PROFILER_SAMPLECONFIG`.
    pub fn from_sample_config(json: &str) -> OrRefused<Self> {
        let config = Config::from_json(json);
        let config =
            config.map_err(|why| Reason::BadConfig.because(format!("the launcher's configuration is {why}")))?;
        let output = PathBuf::from(config.text("result_dir"));
        Self::new(Driver::load()?, config, &output)
    }

    pub fn switch_high(&self) -> u64 {
        if self.config.uses_aicpu_for_communication(self.driver.chip()) { switches::AICPU_CHANNEL } else { 0 }
    }
}

/// The path made absolute, because the program may change its directory.
pub fn checked_output(path: &Path) -> OrRefused<PathBuf> {
    let refuse = |why: String| Reason::BadPath.because(format!("the output folder {path:?} {why}"));
    if let Some(character) = path.to_string_lossy().chars().find(|&character| FORBIDDEN_IN_PATHS.contains(character)) {
        return Err(refuse(format!("contains {character:?}; choose another")));
    }
    std::path::absolute(path).map_err(|error| refuse(format!("cannot be used: {error}")))
}
