//! The one collector behind GE's options, `acl.json`, `PROFILER_SAMPLECONFIG` and the two families of calls.
//!
//! Each front makes a [`Plan`]. A [`Run`] carries it out into one capture, on the devices that the runtime has set.

pub mod api;
pub mod command;
mod dynamic;
pub mod options;
mod plan;
pub mod refusal;
pub mod registry;
pub mod reports;
mod run;
pub mod switches;
mod window;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;
use std::sync::{Mutex, Once};

use npuprof_collect::config::ENVIRONMENT_VARIABLE;
use npuprof_collect::device::Problems;
use npuprof_collect::threads::lock;

use self::command::{Command, Step};
pub use self::plan::Plan;
use self::refusal::{OrRefused, Reason, Refusal};
use self::run::Run;
use crate::guest::{Leaked, log, shield};

const MODE_VARIABLE: &str = "PROFILING_MODE";

#[derive(Default, PartialEq, Eq)]
enum Mode {
    #[default]
    Off,
    /// Between an Init call and its Finalize, with the output folder.
    Calls(PathBuf),
    /// Options or the environment collect until `MsprofFinalize`.
    Configured,
    /// A timer or the launcher starts and stops collections. The number tells one such phase from the next.
    Windowed(u64),
}

/// Why a collection ends, which decides what the modules are told.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Stop,
    Finalize,
    /// Modules other than the runtime may be gone already.
    Exit,
}

#[derive(Default)]
pub struct Collector {
    mode: Mode,
    set_devices: BTreeSet<u32>,
    run: Option<Run>,
    captures: u32,
    windows: u64,
    calls: api::Calls,
    /// The configuration that the modules last got, until they are told to finalise.
    unfinalized: Option<String>,
}

static COLLECTOR: Leaked<Mutex<Collector>> = Leaked::new();

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` with the collector locked. A module that calls back in from a command is refused, not deadlocked.
pub fn with<T>(work: impl FnOnce(&mut Collector) -> OrRefused<T>) -> OrRefused<T> {
    if IS_INSIDE.replace(true) {
        return Err(Reason::Failed.because("it was called from inside a profiling callback"));
    }
    let result = shield(None, || Some(work(&mut lock(COLLECTOR.get_or_init(Mutex::default)))));
    IS_INSIDE.set(false);
    result.unwrap_or_else(|| Err(Reason::Failed.because("an internal error, which is a bug in npuprof")))
}

pub fn forget_parent() {
    COLLECTOR.forget();
    registry::forget_collection();
}

fn launcher_config() -> Option<String> {
    env::var(ENVIRONMENT_VARIABLE).ok().filter(|text| !text.is_empty())
}

fn is_mode(name: &str) -> bool {
    env::var_os(MODE_VARIABLE).is_some_and(|mode| mode == name)
}

/// Makes sure that a program which never finalises still leaves a complete capture.
fn finish_at_exit() {
    extern "C" fn at_exit() {
        let _ = with(|collector| collector.shut_down(Ending::Exit)).inspect_err(|refusal| log(refusal));
    }
    static REGISTERED: Once = Once::new();
    // SAFETY: the handler is never unloaded.
    REGISTERED.call_once(|| _ = unsafe { libc::atexit(at_exit) });
}

impl Collector {
    /// The first configuration wins, and the launcher's wins over the one that `own` makes.
    pub fn configure(&mut self, own: impl FnOnce() -> OrRefused<Option<Plan>>) -> OrRefused {
        if self.mode != Mode::Off {
            return Ok(());
        }
        if is_mode("dynamic") {
            return self.open_window(dynamic::serve);
        }
        let plan = launcher_config().map_or_else(own, |json| Plan::from_sample_config(&json).map(Some))?;
        match plan {
            None => Ok(()),
            Some(plan) if is_mode("delay_or_duration") => self.open_window(|window| window::time(window, plan)),
            Some(plan) => self.start(plan, false).inspect(|()| self.mode = Mode::Configured),
        }
    }

    pub fn set_device(&mut self, device: u32) -> OrRefused {
        self.set_devices.insert(device);
        self.configure(|| Ok(None))?;
        self.start_devices()
    }

    /// The runtime is about to reset the device, so its channels close. The modules know without being told.
    pub fn reset_device(&mut self, device: u32) -> OrRefused {
        self.set_devices.remove(&device);
        self.run.as_mut().map_or(Ok(()), |run| report(run.stop_device(device)))
    }

    /// Ends what options or the environment began. A collection begun by calls is theirs to end.
    pub fn finalize(&mut self) -> OrRefused {
        if matches!(self.mode, Mode::Calls(_)) { Ok(()) } else { self.shut_down(Ending::Finalize) }
    }

    fn start(&mut self, plan: Plan, warm_up: bool) -> OrRefused {
        self.run = Some(Run::start(plan, self.captures + 1, warm_up)?);
        finish_at_exit();
        let started = self.start_devices();
        if started.is_ok() {
            self.captures += 1;
        } else if let Some(run) = self.run.take() {
            run.abandon();
        }
        started
    }

    fn start_devices(&mut self) -> OrRefused {
        let Some(run) = &mut self.run else { return Ok(()) };
        let started = run.start_devices(&self.set_devices);
        self.unfinalized = run.announced_config().map(String::from).or(self.unfinalized.take());
        started
    }

    fn stop(&mut self, ending: Ending) -> OrRefused {
        self.run.take().map_or(Ok(()), |run| report(run.stop(ending)))
    }

    fn stop_and_finalize(&mut self, ending: Ending) -> OrRefused {
        let stopped = self.stop(ending);
        if let Some(json) = self.unfinalized.take() {
            registry::send(&Command::bare(Step::Finalize, json), ending == Ending::Exit);
        }
        stopped
    }

    fn shut_down(&mut self, ending: Ending) -> OrRefused {
        if let Mode::Windowed(_) = std::mem::take(&mut self.mode) {
            dynamic::remove_socket();
        }
        self.stop_and_finalize(ending)
    }
}

/// Lost data fails the call. Other notes are only logged.
fn report(problems: Problems) -> Result<(), Refusal> {
    if problems.lost_data {
        return Err(Reason::Failed.because(problems.notes.join("; ")));
    }
    problems.notes.into_iter().for_each(log);
    Ok(())
}
