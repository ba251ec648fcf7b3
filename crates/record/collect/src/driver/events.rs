//! The event groups through which a device's AI CPU announces its channels.
//!
//! When the AI CPU's process has registered a channel, it looks for the host's group of a fixed name. If it finds none
//! within 100 ms, it gives up and reports nothing.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::time::Duration;

use libloading::Library;

/// For the AI CPU's own operators, and for custom ones.
const GROUP_NAMES: [&str; 2] = ["prof_aicpu_grp", "prof_cus_grp"];
const NAME_BYTES: usize = 16;
const BOUND_TO_CONTROL_CPU: u32 = 2;
const FIRST_USER_EVENT: u32 = 48;
const LOCAL_GROUP_ID: u32 = 0;

#[repr(C)]
struct ProcessQuery {
    host_process: c_int,
    device: u32,
    virtual_function: u32,
    /// 0 for the AI CPU's scheduler.
    process_type: u32,
    reserved: [u8; 8],
}

#[repr(C)]
struct NewGroup {
    binding: u32,
    threads: u32,
    name: [u8; NAME_BYTES],
    reserved: [c_int; 3],
}

#[repr(C)]
struct GroupQuery {
    process: c_int,
    name: [u8; NAME_BYTES],
}

#[repr(C)]
struct Buffer {
    start: *mut c_void,
    bytes: u32,
}

impl Buffer {
    fn of<T>(value: &mut T) -> Self {
        Self { start: ptr::from_mut(value).cast(), bytes: size_of::<T>() as u32 }
    }
}

/// Room for the driver's description of an event, which has 176 bytes.
type Event = [u64; 32];

pub(super) struct EventFunctions {
    find_process: unsafe extern "C" fn(ProcessQuery, *mut c_int) -> c_int,
    attach: unsafe extern "C" fn(u32) -> c_int,
    detach: unsafe extern "C" fn(u32) -> c_int,
    query: unsafe extern "C" fn(u32, u32, *mut Buffer, *mut Buffer) -> c_int,
    create: unsafe extern "C" fn(u32, *mut NewGroup, *mut u32) -> c_int,
    subscribe: unsafe extern "C" fn(u32, u32, u32, u64) -> c_int,
    wait: unsafe extern "C" fn(u32, u32, u32, c_int, *mut Event) -> c_int,
}

impl EventFunctions {
    /// `None` if the driver is too old to have them.
    pub(super) fn load(library: &'static Library) -> Option<Self> {
        // SAFETY: the types are those of the driver's header, and the library is never unloaded.
        unsafe {
            Some(Self {
                find_process: *library.get(b"halQueryDevpid").ok()?,
                attach: *library.get(b"halEschedAttachDevice").ok()?,
                detach: *library.get(b"halEschedDettachDevice").ok()?,
                query: *library.get(b"halEschedQueryInfo").ok()?,
                create: *library.get(b"halEschedCreateGrpEx").ok()?,
                subscribe: *library.get(b"halEschedSubscribeEvent").ok()?,
                wait: *library.get(b"halEschedWaitEvent").ok()?,
            })
        }
    }

    /// `None` while this process has no AI CPU process on the device, which attaching needs.
    pub(super) fn open(&'static self, device: u32) -> Option<EventGroups> {
        let host_process = std::process::id() as c_int;
        let query = ProcessQuery { host_process, device, virtual_function: 0, process_type: 0, reserved: [0; 8] };
        // SAFETY: the query has the driver's layout, and the result has a valid place.
        let is_attached = unsafe { (self.find_process)(query, &mut 0) == 0 && (self.attach)(device) == 0 };
        is_attached.then(|| {
            let [own, _custom] = GROUP_NAMES.map(|name| self.group(device, name));
            EventGroups { functions: self, device, own }
        })
    }

    /// The id of a group, which an earlier collection of this process may have created already.
    fn group(&self, device: u32, name: &str) -> Option<u32> {
        let (mut padded, mut id) = ([0; NAME_BYTES], 0u32);
        padded[..name.len()].copy_from_slice(name.as_bytes());
        let mut query = GroupQuery { process: std::process::id() as c_int, name: padded };
        let mut group = NewGroup { binding: BOUND_TO_CONTROL_CPU, threads: 1, name: padded, reserved: [0; 3] };
        // SAFETY: the structs have the driver's layouts, and each buffer states its own size.
        let exists = unsafe {
            (self.query)(device, LOCAL_GROUP_ID, &mut Buffer::of(&mut query), &mut Buffer::of(&mut id)) == 0
                || (self.create)(device, &mut group, &mut id) == 0
                    && (self.subscribe)(device, id, 0, 1 << FIRST_USER_EVENT) == 0
        };
        exists.then_some(id)
    }
}

/// This process's attachment to a device's event scheduler, with its groups.
pub(crate) struct EventGroups {
    functions: &'static EventFunctions,
    device: u32,
    /// The group of the AI CPU's own operators.
    own: Option<u32>,
}

impl EventGroups {
    /// Waits until the AI CPU announces its channel, or at most `timeout`. Returns whether it did.
    pub(crate) fn wait(&self, timeout: Duration) -> bool {
        let mut event: Event = [0; 32];
        let millis = timeout.as_millis() as c_int;
        // SAFETY: `event` is larger than what the driver writes.
        self.own.is_some_and(|group| unsafe { (self.functions.wait)(self.device, group, 0, millis, &mut event) } == 0)
    }
}

impl Drop for EventGroups {
    fn drop(&mut self) {
        // SAFETY: the call takes a plain number.
        unsafe { (self.functions.detach)(self.device) };
    }
}
