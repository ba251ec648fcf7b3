//! Runs an application under the profiler.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use npuprof_collect::config::ENVIRONMENT_VARIABLE;
use npuprof_collect::markers::MarkerSession;

use crate::application::Application;
use crate::dynamic;
use crate::error::{LaunchError, Result, say, warn};
use crate::options::Collector;
use crate::outcome::CollectionOutcome;
use crate::own_capture::OwnCapture;
use crate::plan::{Plan, Window};
use crate::supervisor::{Event, Supervisor, exit_code};

const MODE_VARIABLE: &str = "PROFILING_MODE";
const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
/// How long the launcher waits for processes that outlive the application, and how long before it says so.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const QUIET_WAIT: Duration = Duration::from_millis(500);

pub fn run(plan: &Plan, mut application: Application) -> Result<CollectionOutcome> {
    let markers = prepare(plan, &mut application)?;
    if plan.dry_run {
        return plan.print(Some(&application));
    }
    plan.output.create()?;
    let mut supervisor = Supervisor::new()?;
    if markers.is_some() {
        supervisor.adopt_orphans();
    }
    let pid = spawn(plan, &application, &mut supervisor)?;

    // From here on the application runs to its end, whatever becomes of the recording.
    let mut outcome = CollectionOutcome::default();
    let mut own = OwnCapture::create(plan, pid, markers).unwrap_or_else(|error| {
        outcome.report(vec![format!("markers and host samples are lost: {error}")], true);
        None
    });
    let began = match plan.window {
        Window::Whole => follow(Duration::ZERO, None, own.as_mut(), &mut supervisor),
        Window::Timed { delay, duration } => follow(delay, duration, own.as_mut(), &mut supervisor),
        Window::Dynamic => dynamic::control(plan, pid, own.as_mut(), &mut supervisor),
    };
    let began = began.inspect_err(|error| warn(format!("the recording ended early: {error}"))).unwrap_or(true);
    supervisor.wait(None, None)?;
    if let Some(own) = own {
        own.finish(&mut outcome);
    }
    outcome.application_status = supervisor.finish()?.map_or(0, |status| report_status(&application, status));
    outcome.captures.extend(plan.output.take_recorded());
    if outcome.captures.is_empty() {
        explain_nothing(plan, began, &mut outcome);
    }
    Ok(outcome)
}

/// Gives the application its variables, and returns the session that its markers go to.
fn prepare(plan: &Plan, application: &mut Application) -> Result<Option<MarkerSession>> {
    if plan.driver.is_some() {
        application.set(ENVIRONMENT_VARIABLE, plan.config.to_json());
        match plan.window {
            Window::Whole => {}
            Window::Timed { .. } => application.set(MODE_VARIABLE, "delay_or_duration"),
            Window::Dynamic => {
                application.set(MODE_VARIABLE, "dynamic");
                application.set(dynamic::KEY_VARIABLE, std::process::id().to_string());
            }
        }
    }
    let has_markers = plan.config.is_on("msproftx");
    let inherited = application.variable(LIBRARY_PATH);
    if plan.collector == Collector::Npuprof {
        application.set(LIBRARY_PATH, search_path([Some(libraries()?.into()), inherited]));
    } else if has_markers && plan.driver.is_none() {
        // Last, so that a program linked with -lmsprofiler starts, but nothing of CANN's is replaced unasked.
        application.set(LIBRARY_PATH, search_path([inherited, Some(libraries()?.into())]));
    }
    if !has_markers {
        return Ok(None);
    }
    let session = MarkerSession::new(&plan.config).map_err(LaunchError::explained)?;
    session.set_paused(plan.window.begins_late() || !plan.times_markers());
    for (name, value) in session.environment(&libraries()?.join(npuprof_collect_install::LIBRARY_NAME)) {
        application.set(name, value);
    }
    Ok(Some(session))
}

fn libraries() -> Result<PathBuf> {
    npuprof_collect_install::libraries().map_err(LaunchError::explained)
}

/// An empty item in the list would mean the working directory.
fn search_path(parts: [Option<OsString>; 2]) -> OsString {
    Vec::from_iter(parts.into_iter().flatten().filter(|part| !part.is_empty())).join(OsStr::new(":"))
}

fn spawn(plan: &Plan, application: &Application, supervisor: &mut Supervisor) -> Result<u32> {
    let mut command = application.command();
    if plan.window == Window::Dynamic {
        // The commands on standard input are the launcher's.
        command.stdin(Stdio::null());
    }
    supervisor.spawn(&mut command).map_err(|error| {
        let remedy = "check that it is built for this machine or, if it is a script, its #! line";
        LaunchError::failed(format!("cannot run {}: {error}", application.program.display()), remedy)
    })
}

/// Records from `delay` on, until `duration` has passed or the application ends. Returns whether that began.
fn follow(
    delay: Duration,
    duration: Option<Duration>,
    own: Option<&mut OwnCapture>,
    supervisor: &mut Supervisor,
) -> std::io::Result<bool> {
    if !delay.is_zero() && supervisor.wait(Some(Instant::now() + delay), None)? == Event::Ended {
        return Ok(false);
    }
    if let Some(own) = own {
        own.start();
        if supervisor.wait(duration.map(|duration| Instant::now() + duration), None)? == Event::Ended {
            linger(own, supervisor)?;
        }
        own.stop();
    }
    Ok(true)
}

/// Goes on recording for the processes that the application has left running, but not for a daemon's whole life.
fn linger(own: &OwnCapture, supervisor: &mut Supervisor) -> std::io::Result<()> {
    let ended = Instant::now();
    if supervisor.outlive_orphans(ended + QUIET_WAIT)? {
        return Ok(());
    }
    let seconds = LONGEST_WAIT.as_secs();
    if !supervisor.interrupted() {
        say(format_args!("waiting up to {seconds} s for processes that the application left running; Ctrl-C stops"));
    }
    if !supervisor.outlive_orphans(ended + LONGEST_WAIT)? && !own.report_unfinished_markers() {
        say(format_args!("note: processes of the application still run; any markers that they make are not recorded"));
    }
    Ok(())
}

fn report_status(application: &Application, status: ExitStatus) -> u8 {
    match (status.signal(), exit_code(status)) {
        (None, 0) => {}
        (None, code) => warn(format!("{} failed with exit code {code}", application.name())),
        (Some(signal), _) => warn(format!("{} was ended by signal {signal}", application.name())),
    }
    exit_code(status)
}

fn explain_nothing(plan: &Plan, began: bool, outcome: &mut CollectionOutcome) {
    const NOTHING: &str = "nothing was captured";
    if !began {
        let why = if plan.window == Window::Dynamic {
            "no `start` was given"
        } else {
            "the application ended within --delay"
        };
        say(format_args!("{NOTHING}: {why}"));
    } else if plan.driver.is_none() || outcome.lost_data {
        outcome.fail(
            NOTHING,
            "check the free space under --output, and that --host-sys or --msproftx=on asks for something",
        );
    } else {
        let delayed = plan.window.begins_late() && plan.window != Window::Dynamic;
        let late = if delayed { ", or not for as long as --delay" } else { "" };
        outcome.fail(
            &format!("{NOTHING}: the application did not use an NPU through CANN{late}"),
            "if it did, check that it passes its environment on, and look for PROFILING errors in CANN's log",
        );
    }
}
