//! The command that a collector sends to the modules that report: the runtime, ACL, GE and HCCL.

use crate::guest::{field, until_nul};

pub type Callback = unsafe extern "C" fn(kind: u32, command: *mut u8, length: u32) -> i32;

/// The callback's `kind` for these commands.
pub const SWITCH: u32 = 1;
pub const LONGEST_JSON: usize = 4095;
const NO_MODEL: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Init,
    Start,
    Stop,
    Finalize,
}

#[derive(Clone)]
pub struct Command {
    pub step: Step,
    pub switch: u64,
    pub switch_high: u64,
    pub devices: Vec<u32>,
    pub json: String,
}

/// `MsprofCommandHandle`
#[derive(Clone)]
#[repr(C)]
pub struct Encoded {
    pub switch: u64,
    switch_high: u64,
    device_count: u32,
    devices: [u32; 64],
    model: u32,
    pub step: u32,
    cache_flag: u32,
    path_length: u32,
    storage_limit: u32,
    json_length: u32,
    path: [u8; 1024],
    json: [u8; LONGEST_JSON + 1],
    padding: u32,
}

const _: () = assert!(size_of::<Encoded>() == 5424);

impl Command {
    /// Init and Finalize carry only the configuration.
    pub fn bare(step: Step, json: String) -> Self {
        Self { step, switch: 0, switch_high: 0, devices: Vec::new(), json }
    }

    pub fn encode(&self) -> Box<Encoded> {
        let json = self.json.as_bytes();
        Box::new(Encoded {
            switch: self.switch,
            switch_high: self.switch_high,
            device_count: self.devices.len().min(64) as u32,
            devices: std::array::from_fn(|at| self.devices.get(at).copied().unwrap_or(0)),
            model: if matches!(self.step, Step::Start | Step::Stop) { NO_MODEL } else { 0 },
            step: self.step as u32,
            cache_flag: 0,
            path_length: 0,
            storage_limit: 0,
            json_length: json.len().min(LONGEST_JSON) as u32,
            path: [0; 1024],
            json: std::array::from_fn(|at| json.get(at).copied().filter(|_| at < LONGEST_JSON).unwrap_or(0)),
            padding: 0,
        })
    }

    /// Reads what another collector sent, apart from its devices.
    pub fn decode(kind: u32, bytes: &[u8]) -> Option<Self> {
        let json = bytes.get(std::mem::offset_of!(Encoded, json)..).filter(|_| kind == SWITCH)?;
        let step = u32::from_ne_bytes(field(bytes, std::mem::offset_of!(Encoded, step)));
        let step = *[Step::Init, Step::Start, Step::Stop, Step::Finalize].get(step as usize)?;
        let json = String::from_utf8_lossy(until_nul(json)).into_owned();
        Some(Self { switch: u64::from_ne_bytes(field(bytes, 0)), ..Self::bare(step, json) })
    }
}
