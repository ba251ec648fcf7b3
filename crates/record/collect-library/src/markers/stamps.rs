//! msproftx: stamps that describe a marker, and the marks, pushes and ranges made from them.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use npuprof_collect::markers::SEGMENT_TEXT;
use npuprof_collect::pool::{EntryKind, Fault};
use npuprof_collect::threads::lock;

use super::tickets::STAMP_RANGES;
use super::{count, end_range, mark, shorten, start_range};
use crate::rings::Route;

const PLACES: usize = 1 << 13;
const DEEPEST: usize = 256;
/// The id of a range that began while recording was paused.
const UNRECORDED: u32 = 0;

pub struct Stamp {
    in_use: bool,
    pub category: u32,
    pub payload_type: u32,
    length: usize,
    text: [u8; SEGMENT_TEXT],
}

const UNUSED: Stamp = Stamp { in_use: false, category: 0, payload_type: 0, length: 0, text: [0; SEGMENT_TEXT] };

/// Each stamp has a lock of its own. A handle points into the table, so any other pointer is recognised.
static TABLE: [Mutex<Stamp>; PLACES] = [const { Mutex::new(UNUSED) }; PLACES];
/// Places are taken in turn, so that a destroyed stamp stays recognisable for long.
static NEXT_PLACE: AtomicUsize = AtomicUsize::new(0);

/// The handles of a thread's pushes. Those beyond [`DEEPEST`] are only counted, to keep the pops in step.
struct Stack {
    depth: Cell<usize>,
    handles: [Cell<u64>; DEEPEST],
}

thread_local! {
    static STACK: Stack = const { Stack { depth: Cell::new(0), handles: [const { Cell::new(0) }; DEEPEST] } };
}

/// Whether markers are wanted, now or later in this run.
pub fn are_wanted() -> bool {
    Route::for_markers().or(Route::unless_closed(false)).is_some()
}

pub fn create() -> Option<*mut c_void> {
    let claim = |_| {
        let place = &TABLE[NEXT_PLACE.fetch_add(1, Relaxed) % PLACES];
        let mut stamp = place.try_lock().ok().filter(|stamp| !stamp.in_use)?;
        stamp.in_use = true;
        Some(ptr::from_ref(place).cast_mut().cast())
    };
    (0..PLACES).find_map(claim)
}

/// Runs `work` on the stamp, if the handle is that of a live one.
pub fn with<T>(handle: *const c_void, work: impl FnOnce(&mut Stamp) -> T) -> Option<T> {
    let offset = handle.addr().wrapping_sub(TABLE.as_ptr().addr());
    let place = TABLE.get(offset / size_of_val(&TABLE[0])).filter(|&place| ptr::addr_eq(place, handle));
    let stamp = place.map(lock).filter(|stamp| stamp.in_use);
    if stamp.is_none() {
        count(if handle.is_null() { Fault::NullArgument } else { Fault::UnknownHandle });
    }
    stamp.map(|mut stamp| work(&mut stamp))
}

impl Stamp {
    pub fn destroy(&mut self) {
        *self = UNUSED;
    }

    pub fn set_text(&mut self, text: &[u8]) {
        let text = shorten(text, SEGMENT_TEXT);
        self.text[..text.len()].copy_from_slice(text);
        self.length = text.len();
    }

    fn tag(&self) -> u64 {
        u64::from(self.payload_type) << 32 | u64::from(self.category)
    }

    fn start(&self, kind: EntryKind) -> u64 {
        let text = &self.text[..self.length];
        Route::for_markers().map_or(0, |route| start_range(route, kind, self.tag(), text, ptr::null_mut()))
    }

    pub fn mark(&mut self) -> bool {
        let text = &self.text[..self.length];
        Route::for_markers().is_none_or(|route| mark(route, EntryKind::STAMP_MARK, self.tag(), text, ptr::null_mut()))
    }

    pub fn push(&mut self) -> bool {
        STACK.with(|stack| {
            let place = stack.handles.get(stack.depth.replace(stack.depth.get() + 1));
            match place {
                Some(place) => place.set(self.start(EntryKind::STAMP_PUSH)),
                None => count(Fault::TooMany),
            }
            place.is_some()
        })
    }

    /// Returns the id for [`stop_range`].
    pub fn start_range(&mut self) -> Option<u32> {
        match self.start(EntryKind::STAMP_RANGE_START) {
            0 => Some(UNRECORDED),
            handle => STAMP_RANGES.issue(handle, handle),
        }
    }
}

pub fn pop() -> bool {
    STACK.with(|stack| {
        let Some(depth) = stack.depth.get().checked_sub(1) else {
            count(Fault::Unbalanced);
            return false;
        };
        stack.depth.set(depth);
        stack.handles.get(depth).inspect(|handle| end_range(handle.get())).is_some()
    })
}

pub fn stop_range(id: u32) -> bool {
    let handle = STAMP_RANGES.key(id).and_then(|key| STAMP_RANGES.redeem(id, key));
    match handle {
        Some(handle) => end_range(handle),
        None if id == UNRECORDED => {}
        None => count(Fault::Unbalanced),
    }
    handle.is_some() || id == UNRECORDED
}

/// The name goes to every pool that is read, because programs name their categories once, early.
pub fn name_category(category: u32, name: &[u8]) {
    for route in [Route::unless_closed(true), Route::unless_closed(false)].into_iter().flatten() {
        route.push(EntryKind::CATEGORY_NAME, [0, 0, category.into()], name);
    }
}
