//! Work that needs more memory than it may have keeps its large arrays in a file.
//!
//! The file is mapped, so no other code knows of it. The kernel can write its pages out and take them back, which it
//! cannot do with ordinary memory where there is no swap. A thread gives up the mapped pages when too many are resident.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{env, io, process, ptr, thread};

/// Addresses are never reused, so there are plenty. The file is sparse and takes only the space of the live blocks.
const ARENA_BYTES: usize = 1 << 39;
/// A multiple of every page size.
const GRAIN: usize = 64 << 10;
const WATCH_INTERVAL: Duration = Duration::from_millis(4);

struct Mapping {
    /// It has no name, so it goes when the process does.
    file: File,
    base: usize,
    /// A forked child shares the file, and must leave it alone.
    owner: u32,
}

pub(crate) struct Arena {
    mapping: OnceLock<Option<Mapping>>,
    used: AtomicUsize,
    /// Large blocks stay in ordinary memory up to this many bytes.
    allowance: AtomicUsize,
    /// The number of [`Spill`]s in force.
    users: Mutex<usize>,
}

pub(crate) static ARENA: Arena = Arena {
    mapping: OnceLock::new(),
    used: AtomicUsize::new(0),
    allowance: AtomicUsize::new(usize::MAX),
    users: Mutex::new(0),
};

impl Arena {
    fn own(&self) -> Option<&Mapping> {
        self.mapping.get()?.as_ref().filter(|mapping| mapping.owner == process::id())
    }

    pub fn is_due(&self, size: usize, in_memory: usize) -> bool {
        in_memory.saturating_add(size) > self.allowance.load(Relaxed)
    }

    /// A block of zeros, if it is time to spill and the disk has room.
    pub fn allocate(&self, size: usize, in_memory: usize) -> Option<*mut u8> {
        let mapping = self.is_due(size, in_memory).then(|| self.own())??;
        let size = size.next_multiple_of(GRAIN);
        let fits = |used: usize| used.checked_add(size).filter(|&end| end <= ARENA_BYTES);
        let offset = self.used.fetch_update(Relaxed, Relaxed, fits).ok()?;
        // Claiming the space now makes a full disk a refusal here, not a signal at the first write.
        // SAFETY: the call takes no pointer.
        let claimed = unsafe { libc::fallocate(mapping.file.as_raw_fd(), 0, offset as i64, size as i64) } == 0;
        claimed.then_some(ptr::with_exposed_provenance_mut(mapping.base + offset))
    }

    pub fn holds(&self, block: *mut u8) -> bool {
        matches!(self.mapping.get(), Some(Some(mapping)) if block.addr().wrapping_sub(mapping.base) < ARENA_BYTES)
    }

    /// # Safety
    ///
    /// `block` must be one of this arena's, of this size, and never be used again.
    pub unsafe fn free(&self, block: *mut u8, size: usize) {
        if self.own().is_some() {
            // SAFETY: the range is that block's alone.
            unsafe { libc::madvise(block.cast(), size.next_multiple_of(GRAIN), libc::MADV_REMOVE) };
        }
    }

    fn release_pages(&self) {
        if let Some(mapping) = self.own() {
            let base = ptr::with_exposed_provenance_mut(mapping.base);
            // SAFETY: the mapping is shared, so its bytes stay in the file and come back at the next access.
            unsafe { libc::madvise(base, self.used.load(Relaxed), libc::MADV_DONTNEED) };
        }
    }
}

impl Mapping {
    fn new() -> io::Result<Self> {
        // `/tmp` is often memory itself.
        let folder = env::var_os("TMPDIR").map_or("/var/tmp".into(), PathBuf::from);
        let file = tempfile::tempfile_in(folder).or_else(|_| tempfile::tempfile())?;
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_NORESERVE);
        // SAFETY: a new mapping overlaps nothing. No page is touched before `allocate` has made it part of the file.
        let base = unsafe { libc::mmap(ptr::null_mut(), ARENA_BYTES, access, kind, file.as_raw_fd(), 0) };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { file, base: base.expose_provenance(), owner: process::id() })
    }
}

/// While it lives, the process keeps its resident memory near or below a limit, at some cost in time.
pub struct Spill {
    _watching: Sender<()>,
}

impl Spill {
    /// `None` if there is nowhere to put the file.
    pub fn within(limit: u64) -> Option<Self> {
        ARENA.mapping.get_or_init(|| Mapping::new().ok());
        ARENA.own()?;
        let (watching, ended) = mpsc::channel();
        let watch = move || {
            while ended.recv_timeout(WATCH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if resident_bytes() > limit / 3 * 2 {
                    ARENA.release_pages();
                }
            }
        };
        thread::Builder::new().spawn(watch).ok()?;
        let mut users = ARENA.users.lock().unwrap_or_else(PoisonError::into_inner);
        *users += 1;
        ARENA.allowance.fetch_min((limit / 4) as usize, Relaxed);
        Some(Self { _watching: watching })
    }
}

impl Drop for Spill {
    fn drop(&mut self) {
        let mut users = ARENA.users.lock().unwrap_or_else(PoisonError::into_inner);
        *users -= 1;
        if *users == 0 {
            ARENA.allowance.store(usize::MAX, Relaxed);
        }
    }
}

fn resident_bytes() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    crate::limit::kilobytes_field(&status, "VmRSS:").unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arrays_keep_their_contents_as_they_move_between_memory_and_the_file() {
        let mut numbers: Vec<u32> = (0..500_000).collect();
        assert!(!ARENA.holds(numbers.as_mut_ptr().cast()));
        let spill = Spill::within(4 << 20).unwrap();
        numbers.extend(500_000..2_000_000);
        let mut zeros = vec![0u8; 3 << 20];
        assert!(ARENA.holds(numbers.as_mut_ptr().cast()) && ARENA.holds(zeros.as_mut_ptr()));
        ARENA.release_pages();
        drop(spill);
        numbers.extend(2_000_000..5_000_000);
        assert!(!ARENA.holds(numbers.as_mut_ptr().cast()));
        assert!(numbers.into_iter().eq(0..5_000_000) && zeros.iter().all(|&byte| byte == 0));
    }
}
