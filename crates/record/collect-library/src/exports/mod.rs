//! The C functions, under the vendor's names and with its codes.
//!
//! Each takes null for any pointer. Otherwise it relies on what the headers in `include/` and CANN's say: that a string
//! ends in NUL, and that a buffer is as long as its length claims.

#![allow(non_snake_case)]

mod acl;
mod graph;
mod msproftx;
mod mstx;
mod reporting;
mod session;
mod unsupported;

use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::collector::refusal::{OrRefused, Reason};
use crate::collector::{self, Collector};
use crate::guest::{c_text, log};

/// Does a call's work with the collector locked. A failure is logged, in one line.
fn attempt<T>(call: &str, work: impl FnOnce(&mut Collector) -> OrRefused<T>) -> Result<T, Reason> {
    collector::with(work).map_err(|refusal| {
        log(format_args!("{call} failed: {refusal}"));
        refusal.reason
    })
}

/// A string that comes with its length.
///
/// # Safety
/// `text` is null or a C string.
unsafe fn counted<'a>(what: &str, text: *const c_char, length: usize, longest: usize) -> OrRefused<&'a [u8]> {
    // SAFETY: the caller promised it.
    let text = unsafe { c_text(text, longest + 1) };
    match text.len() {
        0 => Err(format!("the {what} is null or empty")),
        actual if actual > longest => Err(format!("the {what} is longer than {longest} bytes")),
        actual if actual != length => {
            Err(format!("the {what} has {actual} bytes, but its length is given as {length}"))
        }
        _ => Ok(text),
    }
    .map_err(|why| Reason::BadArgument.because(why))
}

/// # Safety
/// `text` is null or a C string.
unsafe fn output_path<'a>(text: *const c_char, length: usize) -> OrRefused<&'a Path> {
    // SAFETY: the caller promised it.
    unsafe { counted("path", text, length, 4095) }.map(|bytes| Path::new(OsStr::from_bytes(bytes)))
}

/// # Safety
/// `devices` is null or has `count` ids.
unsafe fn device_list<'a>(devices: *const u32, count: u32) -> OrRefused<&'a [u32]> {
    match count {
        0 => Ok(&[]),
        // SAFETY: the caller promised it.
        1..=64 if !devices.is_null() => Ok(unsafe { std::slice::from_raw_parts(devices, count as usize) }),
        _ => Err(Reason::BadArgument.because("the device list is null, or has more than 64 ids")),
    }
}
