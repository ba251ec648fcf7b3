//! msproftx, the marker calls of `acl/acl_prof.h`. They return 0, or -1 for a failure and when markers are off.

use std::ffi::{c_char, c_void};
use std::ptr;

use npuprof_collect::markers::SEGMENT_TEXT;
use npuprof_collect::pool::{EntryKind, Fault, MAX_PAYLOAD};

use crate::collector::refusal::Reason;
use crate::foreign::Stream;
use crate::guest::{c_text, shield};
use crate::markers::domains::{Domain, LONGEST_NAME};
use crate::markers::stamps::{self, Stamp};
use crate::markers::{self, count, shorten};
use crate::rings::Route;

type Handle = *mut c_void;

const FAILED: i32 = -1;

fn code(work: impl FnOnce() -> bool) -> i32 {
    if shield(false, || stamps::are_wanted() && work()) { 0 } else { FAILED }
}

fn change(stamp: Handle, work: impl FnOnce(&mut Stamp)) -> i32 {
    code(|| stamps::with(stamp, work).is_some())
}

/// Counts a null or empty argument, and says whether it was given.
fn require(is_given: bool) -> bool {
    if !is_given {
        count(Fault::NullArgument);
    }
    is_given
}

#[unsafe(no_mangle)]
extern "C" fn aclprofCreateStamp() -> Handle {
    let create = || stamps::are_wanted().then(|| stamps::create().ok_or(Fault::TooMany).map_err(count).ok())?;
    shield(None, create).unwrap_or(ptr::null_mut())
}

#[unsafe(no_mangle)]
extern "C" fn aclprofDestroyStamp(stamp: Handle) {
    shield(None, || stamps::with(stamp, Stamp::destroy));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclprofSetStampTraceMessage(stamp: Handle, message: *const c_char, length: u32) -> i32 {
    if !require(!message.is_null()) {
        return FAILED;
    }
    // SAFETY: the message has `length` bytes, or ends sooner.
    change(stamp, |stamp| stamp.set_text(unsafe { c_text(message, (length as usize).min(SEGMENT_TEXT + 1)) }))
}

#[unsafe(no_mangle)]
extern "C" fn aclprofSetStampCategory(stamp: Handle, category: u32) -> i32 {
    change(stamp, |stamp| stamp.category = category)
}

/// As with the vendor's, only the type is kept: nothing says how long the value is.
#[unsafe(no_mangle)]
extern "C" fn aclprofSetStampPayload(stamp: Handle, kind: i32, _value: *const c_void) -> i32 {
    change(stamp, |stamp| stamp.payload_type = kind.cast_unsigned())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclprofSetCategoryName(category: u32, name: *const c_char) -> i32 {
    code(|| {
        // SAFETY: the name is null or a C string.
        let name = shorten(unsafe { c_text(name, LONGEST_NAME + 1) }, LONGEST_NAME);
        require(!name.is_empty()).then(|| stamps::name_category(category, name)).is_some()
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclprofMark(stamp: Handle) -> i32 {
    code(|| stamps::with(stamp, Stamp::mark) == Some(true))
}

#[unsafe(no_mangle)]
extern "C" fn aclprofPush(stamp: Handle) -> i32 {
    if !require(!stamp.is_null()) {
        return Reason::BadArgument.acl_code();
    }
    code(|| stamps::with(stamp, Stamp::push) == Some(true))
}

#[unsafe(no_mangle)]
extern "C" fn aclprofPop() -> i32 {
    // Even when markers have gone off since the push, so that the stack stays in step.
    if shield(false, stamps::pop) { 0 } else { FAILED }
}

#[unsafe(no_mangle)]
extern "C" fn aclprofRangeStart(stamp: Handle, id: Option<&mut u32>) -> i32 {
    let (true, Some(id)) = (require(!stamp.is_null() && id.is_some()), id) else {
        return Reason::BadArgument.acl_code();
    };
    code(|| stamps::with(stamp, Stamp::start_range).flatten().map(|started| *id = started).is_some())
}

#[unsafe(no_mangle)]
extern "C" fn aclprofRangeStop(id: u32) -> i32 {
    let was_open = shield(false, || stamps::stop_range(id));
    code(|| was_open)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclprofMarkEx(message: *const c_char, length: usize, stream: Stream) -> i32 {
    code(|| {
        // SAFETY: the message has `length` bytes, or ends sooner.
        let text = shorten(unsafe { c_text(message, length.min(MAX_PAYLOAD + 1)) }, MAX_PAYLOAD);
        let mark = |route| markers::mark(route, EntryKind::STREAM_MARK, Domain::default().hash(), text, stream);
        require(!text.is_empty() && !stream.is_null()) && Route::for_markers().is_none_or(mark)
    })
}
