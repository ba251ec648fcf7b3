//! `--dynamic=on`: `start`, `stop` and `quit` on standard input decide when to record.

mod client;
mod console;

use std::ffi::{CStr, OsStr};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use client::{Client, Request};
use console::Console;

use crate::error::{LaunchError, Result, say, warn};
use crate::outcome::CollectionOutcome;
use crate::own_capture::OwnCapture;
use crate::plan::Plan;
use crate::rules::is_running;
use crate::supervisor::{Event, Supervisor};

/// Names the socket of a collector that would otherwise use its own process id.
pub const KEY_VARIABLE: &str = "DYNAMIC_PROFILING_KEY_PID";
const RETRY: Duration = Duration::from_millis(100);

/// Controls the application that the launcher started. Returns whether anything was ever started.
pub fn control(plan: &Plan, pid: u32, own: Option<&mut OwnCapture>, supervisor: &mut Supervisor) -> io::Result<bool> {
    let mut clients = Vec::new();
    if plan.driver.is_some() {
        say("waiting for the application to initialise CANN");
        let Some(client) = connect_when_ready(plan, supervisor)? else { return Ok(true) };
        clients.push((pid, client));
    }
    Targets { clients, own, started: false }.obey(supervisor)
}

/// Controls processes that are already running.
pub fn attach(plan: &Plan, pids: &[u32]) -> Result<CollectionOutcome> {
    plan.output.create()?;
    let mut clients: Vec<(u32, Client)> = Vec::new();
    for &pid in pids {
        if clients.iter().any(|(attached, _)| *attached == pid) {
            continue;
        }
        match is_running(pid).then(|| connect(plan, pid)) {
            Some(Ok(client)) => clients.push((pid, client)),
            Some(Err(error)) if is_not_listening(&error) => {
                warn(format!("process {pid} is skipped: no collector listens"))
            }
            Some(Err(error)) => warn(format!("process {pid} is skipped: {error}")),
            None => warn(format!("process {pid} is skipped: it is not running")),
        }
    }
    if clients.is_empty() {
        let remedy = "start it as this user with PROFILING_MODE=dynamic, and wait until it has initialised CANN";
        return Err(LaunchError::failed("there is no process to attach to", remedy));
    }
    let started = Targets { clients, own: None, started: false }.obey(&mut Supervisor::new()?)?;
    let mut outcome = CollectionOutcome { captures: plan.output.take_recorded(), ..CollectionOutcome::default() };
    if started && outcome.captures.is_empty() {
        outcome.fail("nothing was captured", "check that the process may write to the output folder");
    }
    Ok(outcome)
}

/// `None` if the application ends first. Loading a framework can take minutes, so there is no other limit.
fn connect_when_ready(plan: &Plan, supervisor: &mut Supervisor) -> io::Result<Option<Client>> {
    while supervisor.wait(Some(Instant::now() + RETRY), None)? != Event::Ended {
        match connect(plan, std::process::id()) {
            Err(error) if is_not_listening(&error) => {}
            connected => return connected.map(Some),
        }
    }
    Ok(None)
}

fn connect(plan: &Plan, key: u32) -> io::Result<Client> {
    Client::connect(&account_home()?.join(format!("dynamic_profiling_socket_{key}")), &plan.config.to_json())
}

fn is_not_listening(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused)
}

/// The collector takes the home folder from the user database, not from `$HOME`.
fn account_home() -> io::Result<PathBuf> {
    // SAFETY: no other thread of the launcher reads the user database, and the text is copied before the next call.
    let home = unsafe {
        let entry = libc::getpwuid(libc::getuid()).as_ref().filter(|entry| !entry.pw_dir.is_null());
        entry.map(|entry| Path::new(OsStr::from_bytes(CStr::from_ptr(entry.pw_dir).to_bytes())).to_owned())
    };
    home.ok_or_else(|| io::Error::other("this user has no entry in /etc/passwd, so the collector has no socket"))
}

/// Everything that a command applies to.
struct Targets<'a> {
    clients: Vec<(u32, Client)>,
    own: Option<&'a mut OwnCapture>,
    started: bool,
}

impl Targets<'_> {
    fn obey(mut self, supervisor: &mut Supervisor) -> io::Result<bool> {
        say("type start, stop or quit");
        let mut console = Console::default();
        let has_collectors = !self.clients.is_empty();
        while let Some(request) = console.next(supervisor)? {
            if has_collectors {
                self.ask_collectors(request);
            }
            self.switch_own(request, has_collectors);
            if has_collectors && self.clients.is_empty() {
                break;
            }
        }
        self.own.iter_mut().for_each(|own| own.stop());
        // Quitting stops a collection too, but only the reply to a stop says that its files are complete.
        for (_, client) in &mut self.clients {
            let _ = client.send(Request::Stop).and_then(|_| client.send(Request::Quit));
        }
        Ok(self.started)
    }

    fn ask_collectors(&mut self, request: Request) {
        self.clients.retain_mut(|(pid, client)| {
            let answer = client.send(request);
            match &answer {
                Ok(Ok(())) => say(format_args!("process {pid}: {}", done(request))),
                Ok(Err(refusal)) => warn(format!("process {pid}: {refusal}")),
                Err(error) => warn(format!("process {pid} is no longer attached: {error}")),
            }
            self.started |= request == Request::Start && matches!(answer, Ok(Ok(())));
            answer.is_ok()
        });
    }

    fn switch_own(&mut self, request: Request, quietly: bool) {
        let Some(own) = &mut self.own else { return };
        let answer = match (request, own.is_recording()) {
            (Request::Start, true) => client::ALREADY_STARTED,
            (Request::Start, false) => {
                own.start();
                self.started = true;
                done(request)
            }
            (_, true) => {
                own.stop();
                done(request)
            }
            (_, false) => client::NOT_STARTED,
        };
        if !quietly {
            say(answer);
        }
    }
}

fn done(request: Request) -> &'static str {
    if request == Request::Start { "started" } else { "stopped" }
}
