//! Where the calling thread's records go: to the launcher's pool, or to the pool of a writer in this process.

use npuprof_collect::pool::{EntryKind, Pool, PoolSlot, Producer, State};

/// Shared with the launcher, from the moment the library is loaded.
pub static LAUNCHER: PoolSlot = PoolSlot::new();
/// This process's own pool, from its first writer on.
pub static LOCAL: PoolSlot = PoolSlot::new();
/// The local pool while its writer takes markers, and while it takes reports.
pub static MARKERS: PoolSlot = PoolSlot::new();
pub static REPORTS: PoolSlot = PoolSlot::new();

thread_local! {
    static PRODUCERS: [Producer; 2] = const { [Producer::new(), Producer::new()] };
}

#[derive(Clone, Copy)]
pub struct Route {
    pub pool: Pool,
    pub is_local: bool,
}

impl Route {
    /// A collection in this process takes the markers, so that they land beside its kernels. Else the launcher does.
    #[inline]
    pub fn for_markers() -> Option<Self> {
        match MARKERS.get() {
            Some(pool) => Some(Self { pool, is_local: true }),
            None => LAUNCHER.get().filter(|pool| pool.is(State::Recording)).map(|pool| Self { pool, is_local: false }),
        }
    }

    #[inline]
    pub fn for_reports() -> Option<Self> {
        REPORTS.get().map(|pool| Self { pool, is_local: true })
    }

    /// One of the two pools if anyone still reads it, even while recording is paused.
    #[inline]
    pub fn unless_closed(is_local: bool) -> Option<Self> {
        let pool = if is_local { &LOCAL } else { &LAUNCHER }.get()?;
        (!pool.is(State::Closed)).then_some(Self { pool, is_local })
    }

    #[inline(always)]
    pub fn with_producer<T>(self, work: impl FnOnce(&Producer) -> T) -> T {
        PRODUCERS.with(|producers| work(&producers[usize::from(self.is_local)]))
    }

    #[inline(always)]
    pub fn push<const N: usize>(self, kind: EntryKind, fields: [u64; N], bytes: &[u8]) -> bool {
        self.with_producer(|producer| producer.push(self.pool, kind, fields, bytes))
    }
}

pub fn forget_parent() {
    [&LOCAL, &MARKERS, &REPORTS].into_iter().for_each(|slot| slot.set(None));
    PRODUCERS.with(|producers| producers.iter().for_each(Producer::reset));
}
