//! GE's `ge.exec.profilingOptions`, and the `profiler` object of `acl.json`.

use std::env;
use std::path::{Path, PathBuf};

use npuprof_collect::config::{Config, Rate};
use npuprof_collect::driver::Driver;
use npuprof_format::chip::{Chip, Feature};
use serde_json::{Map, Value};

use super::refusal::{OrRefused, Reason};
use super::{Plan, switches};
use crate::guest::log;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Graph,
    AclJson,
}

/// Plain switches that both sources have, with their keys in the configuration.
const SWITCHES: [(&str, &str); 8] = [
    ("aicpu", "aicpuTrace"),
    ("hccl", "hcclTrace"),
    ("instr_profiling", "instrProfiling"),
    ("l2", "l2CacheTaskProfiling"),
    ("msproftx", "msproftx"),
    ("runtime_api", "runtimeApi"),
    ("task_memory", "taskMemory"),
    ("task_tsfw", "taskTsfw"),
];

const RATES: [(&str, Rate); 7] = [
    ("dvpp_freq", Rate::Dvpp),
    ("host_sys_usage_freq", Rate::HostUsage),
    ("sys_cpu_freq", Rate::Cpu),
    ("sys_hardware_mem_freq", Rate::HardwareMem),
    ("sys_interconnection_freq", Rate::Interconnection),
    ("sys_io_sampling_freq", Rate::Io),
    ("sys_lp_freq", Rate::LowPower),
];

/// Sets a frequency, which also turns its sampling on.
pub fn sample_at(config: &mut Config, chip: &Chip, rate: Rate, hertz: u64) -> Result<(), String> {
    config.set_rate(chip, rate, hertz)?;
    if let Some(key) = rate.switch() {
        config.set(key, "on");
    }
    Ok(())
}

/// Turns the AI Core counters on.
pub fn count_metrics(config: &mut Config, chip: &Chip, metrics: &str) -> Result<(), String> {
    config.set_metrics(chip, metrics)?;
    config.set("ai_core_profiling", "on");
    config.derive_ai_core(chip);
    Ok(())
}

pub fn from_graph_options(job: &[u8], text: &[u8]) -> OrRefused<Plan> {
    let options = parse(text, "the profiling options")?;
    let mut plan = Reader::read(&options, Source::Graph)?;
    plan.config.set("jobInfo", String::from_utf8_lossy(job));
    if !plan.config.is_on("ts_fw_training") {
        plan.switch &= !switches::TRAINING_TRACE;
    }
    Ok(plan)
}

/// None if its `switch` is not on.
pub fn from_acl_json(text: &[u8]) -> OrRefused<Option<Plan>> {
    let options = parse(text, "the profiler settings of acl.json")?;
    (options.get("switch").is_some_and(|switch| switch == "on"))
        .then(|| Reader::read(&options, Source::AclJson))
        .transpose()
}

fn parse(text: &[u8], what: &str) -> OrRefused<Map<String, Value>> {
    serde_json::from_slice(text)
        .map_err(|error| Reason::BadConfig.because(format!("{what} are no JSON object: {error}")))
}

struct Reader {
    source: Source,
    chip: &'static Chip,
    config: Config,
}

impl Reader {
    fn read(options: &Map<String, Value>, source: Source) -> OrRefused<Plan> {
        let driver = Driver::load()?;
        let mut reader = Self::new(source, driver.chip());
        // `task_trace` is the older name of `task_time`, which wins.
        let (late, early): (Vec<_>, Vec<_>) = options.iter().partition(|(key, _)| *key == "task_time");
        let no_metrics = (&"aic_metrics".to_owned(), &Value::from(""));
        let implied = (source == Source::AclJson).then_some(no_metrics);
        for (key, value) in implied.into_iter().chain(early).chain(late) {
            let refuse = |why| Reason::BadConfig.because(format!("the profiling option {key:?}: {why}"));
            reader.apply(key, value).map_err(refuse)?;
        }
        let output = output(options.get("output").and_then(Value::as_str).unwrap_or(""), source)?;
        Plan::new(driver, reader.finish(), &output)
    }

