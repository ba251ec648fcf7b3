//! Turns options into the keys of a configuration, and checks them against what a chip can do.

use npuprof_collect::config::{Config, Rate};
use npuprof_format::chip::{Chip, Feature};

use crate::error::{LaunchError, Result};
use crate::options::{App, Cores, Device, Host, Options, Switch};
use crate::rules::Mode;

/// The keys that options set, and those that follow from them.
pub fn configure(options: &Options, mode: Mode, chip: &Chip) -> Result<Config> {
    let mut keys = Keys { config: Config::default(), chip };
    let limit = options.general.storage_limit.as_deref();
    keys.checked("storage-limit", limit, Config::set_storage_limit)?;
    keys.cores(&options.cores)?;
    keys.device(&options.device)?;
    keys.host(&options.host)?;
    if mode != Mode::System {
        keys.tasks(&options.app)?;
        keys.markers(&options.app);
        keys.windows(&options.app)?;
    }
    let mut config = keys.config;
    config.derive(chip);
    match mode {
        Mode::System => config.derive_system(),
        _ => config.derive_application(chip),
    }
    Ok(config)
}

type Checked = std::result::Result<(), String>;

struct Keys<'a> {
    config: Config,
    chip: &'a Chip,
}

impl Keys<'_> {
    fn tasks(&mut self, app: &App) -> Result<()> {
        for (key, switch) in [
            ("acl", app.ascendcl),
            ("runtimeApi", app.runtime_api),
            ("taskMemory", app.task_memory),
            ("taskTsfw", app.task_tsfw),
            ("aicoreShape", app.aicore_shape),
            ("aicpuTrace", app.aicpu),
            ("hcclTrace", app.hccl),
        ] {
            self.switch(key, switch);
        }
        self.checked("task-time", app.task_time.as_deref(), Config::set_task_time)?;
        self.checked("ge-api", app.ge_api.as_deref(), |config, _, level| config.set_ge_api(level))?;
        self.checked("optype", app.optype.as_deref(), Config::set_op_types)?;
        self.checked("scale", app.scale.as_deref(), Config::set_scale)?;
        self.checked("task-block", app.task_block.as_deref(), |config, chip, blocks| {
            if blocks == "all" && chip.has(Feature::OpType) && app.optype.is_none() && app.scale.is_none() {
                return Err(format!("on the Ascend {}, `all` needs --optype", chip.short_name));
            }
            config.set_task_block(chip, blocks)
        })?;
        self.require("l2", app.l2, Some(Feature::L2))?;
        self.switch("l2CacheTaskProfiling", app.l2);
        self.checked("npu-events", app.npu_events.as_deref(), Config::set_npu_events)
    }

    fn markers(&mut self, app: &App) {
        self.switch("msproftx", app.msproftx);
        self.text("mstxDomainInclude", app.mstx_domain_include.as_ref());
        self.text("mstxDomainExclude", app.mstx_domain_exclude.as_ref());
    }

    fn windows(&mut self, app: &App) -> Result<()> {
        for (option, key, seconds) in [("delay", "delayTime", app.delay), ("duration", "durationTime", app.duration)] {
            self.require(option, seconds, Some(Feature::Windows))?;
            self.text(key, seconds);
        }
        self.require("dynamic", app.dynamic, Some(Feature::Windows))
    }

    fn cores(&mut self, cores: &Cores) -> Result<()> {
        self.switch("ai_core_profiling", cores.ai_core);
        self.text("ai_core_profiling_mode", cores.aic_mode.as_ref());
        self.text("aiv_profiling_mode", cores.aic_mode.as_ref());
        self.rate("aic-freq", Rate::AiCore, cores.aic_freq)?;
        let metrics = cores.aic_metrics.as_deref().unwrap_or(self.chip.default_metrics);
        self.checked("aic-metrics", Some(metrics), Config::set_metrics)?;
        self.require("instr-profiling", cores.instr_profiling, Some(Feature::Instructions))?;
        self.switch("instrProfiling", cores.instr_profiling);
        self.checked("instr-profiling-freq", cores.instr_profiling_freq.map(u64::from), Config::set_instr_cycles)
    }

    fn device(&mut self, device: &Device) -> Result<()> {
        for Sampling { rate, switch: (switch_option, switch), hertz: (hertz_option, hertz) } in samplings(device) {
            self.require(switch_option, switch, rate.feature())?;
            if let Some(key) = rate.switch() {
                self.switch(key, switch);
            }
            self.rate(hertz_option, rate, hertz)?;
        }
        self.checked("llc-profiling", device.llc_profiling.as_deref(), Config::set_llc_mode)?;
        self.checked("sys-mem-serviceflow", device.sys_mem_serviceflow.as_deref(), Config::set_service_flow)
    }

    fn host(&mut self, host: &Host) -> Result<()> {
        self.checked("host-sys", host.host_sys.as_deref(), |config, _, list| config.set_host_sys(list))?;
        let usage = host.host_sys_usage.as_deref();
        self.checked("host-sys-usage", usage, |config, _, list| config.set_host_sys_usage(list))?;
        self.rate("host-sys-usage-freq", Rate::HostUsage, host.host_sys_usage_freq)
    }

    fn text(&mut self, key: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.config.set(key, value.to_string());
        }
    }

    fn switch(&mut self, key: &str, switch: Option<Switch>) {
        self.text(key, switch.map(Switch::as_str));
    }

    fn rate(&mut self, option: &str, rate: Rate, hertz: Option<u32>) -> Result<()> {
        self.checked(option, hertz, |config, chip, hertz| config.set_rate(chip, rate, hertz.into()))
    }

    fn require<T>(&mut self, option: &str, value: Option<T>, feature: Option<Feature>) -> Result<()> {
        self.checked(option, value.and(feature), |_, chip, feature| chip.require(feature))
    }

    /// Applies the option if it was given, and names it in the error.
    fn checked<T>(
        &mut self,
        option: &str,
        value: Option<T>,
        set: impl FnOnce(&mut Config, &Chip, T) -> Checked,
    ) -> Result<()> {
        let checked = value.map_or(Ok(()), |value| set(&mut self.config, self.chip, value));
        checked.map_err(|why| LaunchError::usage(format!("--{option}: {why}"), "see `npuprof --help`"))
    }
}

