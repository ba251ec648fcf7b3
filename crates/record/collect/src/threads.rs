//! Background threads that do not disturb the user's program.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{Builder, JoinHandle};
use std::{io, mem, ptr};

/// Starts a thread with every signal blocked, so that the program's handlers never run on it and a write past the
/// file size limit fails instead of ending the process.
pub fn spawn<T: Send + 'static>(name: &str, work: impl FnOnce() -> T + Send + 'static) -> io::Result<JoinHandle<T>> {
    // SAFETY: zeroed signal sets are valid, and the caller's mask is put back before returning.
    unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let thread = Builder::new().name(name.into()).spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        thread
    }
}

/// Locks even if an earlier holder panicked: a profiler fault must not spread to later calls.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The kernel's id of the calling thread.
pub fn current_id() -> u32 {
    // SAFETY: the call takes no arguments and cannot fail. glibc 2.17 has no wrapper for it.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}
