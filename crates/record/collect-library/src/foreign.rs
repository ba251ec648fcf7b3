//! CANN's libraries, where the application has loaded them.

use std::ffi::{CStr, c_void};
use std::mem;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::guest::Leaked;

pub type Stream = *mut c_void;

const RUNTIME: &CStr = c"libruntime.so";
const NO_MODEL: u64 = 0xFFFF_FFFF;

#[derive(Clone, Copy)]
pub struct Library(*mut c_void);

impl Library {
    pub fn if_loaded(name: &CStr) -> Option<Self> {
        Self::open(name, libc::RTLD_NOLOAD)
    }

    pub fn load(name: &CStr) -> Option<Self> {
        Self::open(name, 0)
    }

    fn open(name: &CStr, flags: i32) -> Option<Self> {
        // SAFETY: the name is a C string. The handle is never closed, so the library's functions stay valid.
        NonNull::new(unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | flags) }).map(|open| Self(open.as_ptr()))
    }

    /// # Safety
    /// `F` is the type of a pointer to that function.
    pub unsafe fn function<F: Copy>(self, name: &CStr) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<usize>()) };
        // SAFETY: the handle is open, and the caller vouches for the type.
        unsafe { NonNull::new(libc::dlsym(self.0, name.as_ptr())).map(|address| mem::transmute_copy(&address)) }
    }

    /// Whether it gets `symbol` from this very library, under another of its names.
    pub fn is_ours(self, symbol: &CStr) -> bool {
        static INSIDE: u8 = 1;
        // SAFETY: `dladdr` takes any address, and a zeroed `Dl_info` is valid.
        unsafe {
            let base = |address: *const c_void| {
                let mut found: libc::Dl_info = mem::zeroed();
                libc::dladdr(address, &mut found);
                found.dli_fbase
            };
            base(libc::dlsym(self.0, symbol.as_ptr())) == base((&raw const INSIDE).cast())
        }
    }

    fn runtime() -> Self {
        Self::if_loaded(RUNTIME).unwrap_or(Self(libc::RTLD_DEFAULT))
    }
}

/// Asks the runtime to have the device log when `stream` reaches this point. False if there is none, or it refuses.
pub fn trace_point(index: u64, tag: u16, stream: Stream) -> bool {
    type Trace = unsafe extern "C" fn(u64, u64, u16, Stream) -> i32;
    static TRACE: Leaked<Trace> = Leaked::new();
    static MISSES: AtomicU64 = AtomicU64::new(0);
    // A search takes the loader's lock, so a program without a runtime searches ever more rarely.
    let search = || {
        let is_due = (MISSES.fetch_add(1, Relaxed) + 1).is_power_of_two();
        // SAFETY: the type is that of the runtime's header.
        let found = is_due.then(|| unsafe { Library::runtime().function::<Trace>(c"rtProfilerTraceEx") })??;
        Some(TRACE.get_or_init(|| found))
    };
    // SAFETY: the stream is the application's, and the runtime checks it.
    TRACE.get().or_else(search).is_some_and(|trace| unsafe { trace(index, NO_MODEL, tag, stream) } == 0)
}

/// The driver's id of a device, which differs from the application's under `ASCEND_RT_VISIBLE_DEVICES`.
pub fn driver_id(device: u32) -> Option<u32> {
    type Translate = unsafe extern "C" fn(u32, *mut u32) -> i32;
    let mut id = device;
    // SAFETY: the type is that of the runtime's header, and `id` is a valid place for the result.
    let code = unsafe {
        let translate = Library::runtime().function::<Translate>(c"rtGetVisibleDeviceIdByLogicDeviceId");
        translate.map_or(0, |translate| translate(device, &mut id))
    };
    (code == 0).then_some(id)
}
