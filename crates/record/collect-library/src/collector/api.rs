//! The state machine of the `aclprof*` and `aclgrphProf*` calls: Init, (Warmup,) Start, Stop, Finalize.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use npuprof_collect::config::{Config, Rate};
use npuprof_collect::driver::Driver;
use npuprof_format::chip::Feature;

use super::options::{count_metrics, sample_at};
use super::plan::checked_output;
use super::refusal::{OrRefused, Reason};
use super::{Collector, Ending, Mode, Plan, is_mode, launcher_config, switches};
use crate::foreign;
use crate::guest::log;

/// By their number in both headers.
const METRICS: [&str; 9] = [
    "ArithmeticUtilization",
    "PipeUtilization",
    "Memory",
    "MemoryL0",
    "ResourceConflictRatio",
    "MemoryUB",
    "L2Cache",
    "PipelineExecuteUtilization",
    "MemoryAccess",
];
const NO_METRICS: u32 = 0xFF;
const DEFAULT_SWITCH: u64 = switches::LEVEL_0 | switches::LEVEL_1 | switches::CORE_METRICS | switches::ACL_API;

/// What a program's config handle stands for.
#[derive(Clone)]
pub struct Request {
    /// None stands for every device that the program sets.
    pub devices: Option<BTreeSet<u32>>,
    /// None stands for the chip's default.
    pub metrics: Option<u32>,
    pub switch: u64,
}

impl Default for Request {
    fn default() -> Self {
        Self { devices: None, metrics: None, switch: DEFAULT_SWITCH | switches::TRAINING_TRACE }
    }
}

impl Request {
    /// `devices` are the program's ids.
    pub fn new(devices: &[u32], metrics: u32, switch: u64) -> OrRefused<Self> {
        let (driver, mut ids) = (Driver::load()?, BTreeSet::new());
        for &device in devices {
            let id = foreign::driver_id(device);
            let id = id.ok_or_else(|| Reason::BadArgument.because(format!("the runtime knows no device {device}")))?;
            check_online(driver, id)?;
            if !ids.insert(id) {
                return Err(Reason::BadArgument.because(format!("device {device} is listed twice")));
            }
        }
        Ok(Self { devices: Some(ids), metrics: Some(metrics), switch: switches::with_lower_levels(switch) })
    }

    fn check(&self, driver: &Driver) -> OrRefused {
        if let unknown @ 1.. = self.switch & !switches::PUBLIC {
            return Err(Reason::UnknownSwitch.because(format!("the data type bits {unknown:#x} are unknown")));
        }
        let needs = [
            (switches::L2_CACHE, Feature::L2, "L2 cache"),
            (switches::LEVEL_3, Feature::TaskTimeL3, "task time level 3"),
            (switches::API_STATISTICS, Feature::ApiStatistics, "API statistics"),
        ];
        needs.into_iter().filter(|(bit, ..)| self.switch & bit != 0).try_for_each(|(_, feature, name)| {
            driver.chip().require(feature).map_err(|why| Reason::Failed.because(format!("{name}: {why}")))
        })
    }

    fn plan(&self, mut config: Config, output: &Path) -> OrRefused<Plan> {
        let driver = Driver::load()?;
        let chip = driver.chip();
        self.check(driver)?;
        let keys: [(u64, &[&str]); 5] = [
            (switches::LEVEL_0, &["hwts_log", "stars_acsq_task", "ts_memcpy"]),
            (switches::TRAINING_TRACE, &["ts_fw_training"]),
            (switches::AICPU, &["aicpuTrace"]),
            (switches::L2_CACHE, &["l2CacheTaskProfiling"]),
            (switches::MARKERS, &["msproftx"]),
        ];
        keys.iter().filter(|(bit, _)| self.switch & bit != 0).for_each(|(_, keys)| config.set_all(keys, "on"));
        if self.switch & switches::CORE_METRICS != 0 && self.metrics != Some(NO_METRICS) {
            let name = |number: u32| METRICS.get(number as usize).copied().ok_or(format!("{number} is no group"));
            (self.metrics.map_or(Ok(chip.default_metrics), name))
                .and_then(|name| count_metrics(&mut config, chip, name))
                .map_err(|why| Reason::BadArgument.because(format!("the AI Core metrics cannot be counted: {why}")))?;
        }
        match switches::level(self.switch) {
            Some(level) => config.set("prof_level", format!("level{level}")),
            None => config.set("taskTime", "off"),
        }
        config.set("ts_keypoint", "on");
        config.set("profMode", "aclapi");
        config.set("profiling_mode", "def_mode");
        config.set("profiling_options", "task_trace");
        config.derive(chip);
        let mut plan = Plan::new(driver, config, output)?;
        plan.config.set("runtimeTrace", "");
        Ok(Plan { switch: self.switch | plan.switch & switches::OP_FILTER, devices: self.devices.clone(), ..plan })
    }
}

pub fn check_online(driver: &Driver, device: u32) -> OrRefused {
    let refuse = || format!("there is no device {device}: the driver has {:?}", driver.devices());
    driver.devices().contains(&device).then_some(()).ok_or_else(|| Reason::BadArgument.because(refuse()))
}

/// The state of the `aclprof*` calls that outlasts Finalize.
#[derive(Default)]
pub struct Calls {
    settings: Config,
    output: Option<PathBuf>,
    pub on_any_device: bool,
    /// A handle is a number that is never used twice, so a destroyed one is always recognised.
    requests: HashMap<usize, Request>,
    handles: usize,
}