    fn new(source: Source, chip: &'static Chip) -> Self {
        let mut config = Config::default();
        config.set_all(&SWITCHES.map(|(_, key)| key), "off");
        config.set_all(&["taskBlock", "taskBlockShink", "ts_fw_training"], "off");
        config.set_all(&["acl", "ts_memcpy", "ts_keypoint"], "on");
        config.set("profiling_mode", "def_mode");
        if source == Source::AclJson {
            config.set("runtimeApi", "on");
        }
        Self { source, chip, config }
    }

    fn apply(&mut self, key: &str, value: &Value) -> Result<(), String> {
        let (config, chip) = (&mut self.config, self.chip);
        let number = || value.as_u64().ok_or(format!("{value} is not a whole number"));
        if let Some(&(_, rate)) = RATES.iter().find(|(name, _)| *name == key) {
            return sample_at(config, chip, rate, number()?);
        }
        if key == "instr_profiling_freq" {
            return config.set_instr_cycles(chip, number()?);
        }
        let text = value.as_str().ok_or(format!("{value} is not a string"));
        if let Some((_, target)) = SWITCHES.iter().find(|(name, _)| *name == key) {
            return self.switch(target, text?);
        }
        match (key, self.source) {
            // GE alone uses the two points.
            ("output", _) | ("fp_point" | "bp_point", Source::Graph) | ("switch", Source::AclJson) => text.map(drop),
            ("training_trace", Source::Graph) => self.switch("ts_fw_training", text?),
            ("ascendcl", Source::AclJson) => self.switch("acl", text?),
            ("task_time", _) | ("task_trace", Source::Graph) => self.task_time(text?),
            ("task_block", Source::Graph) => config.set_task_block(chip, text?),
            ("aic_metrics", _) => self.metrics(text?),
            ("storage_limit", Source::Graph) => {
                let limit = config.set_storage_limit(chip, text?);
                let _ = limit.inspect_err(|why| log(format_args!("storage_limit {value} is ignored: {why}")));
                Ok(())
            }
            ("storage_limit", _) => config.set_storage_limit(chip, text?),
            ("ge_api", _) => config.set_ge_api(text?),
            ("llc_profiling", _) => config.set_llc_mode(chip, text?),
            ("sys_mem_serviceflow", _) => config.set_service_flow(chip, text?),
            ("host_sys", _) => config.set_host_sys(text?),
            ("host_sys_usage", _) => config.set_host_sys_usage(text?),
            ("optype", _) => config.set_op_types(chip, text?),
            _ => Err("there is no such option; docs/collect-from-code.md lists them".into()),
        }
    }

    fn switch(&mut self, key: &str, value: &str) -> Result<(), String> {
        match (value, key) {
            ("", _) => return Ok(()),
            ("on", "l2CacheTaskProfiling") => self.chip.require(Feature::L2)?,
            ("on", "instrProfiling") => self.chip.require(Feature::Instructions)?,
            ("on" | "off", _) => {}
            _ => return Err(format!("{value:?} is neither \"on\" nor \"off\"")),
        }
        self.config.set(key, value);
        Ok(())
    }

    fn task_time(&mut self, level: &str) -> Result<(), String> {
        let level = if level.is_empty() { "on" } else { level };
        self.config.set("taskTrace", level);
        self.config.set_task_time(self.chip, level)
    }

    fn metrics(&mut self, name: &str) -> Result<(), String> {
        let default = if self.source == Source::Graph { "PipeUtilization" } else { self.chip.default_metrics };
        count_metrics(&mut self.config, self.chip, if name.is_empty() { default } else { name })
    }

    fn finish(mut self) -> Config {
        if self.config.text("taskTime") != "off" {
            self.config.set(if self.chip.has_stars() { "stars_acsq_task" } else { "hwts_log" }, "on");
        }
        if self.chip.has(Feature::CoreFrequency) {
            self.config.set("ai_core_lpm", "on");
        }
        self.config.derive(self.chip);
        self.config
    }
}

fn output(given: &str, source: Source) -> OrRefused<PathBuf> {
    let work = env::var_os("ASCEND_WORK_PATH").filter(|path| !path.is_empty());
    let beside_program = || env::current_exe().ok()?.parent().map(Path::to_owned).filter(|_| source == Source::AclJson);
    (Some(PathBuf::from(given)).filter(|_| !given.is_empty()))
        .or(work.map(|work| Path::new(&work).join("profiling_data")))
        .or_else(beside_program)
        .ok_or_else(|| Reason::BadConfig.because("the profiling options need \"output\", or set ASCEND_WORK_PATH"))
}
