//! The library that is loaded into the user's process, as `libnpuprof.so`, `libmsprofiler.so` or `libprofapi.so`.
//!
//! The three names are one file, so the loader maps it once and they share their state. [`exports`] holds the C
//! functions. They record [`markers`] and drive the [`collector`], and whatever an application thread records goes
//! through the [`rings`] to a [`writer`]. The library is a guest: a fault in it never ends the program.

mod collector;
mod exports;
mod foreign;
mod guest;
mod markers;
mod rings;
mod writer;

/// Runs when the library is loaded, so that no marker has to check whether it has.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    guest::shield((), || {
        markers::join_launcher();
        // SAFETY: the library is never unloaded, so the handlers stay valid.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
    });
}

extern "C" fn before_fork() {
    guest::shield((), collector::registry::hold);
}

extern "C" fn in_parent() {
    guest::shield((), collector::registry::release);
}

/// The child has none of our threads, so it forgets its parent's collection and may start its own.
extern "C" fn in_child() {
    guest::shield((), || {
        collector::registry::release();
        collector::forget_parent();
        markers::bridge::forget_parent();
        writer::forget_parent();
        rings::forget_parent();
    });
}
