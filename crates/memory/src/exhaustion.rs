//! What happens when the system refuses memory.
//!
//! Rust aborts when an ordinary allocation fails, which would take a Python process with it. So a large array is given
//! memory only if some headroom remains for ordinary allocations, and otherwise the work unwinds with [`OutOfMemory`].

use std::panic::{self, AssertUnwindSafe};
use std::{fmt, io};

use crate::block;

const MESSAGE: &str = "\
error: out of memory; the raw data and earlier outputs are as they were
  help: raise `ulimit -v`, or limit memory with `ulimit -d` or --memory-limit, under which large arrays go to a file \
in TMPDIR; that needs room on the disk
";

/// The system refused memory, and the work that needed it was given up.
#[derive(Debug)]
pub struct OutOfMemory;

impl fmt::Display for OutOfMemory {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(MESSAGE.trim_start_matches("error: ").trim_end())
    }
}

impl std::error::Error for OutOfMemory {}

/// Unwinds to [`catch_exhaustion`], without the message of a panic.
#[cold]
pub(crate) fn give_up() -> ! {
    panic::resume_unwind(Box::new(OutOfMemory))
}

/// Runs `work`, and tells if it ran out of memory on this thread or on one that it waited for.
pub fn catch_exhaustion<T>(work: impl FnOnce() -> T) -> Result<T, OutOfMemory> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    outcome.map_err(|payload| if payload.is::<OutOfMemory>() { OutOfMemory } else { panic::resume_unwind(payload) })
}

/// Gives up the work unless there is room for its ordinary allocations. Call it before a stage that makes many.
pub fn ensure_headroom() {
    if !block::has_headroom() {
        give_up();
    }
}

/// From now on, the failure of an ordinary allocation ends the process with a message and exit code 1, not a core dump.
pub fn explain_exhaustion() {
    // SAFETY: the handler calls only functions that are safe in one.
    unsafe { libc::signal(libc::SIGABRT, on_abort as extern "C" fn(libc::c_int) as libc::sighandler_t) };
}

/// Rust has no stable hook for a failed allocation. It aborts on the same thread, whose `errno` still has the cause.
extern "C" fn on_abort(signal: libc::c_int) {
    let was_refused = io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM);
    // SAFETY: all four calls are async-signal-safe, and the message is static.
    unsafe {
        if was_refused {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(1);
        }
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
