//! Runs a child and outlives it: signals go to the child, and the caller learns how it ended.

use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus};
use std::time::Instant;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, getpgid, getpgrp, kill_process, waitid};

use crate::orphans::Orphans;
use crate::signals::{Signals, Wake};

/// Why a wait ended.
#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    /// The child has exited or, where there is no child, a signal asked to stop. Every later wait says the same.
    Ended,
    Input,
    Deadline,
}

pub struct Supervisor {
    signals: Signals,
    child: Option<Child>,
    orphans: Option<Orphans>,
    interrupted: bool,
}

impl Supervisor {
    pub fn new() -> io::Result<Self> {
        Ok(Self { signals: Signals::catch()?, child: None, orphans: None, interrupted: false })
    }

    /// Lets [`Self::outlive_orphans`] see the descendants of a child that is started after this.
    pub fn adopt_orphans(&mut self) {
        self.orphans = Orphans::adopt();
    }

    /// Starts the child and returns its process id.
    pub fn spawn(&mut self, command: &mut Command) -> io::Result<u32> {
        let child = self.child.insert(command.spawn()?);
        if let Some(orphans) = &mut self.orphans {
            orphans.leave_out(Pid::from_child(child));
        }
        Ok(child.id())
    }

    /// Waits for the descendants that the child has left, until the deadline or a signal. Returns whether all ended.
    pub fn outlive_orphans(&mut self, deadline: Instant) -> io::Result<bool> {
        while self.reap_orphans() {
            let left = deadline.saturating_duration_since(Instant::now());
            if self.interrupted || left.is_zero() {
                return Ok(false);
            }
            let wake = self.signals.wait(Some(left), None)?;
            self.interrupted |= matches!(wake, Wake::Signal { number, .. } if number != libc::SIGCHLD);
        }
        Ok(true)
    }

    fn reap_orphans(&self) -> bool {
        self.orphans.as_ref().is_some_and(Orphans::reap)
    }

    /// Whether a signal that asks to stop has been seen.
    pub fn interrupted(&self) -> bool {
        self.interrupted
    }

    /// Waits for the end, for `input` to be readable or for the deadline.
    pub fn wait(&mut self, deadline: Option<Instant>, input: Option<BorrowedFd<'_>>) -> io::Result<Event> {
        loop {
            let ended = match &self.child {
                Some(child) => has_exited(child)?,
                None => self.interrupted,
            };
            let now = Instant::now();
            let until = if ended { Some(now) } else { deadline };
            match self.signals.wait(until.map(|until| until.saturating_duration_since(now)), input)? {
                Wake::Signal { number: libc::SIGCHLD | libc::SIGXFSZ, .. } => drop(self.reap_orphans()),
                Wake::Signal { number, from_keyboard } => {
                    self.interrupted |= !matches!(number, libc::SIGUSR1 | libc::SIGUSR2);
                    self.forward(number, from_keyboard);
                }
                _ if ended => return Ok(Event::Ended),
                Wake::Input => return Ok(Event::Input),
                Wake::Nothing if deadline.is_some_and(|at| at <= Instant::now()) => return Ok(Event::Deadline),
                Wake::Nothing => {}
            }
        }
    }

    /// Waits for the child, if there is one, and forgets it.
    pub fn finish(&mut self) -> io::Result<Option<ExitStatus>> {
        if self.child.is_some() {
            self.wait(None, None)?;
        }
        self.child.take().map(|mut child| child.wait()).transpose()
    }

    fn forward(&self, number: i32, from_keyboard: bool) {
        let (Some(child), Some(signal)) = (&self.child, Signal::from_named_raw(number)) else { return };
        let pid = Pid::from_child(child);
        // A second Ctrl-C would interrupt the clean-up that the first one began.
        let already_has_it = from_keyboard && getpgid(Some(pid)) == Ok(getpgrp());
        if !already_has_it {
            let _ = kill_process(pid, signal);
        }
    }
}

/// Leaves the child unreaped: its id cannot become someone else's, and its last CPU times stay in `/proc`.
fn has_exited(child: &Child) -> io::Result<bool> {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    Ok(waitid(WaitId::Pid(Pid::from_child(child)), options)?.is_some())
}

/// The status as a shell reports it: the exit code, or 128 plus the signal.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).and_then(|code| code.try_into().ok()).unwrap_or(1)
}
