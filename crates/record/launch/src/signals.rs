//! Turns signals into events that can be waited for together with input and a timeout.

use std::ffi::{c_int, c_void};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::OnceLock;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::pipe::{PipeFlags, pipe_with};

/// With SIGXFSZ caught, a write past the file size limit fails instead of ending the launcher.
const CAUGHT: [c_int; 8] = [
    libc::SIGCHLD,
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGXFSZ,
];
/// Set in the byte that carries a signal's number when a key on the terminal raised it.
const FROM_KEYBOARD: u8 = 0x80;

/// Never closed, so that a handler running late on another thread cannot write to a reused descriptor.
static PIPE: OnceLock<(OwnedFd, OwnedFd)> = OnceLock::new();

pub enum Wake {
    /// The terminal sends a signal `from_keyboard` to the whole foreground process group.
    Signal {
        number: c_int,
        from_keyboard: bool,
    },
    Input,
    /// The timeout passed, or the wait ended early for no reason.
    Nothing,
}

/// Catches signals while it lives, then restores what was there, so that Ctrl-C stops the export that follows.
pub struct Signals {
    pipe: BorrowedFd<'static>,
    previous: Vec<(c_int, libc::sigaction)>,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let pipe = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        let mut signals = Self { pipe: PIPE.get_or_init(|| pipe).0.as_fd(), previous: Vec::new() };
        // SAFETY: all zeros is a valid `sigaction`, with an empty mask.
        let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
        action.sa_sigaction = on_signal as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_NOCLDSTOP;
        for number in CAUGHT {
            let previous = swap_action(number, None)?;
            // What `nohup` or a shell's `&` made ignored must stay ignored in the application too.
            if previous.sa_sigaction != libc::SIG_IGN || number == libc::SIGCHLD {
                swap_action(number, Some(&action))?;
                signals.previous.push((number, previous));
            }
        }
        Ok(signals)
    }

    pub fn wait(&self, timeout: Option<Duration>, input: Option<BorrowedFd<'_>>) -> io::Result<Wake> {
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
        let watched = [Some(self.pipe), input].into_iter().flatten();
        let mut watched: Vec<_> = watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        match poll(&mut watched, timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let mut byte = [0];
        Ok(if rustix::io::read(self.pipe, &mut byte) == Ok(1) {
            Wake::Signal { number: (byte[0] & !FROM_KEYBOARD).into(), from_keyboard: byte[0] & FROM_KEYBOARD != 0 }
        } else if watched.get(1).is_some_and(|input| !input.revents().is_empty()) {
            Wake::Input
        } else {
            Wake::Nothing
        })
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        for (number, action) in &self.previous {
            let _ = swap_action(*number, Some(action));
        }
    }
}

fn swap_action(number: c_int, new: Option<&libc::sigaction>) -> io::Result<libc::sigaction> {
    // SAFETY: all zeros is a valid `sigaction`; both pointers are valid or null; `on_signal` is async-signal-safe.
    unsafe {
        let mut old = std::mem::zeroed();
        match libc::sigaction(number, new.map_or(std::ptr::null(), std::ptr::from_ref), &mut old) {
            0 => Ok(old),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

extern "C" fn on_signal(number: c_int, info: *mut libc::siginfo_t, _context: *mut c_void) {
    let Some((_, writer)) = PIPE.get() else { return };
    // SAFETY: with SA_SIGINFO the kernel passes a valid `info`; `write` is async-signal-safe and errno is put back.
    unsafe {
        let from_keyboard = (*info).si_code == libc::SI_KERNEL && matches!(number, libc::SIGINT | libc::SIGQUIT);
        let byte = number as u8 | if from_keyboard { FROM_KEYBOARD } else { 0 };
        let errno = *libc::__errno_location();
        libc::write(writer.as_raw_fd(), std::ptr::from_ref(&byte).cast(), 1);
        *libc::__errno_location() = errno;
    }
}
