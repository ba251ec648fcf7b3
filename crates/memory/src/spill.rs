//! Work that needs more memory than it may have keeps its large arrays in files.
//!
//! Each array maps a nameless file of its own. The kernel can write those pages out and take them back, which it cannot
//! do with ordinary memory where there is no swap. A thread gives up the mapped pages when too many are resident.
//! Freeing an array only unmaps its file, so a forked child keeps its copy for as long as it needs it.

use std::collections::BTreeMap;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{env, fs, thread};

const WATCH_INTERVAL: Duration = Duration::from_millis(4);

/// Large arrays stay in ordinary memory up to this many bytes.
static ALLOWANCE: AtomicUsize = AtomicUsize::new(usize::MAX);

struct Spilled {
    /// The number of [`Spill`]s in force.
    users: usize,
    /// The address and the length of each mapped file.
    files: BTreeMap<usize, usize>,
}

fn spilled() -> MutexGuard<'static, Spilled> {
    static SPILLED: Mutex<Spilled> = Mutex::new(Spilled { users: 0, files: BTreeMap::new() });
    SPILLED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether a [`Spill`] is in force.
pub fn is_limited() -> bool {
    ALLOWANCE.load(Relaxed) != usize::MAX
}

/// Whether large arrays of this many bytes in all are too much for ordinary memory.
pub(crate) fn is_due(in_memory: usize) -> bool {
    in_memory > ALLOWANCE.load(Relaxed)
}

/// Whether `ulimit` caps the process's memory. Without a cap, Linux seldom refuses a request.
pub(crate) fn may_be_refused() -> bool {
    [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().any(|resource| {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the pointer is to a value of the right type.
        unsafe { libc::getrlimit(resource, &mut limit) == 0 && limit.rlim_cur != libc::RLIM_INFINITY }
    })
}

/// Maps a new file, if there is a place for it and the disk has room.
pub(crate) fn map_file(bytes: usize) -> Option<NonNull<u8>> {
    // `/tmp` is often memory itself.
    let folder = env::var_os("TMPDIR").map_or("/var/tmp".into(), PathBuf::from);
    let file = tempfile::tempfile_in(folder).or_else(|_| tempfile::tempfile()).ok()?;
    // Claiming the space now makes a full disk a refusal here, not a signal at the first write.
    // SAFETY: the call takes no pointer.
    if unsafe { libc::fallocate(file.as_raw_fd(), 0, 0, bytes.try_into().ok()?) } != 0 {
        return None;
    }
    let start = crate::block::map(bytes, libc::MAP_SHARED, file.as_raw_fd())?;
    spilled().files.insert(start.as_ptr().expose_provenance(), bytes);
    Some(start)
}

/// # Safety
///
/// `start` must come from [`map_file`], and its bytes must never be used again.
pub(crate) unsafe fn unmap_file(start: NonNull<u8>) {
    let bytes = spilled().files.remove(&start.addr().get());
    if let Some(bytes) = bytes {
        // SAFETY: the caller gives up the mapping, and `release_pages` no longer knows of it.
        unsafe { libc::munmap(start.as_ptr().cast(), bytes) };
    }
}

fn release_pages() {
    for (&start, &bytes) in &spilled().files {
        // SAFETY: the lock keeps the mapping alive. It is shared, so its bytes come back from the file when needed.
        unsafe { libc::madvise(ptr::with_exposed_provenance_mut(start), bytes, libc::MADV_DONTNEED) };
    }
}

/// While it lives, the process keeps its resident memory near or below a limit, at some cost in time.
pub struct Spill {
    _watching: Sender<()>,
}

impl Spill {
    pub fn within(limit: u64) -> Self {
        let (watching, ended) = mpsc::channel();
        let watch = move || {
            while ended.recv_timeout(WATCH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if resident_bytes() > limit / 3 * 2 {
                    release_pages();
                }
            }
        };
        // Without the thread, the kernel still takes the pages back when it runs short.
        _ = thread::Builder::new().spawn(watch);
        let mut spilled = spilled();
        spilled.users += 1;
        ALLOWANCE.fetch_min((limit / 4) as usize, Relaxed);
        Self { _watching: watching }
    }
}

impl Drop for Spill {
    fn drop(&mut self) {
        let mut spilled = spilled();
        spilled.users -= 1;
        if spilled.users == 0 {
            ALLOWANCE.store(usize::MAX, Relaxed);
        }
    }
}

fn resident_bytes() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    crate::limit::kilobytes_field(&status, "VmRSS:").unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::*;
    use crate::LargeVec;
    use crate::block::Home;

    /// Whether a forked child still reads the right numbers after its parent has freed them.
    fn outlives_a_free_in_the_parent(numbers: LargeVec<u32>) -> bool {
        let (mut freed, mut tell) = std::io::pipe().unwrap();
        let mut status = -1;
        // SAFETY: the child only reads, and leaves without running destructors.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                let is_intact =
                    freed.read_exact(&mut [0]).is_ok() && numbers.iter().copied().eq(0..numbers.len() as u32);
                libc::_exit(i32::from(!is_intact));
            }
            drop(numbers);
            tell.write_all(&[0]).unwrap();
            libc::waitpid(child, &mut status, 0);
        }
        status == 0
    }

    #[test]
    fn arrays_keep_their_contents_in_a_file_and_in_a_forked_child() {
        let mut numbers: LargeVec<u32> = (0..300_000).collect();
        assert_eq!(numbers.home(), Home::Pages);
        let spill = Spill::within(4 << 20);
        numbers.extend(300_000..700_000);
        let copy = numbers.clone();
        assert_eq!([numbers.home(), copy.home()], [Home::File; 2]);
        release_pages();
        assert!(outlives_a_free_in_the_parent(copy));
        drop(spill);
        numbers.extend(700_000..1_500_000);
        assert_eq!(numbers.home(), Home::Pages);
        assert!(numbers.into_iter().eq(0..1_500_000));
    }
}