impl Calls {
    pub fn keep(&mut self, request: Request) -> usize {
        self.handles += align_of::<u128>();
        self.requests.insert(self.handles, request);
        self.handles
    }

    pub fn get(&self, handle: usize) -> OrRefused<Request> {
        let why = if handle == 0 { "the config is null" } else { "the config was destroyed, or never created" };
        self.requests.get(&handle).cloned().ok_or_else(|| Reason::BadArgument.because(why))
    }

    pub fn destroy(&mut self, handle: usize) -> OrRefused {
        self.get(handle).map(|_| _ = self.requests.remove(&handle))
    }

    /// `setting` is an `aclprofConfigType`.
    pub fn set(&mut self, setting: u32, value: &str) -> OrRefused {
        let (config, chip) = (&mut self.settings, Driver::load()?.chip());
        let mut rate = |rate| {
            let hertz = value.parse().map_err(|_| format!("{value:?} is not a whole number"))?;
            sample_at(config, chip, rate, hertz)
        };
        let applied = match setting {
            1 => config.set_storage_limit(chip, value),
            3 => rate(Rate::HardwareMem),
            4 => config.set_llc_mode(chip, value),
            5 => rate(Rate::Io),
            6 => rate(Rate::Interconnection),
            7 => rate(Rate::Dvpp),
            8 => config.set_host_sys(value),
            9 => config.set_host_sys_usage(value),
            10 => rate(Rate::HostUsage),
            11 => rate(Rate::LowPower),
            12 => config.set_service_flow(chip, value),
            13 => chip.require(Feature::Hscb).and_then(|()| rate(Rate::Cpu)),
            14 => config.set_op_types(chip, value),
            2 | 15 => Err(format!("the Ascend {} does not support it", chip.short_name)),
            16 => return checked_output(value.as_ref()).map(|output| self.output = Some(output)),
            _ => return Err(Reason::BadArgument.because(format!("{setting} is not a setting: they are 1 to 16"))),
        };
        applied.map_err(|why| Reason::BadConfig.because(format!("setting {setting}: {why}")))
    }
}

impl Collector {
    pub fn calls(&mut self) -> &mut Calls {
        &mut self.calls
    }

    pub fn is_initialized(&self) -> bool {
        matches!(self.mode, Mode::Calls(_))
    }

    fn refuse_if_configured(&self) -> OrRefused {
        if is_mode("dynamic") || is_mode("delay_or_duration") {
            return Err(
                Reason::Unsupported.because("the launcher decides when to collect, since PROFILING_MODE is set")
            );
        }
        if !self.is_initialized() && (self.mode != Mode::Off || launcher_config().is_some()) {
            let why = "the launcher, acl.json or ge.exec.profilingMode has turned profiling on; use one way only";
            return Err(Reason::AlreadyRunning.because(why));
        }
        Ok(())
    }

    pub fn init(&mut self, output: &Path) -> OrRefused {
        self.refuse_if_configured()?;
        if self.is_initialized() {
            return Err(Reason::AlreadyInitialized.because("profiling is initialised already; call Finalize first"));
        }
        let output = checked_output(output)?;
        Driver::load()?;
        self.mode = Mode::Calls(output);
        Ok(())
    }

    pub fn init_by_default(&mut self) -> OrRefused {
        if self.is_initialized() { Ok(()) } else { self.init(".".as_ref()) }
    }

    /// A second start with the same switches adds its devices, and ends a warm-up.
    pub fn start_request(&mut self, request: &Request, warm_up: bool) -> OrRefused {
        self.refuse_if_configured()?;
        let Mode::Calls(output) = &self.mode else {
            return Err(Reason::NotInitialized.because("profiling is not initialised; call Init first"));
        };
        let mut plan = request.plan(self.calls.settings.clone(), self.calls.output.as_ref().unwrap_or(output))?;
        plan.devices.take_if(|_| self.calls.on_any_device);
        let Some(run) = &mut self.run else { return self.start(plan, warm_up) };
        check_same(&run.plan, request, "stop that one first")?;
        run.plan.devices = run.plan.devices.as_ref().zip(plan.devices).map(|(old, new)| old | &new);
        if run.is_warming_up() && !warm_up {
            run.end_warm_up();
        }
        self.start_devices()
    }

    /// Without a request, it stops whatever runs.
    pub fn stop_request(&mut self, request: Option<&Request>) -> OrRefused {
        self.refuse_if_configured()?;
        match (&self.run, request) {
            (None, _) if !self.is_initialized() => log("Stop has nothing to stop: profiling is not initialised"),
            (None, Some(_)) => return Err(Reason::BadConfig.because("profiling is not running; call Start first")),
            (Some(run), Some(request)) => check_same(&run.plan, request, "pass the config that Start got")?,
            _ => {}
        }
        self.stop(Ending::Stop)
    }

    pub fn finalize_calls(&mut self) -> OrRefused {
        if self.mode == Mode::Off {
            log("Finalize has nothing to finalise: profiling is not initialised");
            return Ok(());
        }
        self.refuse_if_configured()?;
        self.shut_down(Ending::Stop)
    }
}

fn check_same(running: &Plan, request: &Request, remedy: &str) -> OrRefused {
    let (running, asked) = (running.switch & switches::PUBLIC, request.switch);
    let why = || format!("the data types {asked:#x} differ from the running collection's {running:#x}; {remedy}");
    (running == asked).then_some(()).ok_or_else(|| Reason::BadConfig.because(why()))
}
