//! Helpers for running inside the user's process: they stop panics at the C boundary, check arguments and log errors.

use std::ffi::c_char;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::{ptr, slice};

/// Runs `work`, and gives `fallback` if it panics.
#[inline(always)]
pub fn shield<T>(fallback: T, work: impl FnOnce() -> T) -> T {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or(fallback)
}

/// Writes one line to standard error, without the lock that a `fork` could leave held.
pub fn log(message: impl Display) {
    let line = format!("npuprof: {message}").replace(char::is_control, " ") + "\n";
    // SAFETY: the pointer and the length are those of `line`.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
}

/// The bytes of a C string, up to `limit` of them. Null counts as empty.
///
/// # Safety
/// `text` is null, or can be read up to its NUL or for `limit` bytes.
#[inline]
pub unsafe fn c_text<'a>(text: *const c_char, limit: usize) -> &'a [u8] {
    // SAFETY: `strnlen` stays within what the caller promised.
    if text.is_null() { &[] } else { unsafe { slice::from_raw_parts(text.cast(), libc::strnlen(text, limit)) } }
}

/// # Safety
/// `data` is null, or can be read for `length` bytes.
#[inline]
pub unsafe fn c_bytes<'a>(data: *const u8, length: usize) -> Option<&'a [u8]> {
    // SAFETY: the caller promised it.
    (!data.is_null()).then(|| unsafe { slice::from_raw_parts(data, length) })
}

/// The text in a fixed-size field of a C structure.
pub fn until_nul(field: &[u8]) -> &[u8] {
    field.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// The `N` bytes at `offset` of a C structure, or zeros if it is too short.
#[inline]
pub fn field<const N: usize>(structure: &[u8], offset: usize) -> [u8; N] {
    structure.get(offset..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
}

/// A value that is set without a lock and never freed. Unlike a `OnceLock`, no `fork` can catch it half set, and the
/// child can forget it.
pub struct Leaked<T>(AtomicPtr<T>);

impl<T: Sync> Leaked<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null or comes from a box that is never freed.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &'static T {
        self.get().unwrap_or_else(|| {
            let new = Box::into_raw(Box::new(make()));
            let winner = self.0.compare_exchange(ptr::null_mut(), new, AcqRel, Acquire).err().unwrap_or(new);
            // SAFETY: both pointers come from boxes that are never freed.
            unsafe { &*winner }
        })
    }

    pub fn replace(&self, value: T) {
        self.0.store(Box::into_raw(Box::new(value)), Release);
    }

    pub fn forget(&self) {
        self.0.store(ptr::null_mut(), Release);
    }
}
