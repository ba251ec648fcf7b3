//! What happens when the system refuses memory that the program cannot do without.
//!
//! Rust aborts then, and has no stable hook for it. The allocator cannot end the process itself, because some callers
//! survive a refusal. So it notes the refusal, and a handler of the abort signal tells the user.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const MESSAGE: &str = "\
error: out of memory; the raw data and earlier outputs are as they were
  help: raise `ulimit -v`, or limit memory with `ulimit -d` or --memory-limit, under which large arrays go to a file \
in TMPDIR; that needs room on the disk
";

static WAS_REFUSED: AtomicBool = AtomicBool::new(false);

/// Passes on what the system gave for a request.
#[inline]
pub(crate) fn noted(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        WAS_REFUSED.store(true, Relaxed);
    }
    block
}

/// From now on, running out of memory ends the process with an error message and exit code 1, not a core dump.
pub fn explain_exhaustion() {
    // SAFETY: the handler calls only functions that are safe in one.
    unsafe { libc::signal(libc::SIGABRT, on_abort as extern "C" fn(libc::c_int) as libc::sighandler_t) };
}

extern "C" fn on_abort(signal: libc::c_int) {
    // SAFETY: all four calls are async-signal-safe, and the message is static.
    unsafe {
        if WAS_REFUSED.load(Relaxed) {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(1);
        }
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
