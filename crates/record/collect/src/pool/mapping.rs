//! Maps a pool's memory, for one process or in a System V segment that several share.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{io, mem, ptr};

use super::{MAGIC, Pool, SIZE};
use crate::clock;

impl Pool {
    /// A pool for this process alone.
    pub fn private() -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping touches no existing memory.
        let start = unsafe { libc::mmap(ptr::null_mut(), SIZE, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        let pool = Self::at(start)?;
        pool.initialise();
        Ok(pool)
    }

    /// A pool that other processes of this user can [`attach`](Self::attach) to, and its address.
    ///
    /// System V memory needs no file: a small `/dev/shm` or a file size limit doesn't matter, and nothing is left
    /// behind when every process is killed.
    pub fn shared() -> io::Result<(Self, String)> {
        // SAFETY: these calls take plain numbers. Linux lets processes attach to a segment marked for removal.
        let (id, pool) = unsafe {
            let id = libc::shmget(libc::IPC_PRIVATE, SIZE, libc::IPC_CREAT | libc::SHM_NORESERVE | 0o600);
            if id < 0 {
                return Err(io::Error::last_os_error());
            }
            let pool = Self::at(libc::shmat(id, ptr::null(), 0));
            libc::shmctl(id, libc::IPC_RMID, ptr::null_mut());
            (id, pool?)
        };
        pool.initialise();
        Ok((pool, format!("{id}:{}", pool.header().token.load(Relaxed))))
    }

    pub fn attach(address: &str) -> io::Result<Self> {
        let stale = || io::Error::other("it belongs to another run or another version of npuprof");
        let parsed = address.split_once(':').and_then(|(id, token)| id.parse().ok().zip(token.parse::<u64>().ok()));
        let (id, token) = parsed.ok_or_else(stale)?;
        // SAFETY: a zeroed `shmid_ds` is valid, and the segment is used only if it has a pool's size.
        unsafe {
            let mut status: libc::shmid_ds = mem::zeroed();
            if libc::shmctl(id, libc::IPC_STAT, &mut status) != 0 {
                return Err(io::Error::last_os_error());
            }
            if status.shm_segsz != SIZE {
                return Err(stale());
            }
            let pool = Self::at(libc::shmat(id, ptr::null(), 0))?;
            if (pool.header().magic.load(Acquire), pool.header().token.load(Relaxed)) != (MAGIC, token) {
                libc::shmdt(pool.0.as_ptr().cast());
                return Err(stale());
            }
            Ok(pool)
        }
    }

    /// How many processes have the shared pool at this address mapped.
    pub fn attachments(address: &str) -> u64 {
        let Some(id) = address.split_once(':').and_then(|(id, _)| id.parse().ok()) else { return 0 };
        // SAFETY: a zeroed `shmid_ds` is valid, and stays so if the call fails.
        unsafe {
            let mut status: libc::shmid_ds = mem::zeroed();
            libc::shmctl(id, libc::IPC_STAT, &mut status);
            status.shm_nattch
        }
    }

    fn at(start: *mut libc::c_void) -> io::Result<Self> {
        let header = ptr::NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED);
        header.map(Self).ok_or_else(io::Error::last_os_error)
    }

    fn initialise(&self) {
        let header = self.header();
        // SAFETY: nobody else uses the mapping yet. Where robust mutexes are refused, the zeroed plain ones remain.
        unsafe {
            let mut attributes = mem::zeroed();
            libc::pthread_mutexattr_init(&mut attributes);
            libc::pthread_mutexattr_setpshared(&mut attributes, libc::PTHREAD_PROCESS_SHARED);
            libc::pthread_mutexattr_setrobust(&mut attributes, libc::PTHREAD_MUTEX_ROBUST);
            for ring in &header.rings {
                libc::pthread_mutex_init(ring.owner.get(), &attributes);
            }
        }
        header.next_id.store(1, Relaxed);
        header.heartbeat.0.store(1, Relaxed);
        header.token.store(RandomState::new().hash_one(clock::monotonic_ns()), Relaxed);
        header.magic.store(MAGIC, Release);
    }
}
