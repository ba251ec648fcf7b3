//! The collection options, as `msprof` spells them. Values that depend on the chip are checked in `configure`.
//!
//! An option that was not given is `None`, so that it can be told from one given with its default.

mod values;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser, ValueEnum, value_parser};

pub use values::{Devices, Switch};

#[derive(Parser)]
#[command(name = "npuprof", no_binary_name = true, infer_long_args = true, args_override_self = true)]
#[command(
    override_usage = "npuprof [OPTIONS] APP [ARGS]...\n       npuprof --sys-devices=IDS --sys-period=SECONDS [OPTIONS]"
)]
pub struct Options {
    /// The application and its arguments
    #[arg(value_name = "APP", trailing_var_arg = true, hide = true)]
    pub command: Vec<OsString>,
    #[command(flatten, next_help_heading = "Collection")]
    pub general: General,
    #[command(flatten, next_help_heading = "Collecting from an application")]
    pub app: App,
    #[command(flatten, next_help_heading = "AI Core counters")]
    pub cores: Cores,
    #[command(flatten, next_help_heading = "Device sampling")]
    pub device: Device,
    #[command(flatten, next_help_heading = "Host sampling")]
    pub host: Host,
    #[command(flatten, next_help_heading = "Collecting without an application")]
    pub system: System,
    #[command(flatten)]
    _offline: Offline,
}

/// What the captures are exported as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum ExportType {
    #[default]
    Text,
    Db,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Collector {
    Cann,
    Npuprof,
}

#[derive(Args)]
pub struct General {
    /// Folder for the captures [default: $ASCEND_WORK_PATH/profiling_data, else the working directory]
    #[arg(long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// Delete the oldest data beyond this size, 200MB or more
    #[arg(long, value_name = "nMB")]
    pub storage_limit: Option<String>,
    /// What to export afterwards
    #[arg(long = "type", value_name = "TYPE", default_value = "text")]
    pub export_type: ExportType,
    /// Exit with 0 instead of 3 when data was lost
    #[arg(long)]
    pub allow_partial: bool,
    /// Print the command, its environment and the configuration, and run nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct App {
    /// The application and its arguments, split at spaces, in place of APP
    #[arg(long, value_name = "\"APP ARGS\"", value_parser = values::application)]
    pub application: Option<String>,
    /// Variables for the application
    #[arg(long, value_name = "\"A=1;B=2\"")]
    pub environment: Option<String>,
    /// Whose libraries collect inside the application [default: cann]
    #[arg(long, value_name = "NAME")]
    pub collector: Option<Collector>,
    /// Start collecting after this long
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..))]
    pub delay: Option<u32>,
    /// Stop collecting after this long; the application runs on
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..))]
    pub duration: Option<u32>,
    /// Read start, stop and quit from standard input [default: off]
    #[arg(long, value_name = "on|off")]
    pub dynamic: Option<Switch>,
    /// With --dynamic=on, attach to processes that were started with PROFILING_MODE=dynamic
    #[arg(long, value_name = "PIDS", value_delimiter = ',', value_parser = values::pid)]
    pub pid: Vec<u32>,
    /// mstx and msproftx markers [default: off]
    #[arg(long, value_name = "on|off")]
    pub msproftx: Option<Switch>,
    /// Keep only these marker domains; `default` is the default domain
    #[arg(long, value_name = "NAMES", value_parser = values::names, conflicts_with = "mstx_domain_exclude")]
    pub mstx_domain_include: Option<String>,
    /// Keep all marker domains but these
    #[arg(long, value_name = "NAMES", value_parser = values::names)]
    pub mstx_domain_exclude: Option<String>,
    /// Task times, and how much is recorded about each task [default: on]
    #[arg(long, value_name = "LEVEL", value_parser = ["on", "off", "l0", "l1", "l2", "l3"])]
    pub task_time: Option<String>,
    /// AscendCL calls [default: on]
    #[arg(long, value_name = "on|off")]
    pub ascendcl: Option<Switch>,
    /// Runtime calls [default: off]
    #[arg(long, value_name = "on|off")]
    pub runtime_api: Option<Switch>,
    /// Graph engine calls [default: off]
    #[arg(long, value_name = "LEVEL", value_parser = ["off", "l0", "l1"])]
    pub ge_api: Option<String>,
    /// Memory used by operators [default: off]
    #[arg(long, value_name = "on|off")]
    pub task_memory: Option<Switch>,
    /// The task scheduler's own tasks [default: off]
    #[arg(long, value_name = "on|off")]
    pub task_tsfw: Option<Switch>,
    /// Times of a task's blocks [default: off]
    #[arg(long, value_name = "MODE", value_parser = ["off", "on", "all"])]
    pub task_block: Option<String>,
    /// Only these operator types
    #[arg(long, value_name = "TYPES")]
    pub optype: Option<String>,
    /// Only these operators, as CANN 8.5 spells it
    #[arg(long, value_name = "\"opType:TYPES;opName:NAMES\"", conflicts_with = "optype")]
    pub scale: Option<String>,
    /// Tensor shapes at --task-time=l0 [default: off]
    #[arg(long, value_name = "on|off")]
    pub aicore_shape: Option<Switch>,
    /// AI CPU operators [default: off]
    #[arg(long, value_name = "on|off")]
    pub aicpu: Option<Switch>,
    /// Communication; deprecated, as --task-time includes it [default: off]
    #[arg(long, value_name = "on|off")]
    pub hccl: Option<Switch>,
    /// L2 cache counters [default: off]
    #[arg(long, value_name = "on|off")]
    pub l2: Option<Switch>,
    /// Chip-level counters: hex events, or lists of them as HA:..;MATA:..;SMMU:..;NOC:..
    #[arg(long, value_name = "EVENTS")]
    pub npu_events: Option<String>,
    #[arg(long, hide = true)]
    pub model_execution: Option<Switch>,
}

