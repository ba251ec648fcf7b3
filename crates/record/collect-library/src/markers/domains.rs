//! mstx domains. A handle points into a fixed table, so any other pointer is recognised without being followed.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicUsize};

use npuprof_collect::markers::{DEFAULT_DOMAIN, DomainFilter, hash};
use npuprof_collect::pool::{EntryKind, Fault};

use super::count;
use crate::guest::Leaked;
use crate::rings::Route;

const PLACES: usize = 1 << 14;
pub const LONGEST_NAME: usize = 1023;

/// Never created, or destroyed.
const INVALID: u8 = 0;
/// The filter has yet to be asked.
const UNDECIDED: u8 = 1;
const KEPT: u8 = 2;
const FILTERED_OUT: u8 = 3;

struct Name {
    hash: u64,
    text: Box<[u8]>,
}

pub struct Domain {
    name: Leaked<Name>,
    state: AtomicU8,
}

/// Open addressing by the name's hash, except that the first place is the default domain's.
static TABLE: [Domain; PLACES] = [const { Domain { name: Leaked::new(), state: AtomicU8::new(INVALID) } }; PLACES];
static CREATED: AtomicUsize = AtomicUsize::new(0);
static FILTER: Leaked<DomainFilter> = Leaked::new();

impl Domain {
    #[inline]
    pub fn default() -> &'static Self {
        &TABLE[0]
    }

    /// The same name gives the same domain. None if the table is full.
    pub fn create(text: &[u8]) -> Option<&'static Self> {
        let hash = hash(text);
        let first = 1 + (hash % (PLACES as u64 - 1)) as usize;
        let has_name = |domain: &&Self| domain.name.get_or_init(|| Name { hash, text: text.into() }).hash == hash;
        let domain = TABLE[..1].iter().chain(&TABLE[first..]).chain(&TABLE[1..first]).find(has_name)?;
        if domain.state.compare_exchange(INVALID, UNDECIDED, AcqRel, Relaxed).is_ok() {
            CREATED.fetch_add(1, Release);
        }
        Some(domain)
    }

    #[inline]
    pub fn from_handle(handle: *const c_void) -> Option<&'static Self> {
        let offset = handle.addr().wrapping_sub(TABLE.as_ptr().addr());
        TABLE.get(offset / size_of::<Self>()).filter(|_| offset.is_multiple_of(size_of::<Self>()))
    }

    pub fn handle(&'static self) -> *const c_void {
        ptr::from_ref(self).cast()
    }

    pub fn destroy(&self) {
        if !ptr::eq(self, Self::default()) && self.state.swap(INVALID, Relaxed) == INVALID {
            count(Fault::UnknownHandle);
        }
    }

    /// This check is the whole cost of a marker whose domain is filtered out.
    #[inline]
    pub fn is_filtered_out(&self) -> bool {
        self.state.load(Relaxed) == FILTERED_OUT
    }

    #[inline]
    pub fn is_kept(&self) -> bool {
        self.state.load(Relaxed) == KEPT || self.decide()
    }

    #[inline]
    pub fn hash(&self) -> u64 {
        self.name.get().map_or(0, |name| name.hash)
    }

    /// At a domain's first use, tells the launcher its name and asks the filter.
    #[cold]
    fn decide(&self) -> bool {
        let Some(name) = self.name.get().filter(|_| self.state.load(Acquire) != INVALID) else {
            count(Fault::UnknownHandle);
            return false;
        };
        Route::unless_closed(false)
            .map(|launcher| launcher.push(EntryKind::DOMAIN_NAME, [0, 0, name.hash], &name.text));
        let is_kept = FILTER.get().is_none_or(|filter| filter.keeps(&name.text));
        let _ = self.state.compare_exchange(UNDECIDED, if is_kept { KEPT } else { FILTERED_OUT }, AcqRel, Relaxed);
        is_kept
    }
}

pub fn create_default() {
    Domain::create(DEFAULT_DOMAIN.as_bytes());
}

pub fn set_filter(filter: DomainFilter) {
    FILTER.replace(filter);
    for domain in TABLE.iter().filter(|domain| domain.name.get().is_some()) {
        let _ = domain.state.fetch_update(AcqRel, Relaxed, |state| (state != INVALID).then_some(UNDECIDED));
    }
}

/// A counter that grows whenever [`names`] may have a new entry.
pub fn count_created() -> usize {
    CREATED.load(Acquire)
}

pub fn names() -> impl Iterator<Item = &'static [u8]> {
    TABLE.iter().filter_map(|domain| Some(&*domain.name.get()?.text))
}
