//! The rest of the two libraries' symbols, so that CANN and programs still link. None reads its arguments.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::collector::refusal::Reason;
use crate::guest::log;

/// Calls that have no effect on a capture: legacy reports, and a map of models that only subscription uses.
macro_rules! ignored {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> i32 {
            0
        }
    )*};
}

ignored! {
    MsprofSetConfig MsprofReportData MsprofSetDeviceIdByGeModelIdx MsprofUnsetDeviceIdByGeModelIdx
    AdprofCheckFeatureIsOn
}

/// Calls that fail, and say so once.
macro_rules! refused {
    ($result:ty = $failure:expr; $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> $result {
            static HAS_SAID_SO: AtomicBool = AtomicBool::new(false);
            if !HAS_SAID_SO.swap(true, Relaxed) {
                log(concat!(stringify!($name), " failed: npuprof's library lacks it; use CANN's for this program"));
            }
            $failure
        }
    )*};
}

refused! {
    i32 = Reason::Unsupported.acl_code();
    aclprofModelSubscribe aclprofModelUnSubscribe aclprofDestroySubscribeConfig aclgrphProfGraphSubscribe
    aclgrphProfGraphUnSubscribe aclprofGetOpDescSize aclprofGetOpNum aclprofGetOpTypeLen aclprofGetOpType
    aclprofGetOpNameLen aclprofGetOpName aclprofRangePushEx aclprofRangePop ProfOpSubscribe ProfOpUnSubscribe
}

refused! {
    i32 = -1;
    MsprofRegisterProfileCallback MsprofSubscribeRawData MsprofUnSubscribeRawData ProfRegisterMstxFunc
    ProfEnableMstxFunc profRegReporterCallback profRegCtrlCallback profRegDeviceStateCallback
    profGetDeviceIdByGeModelIdx
}

refused! {
    usize = 0;
    aclprofCreateSubscribeConfig aclprofGetOpStart aclprofGetOpEnd aclprofGetOpDuration aclprofGetModelId
    aclprofGetGraphId aclprofGetOpAttriValue ProfGetOpExecutionTime
}

// The flag that stands for no kind of operator.
refused! {
    u32 = 0xFF;
    aclprofGetOpFlag
}
