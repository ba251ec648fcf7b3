//! The Ascend driver, `libascend_hal.so`, loaded at run time.

mod events;

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::{fmt, ptr};

use libloading::Library;

use self::events::EventFunctions;
pub(crate) use self::events::EventGroups;
use crate::clock::HostClock;
use npuprof_format::chip::Chip;

const LIBRARY: &str = "libascend_hal.so";
const NOT_SUPPORTED: c_int = 0xfffe;
const COMMUNICATION_LOST: i32 = 4;
/// Device ids are below this. The vendor's files use the number itself for the host.
pub const HOST_ID: u32 = 64;

/// The first driver versions with a feature.
pub mod since {
    pub const FREQUENCIES: u32 = 0x07_1905;
    pub const AICPU_CHANNELS: u32 = 0x07_2316;
    pub const DIAGNOSTICS: u32 = 0x07_241a;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DriverError {
    /// The library cannot be loaded, or it reports no device: this machine has no NPU.
    Absent(String),
    Failed(String),
    UnknownChip(u32),
}

impl fmt::Display for DriverError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent(why) => write!(out, "no Ascend driver or device was found ({why})"),
            Self::Failed(why) => write!(out, "the Ascend driver failed: {why}; check it with `npu-smi info`"),
            Self::UnknownChip(id) => write!(out, "the driver reports chip {id}, which npuprof does not know"),
        }
    }
}

impl std::error::Error for DriverError {}

#[repr(C)]
struct StartParameters {
    peripheral: u32,
    period: u32,
    real_time: u32,
    config: *const u8,
    config_size: u32,
}

#[repr(C)]
struct ChannelList {
    chip: u32,
    count: u32,
    /// A name of 32 bytes, a type and an id.
    channels: [[u32; 10]; 160],
}

/// A question about the device's memory traffic streams, and its answer.
#[repr(C)]
struct QosQuery {
    device: u32,
    count: u16,
    /// 0 lists the ids, 1 names the first id, 2 finds the id of the name.
    mode: u16,
    ids: [u8; 20],
    name: [u8; 256],
}

struct Functions {
    device_count: unsafe extern "C" fn(*mut u32) -> c_int,
    device_ids: unsafe extern "C" fn(*mut u32, u32) -> c_int,
    device_info: unsafe extern "C" fn(u32, i32, i32, *mut i64) -> c_int,
    platform: Option<unsafe extern "C" fn(*mut u32) -> c_int>,
    status: Option<unsafe extern "C" fn(u32, *mut i32) -> c_int>,
    version: Option<unsafe extern "C" fn(*mut u32) -> c_int>,
    info_buffer: Option<unsafe extern "C" fn(u32, i32, i32, *mut c_void, *mut i32) -> c_int>,
    channels: Option<unsafe extern "C" fn(u32, *mut ChannelList) -> c_int>,
    start: Option<unsafe extern "C" fn(u32, u32, *mut StartParameters) -> c_int>,
    poll: Option<unsafe extern "C" fn(*mut [u32; 2], c_int, c_int) -> c_int>,
    read: Option<unsafe extern "C" fn(u32, u32, *mut u8, u32) -> c_int>,
    stop: Option<unsafe extern "C" fn(u32, u32) -> c_int>,
    events: Option<EventFunctions>,
}

impl Functions {
    fn load() -> Result<Self, DriverError> {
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

    fn online_devices(&self) -> Result<Vec<u32>, DriverError> {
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

    fn info(&self, device: u32, module: i32, item: i32) -> Option<i64> {
        let mut value = 0;
        // SAFETY: `value` is a valid place for the result.
        (unsafe { (self.device_info)(device, module, item, &mut value) } == 0).then_some(value)
    }
}

/// A loaded driver with at least one working device of a known chip.
pub struct Driver {
    functions: Functions,
    chip: &'static Chip,
    devices: Vec<u32>,
    version: u32,
    on_device_side: bool,
    host_clock: HostClock,
}

impl Driver {
    /// Loads the driver and asks it for the chip, once per process.
    pub fn load() -> Result<&'static Self, DriverError> {
        static DRIVER: OnceLock<Result<Driver, DriverError>> = OnceLock::new();
        DRIVER.get_or_init(Self::probe).as_ref().map_err(Clone::clone)
    }

    fn probe() -> Result<Self, DriverError> {
        let functions = Functions::load()?;
        let devices = functions.online_devices()?;
        let (mut side, mut version) = (1, 0);
        // SAFETY: both arguments are valid places for the results.
        let code = unsafe {
            functions.version.map(|call| call(&mut version));
            functions.platform.map_or(0, |call| call(&mut side))
        };
        if !matches!(code, 0 | NOT_SUPPORTED) {
            return Err(DriverError::Failed(format!("drvGetPlatformInfo returned {code}")));
        }
        let answer = devices.iter().find_map(|&device| Some((device, functions.info(device, 0, 1)?)));
        let (device, model) = answer.ok_or_else(|| DriverError::Failed("no device answers".into()))?;
        let id = (model >> 8) as u32 & 0xff;
        let chip = Chip::collectable().find(|chip| chip.platform == id).ok_or(DriverError::UnknownChip(id))?;
        let host_clock = match (version >= since::FREQUENCIES).then(|| functions.info(device, 0, 24)).flatten() {
            Some(khz @ 1..) => HostClock::Ticks { khz: khz as u64 },
            _ => HostClock::Nanoseconds,
        };
        Ok(Self { functions, chip, devices, version, on_device_side: code == 0 && side == 0, host_clock })
    }

    pub fn chip(&self) -> &'static Chip {
        self.chip
    }

