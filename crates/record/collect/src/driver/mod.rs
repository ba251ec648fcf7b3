//! The Ascend driver, `libascend_hal.so`, loaded at run time.

mod events;
mod functions;

use std::ffi::c_int;
use std::sync::OnceLock;
use std::{fmt, ptr};

use npuprof_format::chip::Chip;

pub(crate) use self::events::EventGroups;
use self::functions::{ChannelList, Functions, NOT_SUPPORTED, QosQuery, StartParameters};
use crate::clock::HostClock;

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
