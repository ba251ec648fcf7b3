//! Runs one command with its output in a log, and records how it went.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use npuprof_launch::supervisor::{Supervisor, exit_code};
use npuprof_launch::{say, warn};

use crate::contents::Contents;
use crate::logs;
use crate::manifest::{Manifest, Step};

const LOG_TO_STDOUT: &str = "ASCEND_SLOG_PRINT_TO_STDOUT";
const LOG_LEVEL: &str = "ASCEND_GLOBAL_LOG_LEVEL";

/// How much CANN logs during a step.
#[derive(Clone, Copy)]
pub enum Logging {
    Debug,
    Info,
    /// CANN's default, whatever the user's environment says: logging distorts timings.
    Quiet,
}

pub struct Runner<'a> {
    pub scratch: &'a Path,
    pub contents: Contents,
    pub manifest: Manifest,
    supervisor: Supervisor,
}

impl<'a> Runner<'a> {
    pub fn new(scratch: &'a Path, manifest: Manifest) -> io::Result<Self> {
        Ok(Self { scratch, contents: Contents::default(), manifest, supervisor: Supervisor::new()? })
    }

    pub fn interrupted(&self) -> bool {
        self.supervisor.interrupted()
    }

    /// Runs `words` as the step `name`. A failure is recorded, not returned.
    pub fn run(&mut self, name: &str, words: &[impl AsRef<OsStr>], logging: Logging) {
        let variables: &[(&str, &str)] = match logging {
            Logging::Debug => &[(LOG_TO_STDOUT, "1"), (LOG_LEVEL, "0")],
            Logging::Info => &[(LOG_TO_STDOUT, "1"), (LOG_LEVEL, "1")],
            Logging::Quiet => &[],
        };
        say(format_args!("running {name}"));
        let log_name = format!("logs/{name}.log");
        let log = self.scratch.join(format!("{name}.log"));
        let started = Instant::now();
        let outcome = self.execute(words, variables, &log);
        let seconds = started.elapsed().as_millis() as f64 / 1000.0;
        match &outcome {
            Ok(0) => {}
            Ok(code) => warn(format_args!("{name} failed with exit code {code}; see {log_name} in the bundle")),
            Err(why) => {
                warn(format_args!("{name}: {why}"));
                self.manifest.lacks(&log_name, why);
            }
        }
        if outcome.is_ok() {
            // If the log cannot be read, archiving it says so.
            let errors = File::open(&log).and_then(|file| logs::first_errors(&log_name, BufReader::new(file)));
            self.manifest.errors.extend(errors.unwrap_or_default());
            self.contents.add_own(&log_name, log);
        }
        self.manifest.steps.push(Step {
            name: name.into(),
            command: words.iter().map(|word| word.as_ref().to_string_lossy().into_owned()).collect(),
            environment: variables.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
            exit_code: outcome.as_ref().ok().copied(),
            log: outcome.is_ok().then_some(log_name),
            error: outcome.err(),
            seconds,
        });
    }

    fn execute(&mut self, words: &[impl AsRef<OsStr>], variables: &[(&str, &str)], log: &Path) -> Result<u8, String> {
        let (program, arguments) = words.split_first().ok_or("the command is empty")?;
        let mut attempt = || {
            let log = File::create(log)?;
            let mut command = Command::new(program);
            // A level per module would override the global one.
            command.env_remove(LOG_TO_STDOUT).env_remove(LOG_LEVEL).env_remove("ASCEND_MODULE_LOG_LEVEL");
            command.args(arguments).envs(variables.iter().copied()).stdout(log.try_clone()?).stderr(log);
            self.supervisor.spawn(&mut command)?;
            self.supervisor.finish()
        };
        let status = attempt().map_err(|error| format!("cannot run {}: {error}", program.as_ref().display()))?;
        Ok(status.map_or(0, exit_code))
    }
}