#[derive(Args)]
pub struct Cores {
    /// AI Core counters [default: on with an application, else off]
    #[arg(long, value_name = "on|off")]
    pub ai_core: Option<Switch>,
    /// Per task, or sampled [default: task-based; always sampled without an application]
    #[arg(long, value_name = "MODE", value_parser = ["task-based", "sample-based"])]
    pub aic_mode: Option<String>,
    /// 1 to 100 [default: 100]
    #[arg(long, value_name = "HZ", value_parser = value_parser!(u32).range(1..=100))]
    pub aic_freq: Option<u32>,
    /// A group such as PipeUtilization, ArithmeticUtilization or Memory, or Custom:0x8,0xa
    #[arg(long, value_name = "GROUP")]
    pub aic_metrics: Option<String>,
    /// Instruction-level counters [default: off]
    #[arg(long, value_name = "on|off")]
    pub instr_profiling: Option<Switch>,
    /// 300 to 30000 [default: 1000]
    #[arg(long, value_name = "CYCLES")]
    pub instr_profiling_freq: Option<u32>,
    #[command(flatten)]
    _embedded: Embedded,
}

#[derive(Args)]
pub struct Device {
    /// On-chip memory, last-level cache and memory use [default: off]
    #[arg(long, value_name = "on|off")]
    pub sys_hardware_mem: Option<Switch>,
    /// 1 to 100, on the 950 to 10000 [default: 50]
    #[arg(long, value_name = "HZ")]
    pub sys_hardware_mem_freq: Option<u32>,
    /// Which last-level cache traffic: read or write [default: read]
    #[arg(long, value_name = "MODE")]
    pub llc_profiling: Option<String>,
    /// Service flows whose memory bandwidth is sampled
    #[arg(long, value_name = "NAMES", value_parser = values::names)]
    pub sys_mem_serviceflow: Option<String>,
    /// The device's own CPUs [default: off]
    #[arg(long, value_name = "on|off")]
    pub sys_cpu_profiling: Option<Switch>,
    /// 1 to 50 [default: 50]
    #[arg(long, value_name = "HZ")]
    pub sys_cpu_freq: Option<u32>,
    /// CPU and memory use of the device's system [default: off]
    #[arg(long, value_name = "on|off")]
    pub sys_profiling: Option<Switch>,
    /// 1 to 10 [default: 10]
    #[arg(long, value_name = "HZ")]
    pub sys_sampling_freq: Option<u32>,
    /// CPU and memory use of the device's processes [default: off]
    #[arg(long, value_name = "on|off")]
    pub sys_pid_profiling: Option<Switch>,
    /// 1 to 10 [default: 10]
    #[arg(long, value_name = "HZ")]
    pub sys_pid_sampling_freq: Option<u32>,
    /// NIC, RoCE and UB traffic [default: off]
    #[arg(long, value_name = "on|off")]
    pub sys_io_profiling: Option<Switch>,
    /// 1 to 100 [default: 100]
    #[arg(long, value_name = "HZ")]
    pub sys_io_sampling_freq: Option<u32>,
    /// PCIe, HCCS and UB traffic [default: off]
    #[arg(long, value_name = "on|off")]
    pub sys_interconnection_profiling: Option<Switch>,
    /// 1 to 50 [default: 50]
    #[arg(long, value_name = "HZ")]
    pub sys_interconnection_freq: Option<u32>,
    /// Media engines [default: off]
    #[arg(long, value_name = "on|off")]
    pub dvpp_profiling: Option<Switch>,
    /// 1 to 100 [default: 50]
    #[arg(long, value_name = "HZ")]
    pub dvpp_freq: Option<u32>,
    /// Low-power data [default: on]
    #[arg(long, value_name = "on|off")]
    pub sys_lp: Option<Switch>,
    /// 1 to 100 [default: 100]
    #[arg(long, value_name = "HZ")]
    pub sys_lp_freq: Option<u32>,
}

