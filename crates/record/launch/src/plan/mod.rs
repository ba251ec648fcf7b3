//! Everything that is decided before anything is created or run.

mod host;

use std::io::Write;
use std::time::Duration;

use npuprof_collect::config::Config;
use npuprof_collect::driver::Driver;
use npuprof_format::chip::Chip;
use serde_json::{Map, Value, json};

use crate::application::Application;
use crate::configure::configure;
use crate::error::{LaunchError, Result, say};
use crate::options::{Collector, Cores, Device, Given, Options, Switch};
use crate::outcome::CollectionOutcome;
use crate::output::Output;
use crate::rules::Mode;
use crate::system;

/// The size of the field into which a collector copies the configuration for CANN's components.
pub const CONFIG_BYTES: usize = 4096;
/// What the collector adds first: the capture's folder in `result_dir`, ids, the level, and a key of its own.
const COLLECTOR_ADDS: usize = 160;

/// When an application is recorded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Window {
    Whole,
    Timed { delay: Duration, duration: Option<Duration> },
    Dynamic,
}

impl Window {
    pub fn begins_late(self) -> bool {
        match self {
            Self::Whole => false,
            Self::Timed { delay, .. } => !delay.is_zero(),
            Self::Dynamic => true,
        }
    }
}

pub struct Plan {
    pub driver: Option<&'static Driver>,
    pub output: Output,
    /// For the collector in the application or, in system mode, for the devices.
    pub config: Config,
    /// For the launcher's own capture.
    pub own: Config,
    pub collector: Collector,
    pub window: Window,
    pub dry_run: bool,
}

impl Plan {
    pub fn new(
        options: &Options,
        given: &Given,
        mode: Mode,
        application: Option<&Application>,
        driver: Option<&'static Driver>,
    ) -> Result<Self> {
        let mut config = match driver {
            Some(driver) => configure(options, mode, driver.chip())?,
            None => configure_for_any_chip(options, mode)?,
        };
        let home = application.and_then(|application| application.home.as_deref());
        let output = Output::choose(options.general.output.as_deref(), home)?;
        config.set("result_dir", output.path().to_string_lossy());
        config.set("msprofBinPid", std::process::id());
        if let Some(application) = application {
            describe(application, options, &mut config);
        }

        let collector = options.app.collector.unwrap_or(Collector::Cann);
        let own = if mode == Mode::System {
            host::drop_vendor_tools(&mut config);
            system::configure(options, driver, &mut config)?;
            config.clone()
        } else if let Some(driver) = driver {
            if collector == Collector::Npuprof {
                npuprof_collect::system::check(&config).map_err(LaunchError::Usage)?;
            }
            let own = host::share_with_collector(&mut config, collector, driver, mode);
            output.check_for_collector()?;
            fit(&mut config)?;
            own
        } else if mode == Mode::Attach {
            let remedy = "attach on the machine that has the NPU, with the driver's lib64 folder in LD_LIBRARY_PATH";
            return Err(LaunchError::failed("--pid needs a collector, and no Ascend NPU was found", remedy));
        } else {
            say_there_is_no_npu(given);
            host::without_collector(&mut config)
        };
        Ok(Self { driver, output, config, own, collector, window: window(options), dry_run: options.general.dry_run })
    }

    /// Whether the launcher's window applies to markers. A collector that keeps a window of its own takes those inside
    /// it, and the rest are not wanted.
    pub fn times_markers(&self) -> bool {
        self.driver.is_none() || self.window == Window::Whole
    }

    /// `--dry-run`
    pub fn print(&self, application: Option<&Application>) -> Result<CollectionOutcome> {
        let variables = application.into_iter().flat_map(|application| &application.environment);
        let variables = variables.map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()));
        let words = application.into_iter().flat_map(|application| &application.words);
        let plan = json!({
            "chip": self.driver.map(|driver| driver.chip().short_name),
            "output": self.output.path().to_string_lossy(),
            "command": Vec::from_iter(words.map(|word| word.to_string_lossy())),
            "environment": Map::from_iter(variables),
            "configuration": serde_json::from_str::<Value>(&self.config.to_json()).ok(),
        });
        // A reader that has seen enough may close the pipe.
        let _ = writeln!(std::io::stdout(), "{plan:#}");
        Ok(CollectionOutcome::default())
    }
}

/// Without an NPU, a command line that is right for some chip is right: scripts run unchanged on a laptop.
fn configure_for_any_chip(options: &Options, mode: Mode) -> Result<Config> {
    configure(options, mode, Chip::stand_in())
        .or_else(|error| Chip::collectable().find_map(|chip| configure(options, mode, chip).ok()).ok_or(error))
}

fn say_there_is_no_npu(given: &Given) {
    let idle = [given.of::<Cores>(), given.of::<Device>()].concat();
    let idle = if idle.is_empty() { String::new() } else { format!("; no effect here: {}", idle.join(", ")) };
    say(format_args!("no Ascend NPU was found, so only markers and the host are recorded{idle}"));
}

fn describe(application: &Application, options: &Options, config: &mut Config) {
    config.set("app", application.name());
    config.set("app_env", options.app.environment.as_deref().unwrap_or(""));
    if let Some(command) = &options.app.application {
        config.set("app_parameters", command.split_whitespace().skip(1).collect::<Vec<_>>().join(" "));
    }
    if let Some(home) = &application.home {
        config.set("app_dir", home.to_string_lossy());
    }
}

/// Keeps the configuration within the collector's limit, first by leaving out what only describes the application.
fn fit(config: &mut Config) -> Result<()> {
    let excess = |config: &Config| (config.to_json().len() + COLLECTOR_ADDS).saturating_sub(CONFIG_BYTES - 1);
    for key in ["app_env", "app_parameters", "app_dir"] {
        if excess(config) > 0 {
            config.set(key, "");
        }
    }
    match excess(config) {
        0 => Ok(()),
        bytes => Err(LaunchError::usage(
            format!("the configuration is {bytes} bytes too long for the collector's {CONFIG_BYTES}"),
            "shorten the output path, or the lists of domains or events",
        )),
    }
}

fn window(options: &Options) -> Window {
    let [delay, duration] =
        [options.app.delay, options.app.duration].map(|time| time.map(|seconds| Duration::from_secs(seconds.into())));
    if options.app.dynamic == Some(Switch::On) {
        Window::Dynamic
    } else if delay.or(duration).is_some() {
        Window::Timed { delay: delay.unwrap_or_default(), duration }
    } else {
        Window::Whole
    }
}
