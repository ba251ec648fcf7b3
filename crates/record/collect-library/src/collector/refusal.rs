//! Why a call failed, and the code that each family of calls has for it.

use std::fmt;

use npuprof_collect::device::DeviceError;
use npuprof_collect::driver::DriverError;

pub type OrRefused<T = ()> = Result<T, Refusal>;

/// The value is ACL's error code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    BadArgument = 100_000,
    AlreadyInitialized = 100_002,
    BadPath = 100_003,
    BadConfig = 100_010,
    AlreadyRunning = 100_042,
    NotInitialized = 100_043,
    Unsupported = 200_006,
    UnknownSwitch = 200_007,
    Failed = 500_005,
}

impl Reason {
    pub fn because(self, why: impl fmt::Display) -> Refusal {
        Refusal { reason: self, why: why.to_string() }
    }

    pub fn acl_code(self) -> i32 {
        self as i32
    }

    /// The code of the `Msprof*` interface.
    pub fn reporting_code(self) -> i32 {
        const BAD_CONFIGURATION: i32 = 3;
        const ERROR: i32 = 5;
        if matches!(self, Self::BadArgument | Self::BadPath | Self::BadConfig) { BAD_CONFIGURATION } else { ERROR }
    }
}

pub struct Refusal {
    pub reason: Reason,
    why: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.why)
    }
}

impl From<DriverError> for Refusal {
    fn from(error: DriverError) -> Self {
        Reason::Failed.because(error)
    }
}

impl From<DeviceError> for Refusal {
    fn from(error: DeviceError) -> Self {
        match error {
            DeviceError::Output(_) => Reason::BadPath.because(error),
            DeviceError::Driver(_) => Reason::Failed.because(error),
        }
    }
}