/// A switch and a frequency that belong together, each with its option's name.
struct Sampling {
    rate: Rate,
    switch: (&'static str, Option<Switch>),
    hertz: (&'static str, Option<u32>),
}

fn samplings(device: &Device) -> [Sampling; 8] {
    [
        (
            Rate::HardwareMem,
            ("sys-hardware-mem", device.sys_hardware_mem),
            ("sys-hardware-mem-freq", device.sys_hardware_mem_freq),
        ),
        (Rate::Cpu, ("sys-cpu-profiling", device.sys_cpu_profiling), ("sys-cpu-freq", device.sys_cpu_freq)),
        (Rate::Sys, ("sys-profiling", device.sys_profiling), ("sys-sampling-freq", device.sys_sampling_freq)),
        (
            Rate::Pid,
            ("sys-pid-profiling", device.sys_pid_profiling),
            ("sys-pid-sampling-freq", device.sys_pid_sampling_freq),
        ),
        (
            Rate::Io,
            ("sys-io-profiling", device.sys_io_profiling),
            ("sys-io-sampling-freq", device.sys_io_sampling_freq),
        ),
        (
            Rate::Interconnection,
            ("sys-interconnection-profiling", device.sys_interconnection_profiling),
            ("sys-interconnection-freq", device.sys_interconnection_freq),
        ),
        (Rate::Dvpp, ("dvpp-profiling", device.dvpp_profiling), ("dvpp-freq", device.dvpp_freq)),
        (Rate::LowPower, ("sys-lp", device.sys_lp), ("sys-lp-freq", device.sys_lp_freq)),
    ]
    .map(|(rate, switch, hertz)| Sampling { rate, switch, hertz })
}

/// Whether anything is switched on that a device gives without an application.
pub fn samples_a_device(options: &Options) -> bool {
    let switches = samplings(&options.device).map(|sampling| sampling.switch.1);
    switches.iter().chain([&options.cores.ai_core, &options.cores.instr_profiling]).any(|on| *on == Some(Switch::On))
}
