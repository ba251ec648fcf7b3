//! mstx: a program's header loads this library and asks it to fill the header's tables of functions.

use std::ffi::{c_char, c_void};
use std::ptr;

use npuprof_collect::pool::{EntryKind, Fault, MAX_PAYLOAD};

use crate::foreign::Stream;
use crate::guest::{c_text, shield};
use crate::markers::domains::{Domain, LONGEST_NAME};
use crate::markers::{self, bridge, count, shorten};
use crate::rings::Route;

type Handle = *const c_void;
/// Gives a module's table of pointers to its slots, and the index that ends it.
type GetTable = unsafe extern "C" fn(module: i32, table: *mut *const *mut *const (), size: *mut u32) -> i32;

const CORE: i32 = 1;
const DOMAINS: i32 = 2;
/// The id of `msprof`, by which programs tell a profiler from the other tools that mstx serves.
const PROFILER_TOOL_ID: u64 = 0x1000;

/// Each shared object that includes the header calls it once. Returns 0 for success.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitInjectionMstx(get: Option<GetTable>) -> i32 {
    let Some(get) = get else { return 1 };
    let core = [mark as *const (), range_start as _, range_end as _, tool_id as _];
    let domains = [create as *const (), destroy as _, domain_mark as _, domain_range_start as _, domain_range_end as _];
    // SAFETY: the functions have the types of their slots. An old header has no domains, which is no failure.
    let (has_core, _) = unsafe { (install(get, CORE, &core), install(get, DOMAINS, &domains)) };
    shield((), bridge::connect);
    (!has_core).into()
}

/// # Safety
/// `get` keeps mstx's contract, and `functions` suit the module's slots from 1 on.
unsafe fn install(get: GetTable, module: i32, functions: &[*const ()]) -> bool {
    let (mut table, mut size) = (ptr::null(), 0);
    // SAFETY: the table has `size` entries, each null or pointing to a slot.
    unsafe {
        if get(module, &mut table, &mut size) != 0 || table.is_null() {
            return false;
        }
        for (index, &function) in (1..size as usize).zip(functions) {
            if let Some(slot) = (*table.add(index)).as_mut() {
                *slot = function;
            }
        }
    }
    true
}

extern "C" fn tool_id(id: Option<&mut u64>) {
    if let Some(id) = id {
        *id = PROFILER_TOOL_ID;
    }
}

unsafe extern "C" fn create(name: *const c_char) -> Handle {
    shield(ptr::null(), || {
        // SAFETY: the name is null or a C string.
        let name = shorten(unsafe { c_text(name, LONGEST_NAME + 1) }, LONGEST_NAME);
        let domain =
            if name.is_empty() { Err(Fault::NullArgument) } else { Domain::create(name).ok_or(Fault::TooMany) };
        domain.map_err(count).map_or(ptr::null(), Domain::handle)
    })
}

extern "C" fn destroy(handle: Handle) {
    shield((), || known(handle).map_or((), Domain::destroy));
}

#[inline(always)]
fn known(handle: Handle) -> Option<&'static Domain> {
    let domain = Domain::from_handle(handle);
    if domain.is_none() {
        count(if handle.is_null() { Fault::NullArgument } else { Fault::UnknownHandle });
    }
    domain
}

/// Where a marker goes, with its domain's hash and its text, if it is to be recorded.
///
/// # Safety
/// `message` is null or a C string.
#[inline(always)]
unsafe fn admit<'a>(handle: Handle, message: *const c_char) -> Option<(Route, u64, &'a [u8])> {
    let domain = known(handle).filter(|domain| domain.is_kept())?;
    let route = Route::for_markers()?;
    // SAFETY: the caller promised it.
    let text = shorten(unsafe { c_text(message, MAX_PAYLOAD + 1) }, MAX_PAYLOAD);
    if text.is_empty() {
        count(Fault::NullArgument);
        return None;
    }
    Some((route, domain.hash(), text))
}

/// Defines a call that leaves at once for a domain that is filtered out, before it sets up a stack frame.
macro_rules! unless_filtered_out {
    ($in_domain:ident, $in_default:ident, $result:ty, |$route:ident, $tag:ident, $text:ident, $stream:ident| $body:expr) => {
        unsafe extern "C" fn $in_domain(handle: Handle, message: *const c_char, stream: Stream) -> $result {
            #[inline(never)]
            unsafe extern "C" fn record(handle: Handle, message: *const c_char, $stream: Stream) -> $result {
                // SAFETY: the message is null or a C string.
                let work = || unsafe { admit(handle, message) }.map(|($route, $tag, $text)| $body);
                shield(None, work).unwrap_or_default()
            }
            if Domain::from_handle(handle).is_some_and(Domain::is_filtered_out) {
                return Default::default();
            }
            // SAFETY: the arguments are the caller's.
            unsafe { record(handle, message, stream) }
        }

        unsafe extern "C" fn $in_default(message: *const c_char, stream: Stream) -> $result {
            // SAFETY: the arguments are the caller's.
            unsafe { $in_domain(Domain::default().handle(), message, stream) }
        }
    };
}

unless_filtered_out!(domain_mark, mark, (), |route, tag, text, stream| {
    markers::mark(route, EntryKind::MARK, tag, text, stream);
});

unless_filtered_out!(domain_range_start, range_start, u64, |route, tag, text, stream| {
    markers::start_range(route, EntryKind::RANGE_START, tag, text, stream)
});

/// A range that was not recorded has the id 0.
extern "C" fn range_end(id: u64) {
    if id != 0 {
        shield((), || markers::end_range(id));
    }
}

/// The id alone says which range it is.
extern "C" fn domain_range_end(_: Handle, id: u64) {
    range_end(id);
}
