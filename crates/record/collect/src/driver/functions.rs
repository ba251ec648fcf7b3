//! The driver's C functions, and the layouts of their arguments.

use std::ffi::{c_int, c_void};

use libloading::Library;

use super::events::EventFunctions;
use super::{DriverError, HOST_ID};

const LIBRARY: &str = "libascend_hal.so";
pub const NOT_SUPPORTED: c_int = 0xfffe;
const COMMUNICATION_LOST: i32 = 4;

#[repr(C)]
pub struct StartParameters {
    pub peripheral: u32,
    pub period: u32,
    pub real_time: u32,
    pub config: *const u8,
    pub config_size: u32,
}

#[repr(C)]
pub struct ChannelList {
    pub chip: u32,
    pub count: u32,
    /// A name of 32 bytes, a type and an id.
    pub channels: [[u32; 10]; 160],
}

/// A question about the device's memory traffic streams, and its answer.
#[repr(C)]
pub struct QosQuery {
    pub device: u32,
    pub count: u16,
    /// 0 lists the ids, 1 names the first id, 2 finds the id of the name.
    pub mode: u16,
    pub ids: [u8; 20],
    pub name: [u8; 256],
}

pub struct Functions {
    device_count: unsafe extern "C" fn(*mut u32) -> c_int,
    device_ids: unsafe extern "C" fn(*mut u32, u32) -> c_int,
    device_info: unsafe extern "C" fn(u32, i32, i32, *mut i64) -> c_int,
    pub platform: Option<unsafe extern "C" fn(*mut u32) -> c_int>,
    status: Option<unsafe extern "C" fn(u32, *mut i32) -> c_int>,
    pub version: Option<unsafe extern "C" fn(*mut u32) -> c_int>,
    pub info_buffer: Option<unsafe extern "C" fn(u32, i32, i32, *mut c_void, *mut i32) -> c_int>,
    pub channels: Option<unsafe extern "C" fn(u32, *mut ChannelList) -> c_int>,
    pub start: Option<unsafe extern "C" fn(u32, u32, *mut StartParameters) -> c_int>,
    pub poll: Option<unsafe extern "C" fn(*mut [u32; 2], c_int, c_int) -> c_int>,
    pub read: Option<unsafe extern "C" fn(u32, u32, *mut u8, u32) -> c_int>,
    pub stop: Option<unsafe extern "C" fn(u32, u32) -> c_int>,
    pub events: Option<EventFunctions>,
}

impl Functions {
    pub fn load() -> Result<Self, DriverError> {
        let missing = |error: libloading::Error| DriverError::Failed(error.to_string());
        // SAFETY: the types are those of the driver's header, and the library is never unloaded.
        unsafe {
            let library = Library::new(LIBRARY).map_err(|error| DriverError::Absent(error.to_string()))?;
            let library: &'static Library = Box::leak(Box::new(library));
            Ok(Self {
                device_count: *library.get(b"drvGetDevNum").map_err(missing)?,
                device_ids: *library.get(b"drvGetDevIDs").map_err(missing)?,
                device_info: *library.get(b"halGetDeviceInfo").map_err(missing)?,
                platform: library.get(b"drvGetPlatformInfo").ok().map(|f| *f),
                status: library.get(b"drvDeviceStatus").ok().map(|f| *f),
                version: library.get(b"halGetAPIVersion").ok().map(|f| *f),
                info_buffer: library.get(b"halGetDeviceInfoByBuff").ok().map(|f| *f),
                channels: library.get(b"prof_drv_get_channels").ok().map(|f| *f),
                start: library.get(b"prof_drv_start").ok().map(|f| *f),
                poll: library.get(b"prof_channel_poll").ok().map(|f| *f),
                read: library.get(b"prof_channel_read").ok().map(|f| *f),
                stop: library.get(b"prof_stop").ok().map(|f| *f),
                events: EventFunctions::load(library),
            })
        }
    }

    pub fn online_devices(&self) -> Result<Vec<u32>, DriverError> {
        let (mut count, mut ids) = (0, [0; HOST_ID as usize]);
        // SAFETY: `count` is a valid place for the result.
        let code = unsafe { (self.device_count)(&mut count) };
        if code != 0 || count == 0 {
            return Err(DriverError::Absent(format!("drvGetDevNum returned {code} and {count} devices")));
        }
        let count = count.min(HOST_ID);
        // SAFETY: `ids` has room for `count` ids.
        let listed = unsafe { (self.device_ids)(ids.as_mut_ptr(), count) } == 0;
        let is_online = |&id: &u32| {
            let mut status = 0;
            // SAFETY: `status` is a valid place for the result.
            let code = self.status.map_or(0, |call| unsafe { call(id, &mut status) });
            id < HOST_ID && matches!(code, 0 | NOT_SUPPORTED) && status != COMMUNICATION_LOST
        };
        Ok(ids[..if listed { count as usize } else { 1 }].iter().copied().filter(is_online).collect())
    }

    pub fn info(&self, device: u32, module: i32, item: i32) -> Option<i64> {
        let mut value = 0;
        // SAFETY: `value` is a valid place for the result.
        (unsafe { (self.device_info)(device, module, item, &mut value) } == 0).then_some(value)
    }
}