#[derive(Args)]
pub struct Host {
    /// Any of cpu,mem,disk,network,osrt,numa, for the application [default without an NPU: cpu,mem,disk,network]
    #[arg(long, value_name = "LIST")]
    pub host_sys: Option<String>,
    /// Any of cpu,mem, for the whole host and each of its processes
    #[arg(long, value_name = "LIST")]
    pub host_sys_usage: Option<String>,
    /// 1 to 50 [default: 50]
    #[arg(long, value_name = "HZ")]
    pub host_sys_usage_freq: Option<u32>,
}

#[derive(Args)]
pub struct System {
    /// `all`, or device ids
    #[arg(long, value_name = "IDS", value_parser = values::devices)]
    pub sys_devices: Option<Devices>,
    /// How long to collect, up to 30 days
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..=2_592_000))]
    pub sys_period: Option<u32>,
    /// The process that --host-sys samples
    #[arg(long, value_name = "PID", value_parser = values::pid)]
    pub host_sys_pid: Option<u32>,
}

/// Options of embedded chips that npuprof does not support, known so that they are refused with that reason.
#[derive(Args)]
pub struct Embedded {
    #[arg(long, hide = true)]
    ai_vector_core: Option<String>,
    #[arg(long, hide = true)]
    aiv_mode: Option<String>,
    #[arg(long, hide = true)]
    aiv_freq: Option<String>,
    #[arg(long, hide = true)]
    aiv_metrics: Option<String>,
    #[arg(long, hide = true)]
    nts_metrics: Option<String>,
}

/// Options of the offline modes, which `msprof` accepts and ignores when it collects.
#[derive(Args)]
pub struct Offline {
    #[arg(long, hide = true)]
    parse: Option<Switch>,
    #[arg(long, hide = true)]
    query: Option<Switch>,
    #[arg(long, hide = true)]
    export: Option<Switch>,
    #[arg(long, hide = true)]
    analyze: Option<Switch>,
    #[arg(long, hide = true)]
    clear: Option<Switch>,
    #[arg(long, hide = true, value_parser = ["csv", "json"])]
    summary_format: Option<String>,
    #[arg(long, hide = true)]
    iteration_id: Option<u32>,
    #[arg(long, hide = true)]
    model_id: Option<u32>,
    #[arg(long, hide = true)]
    reports: Option<PathBuf>,
    #[arg(long, hide = true)]
    python_path: Option<PathBuf>,
    #[arg(long, hide = true)]
    rule: Option<String>,
}

/// Which options are on the command line.
pub struct Given(ArgMatches);

impl Given {
    /// The given options of one group, as `--name`.
    pub fn of<Group: Args>(&self) -> Vec<String> {
        let group = Group::augment_args(clap::Command::new(""));
        let given = group.get_arguments().filter(|option| self.0.contains_id(option.get_id().as_str()));
        given.filter_map(|option| Some(format!("--{}", option.get_long()?))).collect()
    }
}

impl Options {
    pub fn from_args(args: Vec<OsString>) -> Result<(Self, Given), clap::Error> {
        let matches = Self::parser().try_get_matches_from(args)?;
        Ok((Self::from_arg_matches(&matches)?, Given(matches)))
    }

    pub fn has_application(&self) -> bool {
        self.app.application.is_some() || !self.command.is_empty()
    }

    pub fn help() -> String {
        Self::parser().disable_help_flag(true).help_template("{all-args}").render_help().to_string()
    }

    fn parser() -> clap::Command {
        Self::command().mut_args(|option| {
            let is_switch = option.get_value_names().is_some_and(|names| names == ["on|off"]);
            if is_switch { option.hide_possible_values(true) } else { option }
        })
    }
}