    /// The ids of the devices that were working when the driver was loaded.
    pub fn devices(&self) -> &[u32] {
        &self.devices
    }

    pub fn version(&self) -> u32 {
        self.version
    }

    /// Whether this process runs on the NPU's own CPU.
    pub fn on_device_side(&self) -> bool {
        self.on_device_side
    }

    /// The clock that CANN's components stamp their records with.
    pub fn host_clock(&self) -> HostClock {
        self.host_clock
    }

    pub(crate) fn info(&self, device: u32, module: i32, item: i32) -> Option<i64> {
        self.functions.info(device, module, item)
    }

    /// The numbers of cube and of vector cores.
    pub(crate) fn core_counts(&self, device: u32) -> [u32; 2] {
        [4, 7].map(|module| self.info(device, module, 3).unwrap_or(0) as u32)
    }

    fn ask_qos(&self, device: u32, mode: u16, id: u8, name: &str) -> Option<QosQuery> {
        let mut query = QosQuery { device, count: 0, mode, ids: [0; 20], name: [0; 256] };
        query.ids[0] = id;
        query.name[..255].get_mut(..name.len())?.copy_from_slice(name.as_bytes());
        let mut size = size_of::<QosQuery>() as i32;
        // SAFETY: the buffer is `size` bytes long.
        let code = unsafe { self.functions.info_buffer?(device, 9, 33, ptr::from_mut(&mut query).cast(), &mut size) };
        (code == 0).then_some(query)
    }

    /// The id and name of each memory traffic stream: those in `names`, or the device's own list if that is empty.
    pub(crate) fn qos_streams(&self, device: u32, names: &str) -> Result<Vec<(u8, String)>, String> {
        let limit = self.chip.max_events;
        if !names.is_empty() {
            let find = |name: &str| match self.ask_qos(device, 2, 0, name) {
                Some(answer) => Ok((answer.ids[0], name.to_owned())),
                None => Err(format!("device {device} has no memory service flow {name:?}")),
            };
            return names.split(',').take(limit).map(find).collect();
        }
        let Some(list) = self.ask_qos(device, 0, 0, "") else { return Ok(Vec::new()) };
        let named = |&id: &u8| {
            let name = self.ask_qos(device, 1, id, "")?.name;
            Some((id, String::from_utf8_lossy(name.split(|&byte| byte == 0).next()?).into_owned()))
        };
        Ok(list.ids.iter().take(limit.min(list.count.into())).filter_map(named).collect())
    }

    pub(crate) fn channels(&self, device: u32) -> Result<Vec<u32>, c_int> {
        let mut list = Box::new(ChannelList { chip: 0, count: 0, channels: [[0; 10]; 160] });
        // SAFETY: the list has the driver's layout.
        match self.functions.channels.map_or(NOT_SUPPORTED, |call| unsafe { call(device, &mut *list) }) {
            0 => Ok(list.channels.iter().take(list.count as usize).map(|channel| channel[9]).collect()),
            code => Err(code),
        }
    }

    /// `None` until the device runs an AI CPU process for this one, and with a driver that has no event scheduler.
    pub(crate) fn open_event_groups(&'static self, device: u32) -> Option<EventGroups> {
        self.functions.events.as_ref()?.open(device)
    }

    pub(crate) fn start(&self, device: u32, channel: u32, peripheral: bool, period: u32, config: &[u8]) -> c_int {
        let mut parameters = StartParameters {
            peripheral: peripheral.into(),
            period,
            real_time: 1,
            config: if config.is_empty() { ptr::null() } else { config.as_ptr() },
            config_size: config.len() as u32,
        };
        // SAFETY: the parameters have the driver's layout and outlive the call.
        self.functions.start.map_or(NOT_SUPPORTED, |call| unsafe { call(device, channel, &mut parameters) })
    }

    /// Waits up to a second for channels with data, and returns them as `[device, channel]`.
    pub(crate) fn poll(&self) -> Result<Vec<[u32; 2]>, c_int> {
        let mut ready = [[0; 2]; 6];
        // SAFETY: `ready` has room for as many pairs as the call is told.
        let count = self.functions.poll.map_or(-1, |call| unsafe { call(ready.as_mut_ptr(), 6, 1) });
        usize::try_from(count).map(|count| ready.into_iter().take(count).collect()).map_err(|_| count)
    }

    pub(crate) fn read<'a>(&self, device: u32, channel: u32, buffer: &'a mut [u8]) -> Result<&'a [u8], c_int> {
        let (start, size) = (buffer.as_mut_ptr(), buffer.len() as u32);
        // SAFETY: the buffer is `size` bytes long.
        let count = self.functions.read.map_or(-1, |call| unsafe { call(device, channel, start, size) });
        usize::try_from(count).ok().and_then(|count| buffer.get(..count)).ok_or(count)
    }

    pub(crate) fn stop(&self, device: u32, channel: u32) -> c_int {
        // SAFETY: the call takes plain numbers.
        self.functions.stop.map_or(NOT_SUPPORTED, |call| unsafe { call(device, channel) })
    }
}
