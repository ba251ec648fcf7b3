//! `ge/ge_prof.h`. The symbols are C++'s, but every argument and result is a plain C one.

use std::ffi::{c_char, c_void};

use super::{attempt, device_list, output_path};
use crate::collector::api::Request;
use crate::collector::refusal::Reason;

const FAILED: u32 = 405_091_711;
/// `MemoryAccess` is for the C calls only.
const LAST_METRICS: u32 = 7;

fn status(result: Result<(), Reason>) -> u32 {
    result.map_or(FAILED, |()| 0)
}

#[unsafe(export_name = "_ZN2ge15aclgrphProfInitEPKcj")]
unsafe extern "C" fn init(path: *const c_char, length: u32) -> u32 {
    let result = attempt("aclgrphProfInit", |collector| {
        // SAFETY: the path is null or a C string.
        let path = unsafe { output_path(path, length as usize) }?;
        if !path.is_dir() {
            return Err(Reason::BadPath.because(format!("the output folder {path:?} does not exist; create it first")));
        }
        collector.init(path)
    });
    if result == Err(Reason::Unsupported) { Reason::Unsupported as u32 } else { status(result) }
}

#[unsafe(export_name = "_ZN2ge23aclgrphProfCreateConfigEPjjNS_22ProfilingAicoreMetricsEPNS_16ProfAicoreEventsEm")]
unsafe extern "C" fn create_config(ids: *const u32, count: u32, metrics: u32, _: *const c_void, switch: u64) -> usize {
    let created = attempt("aclgrphProfCreateConfig", |collector| {
        // SAFETY: the list is null or has `count` ids.
        let devices = unsafe { device_list(ids, count) }?;
        if devices.is_empty() {
            return Err(Reason::BadArgument.because("the config needs at least one device"));
        }
        if metrics == LAST_METRICS + 1 {
            return Err(Reason::BadArgument.because(format!("the AI Core metrics must be from 0 to {LAST_METRICS}")));
        }
        Ok(collector.calls().keep(Request::new(devices, metrics, switch)?))
    });
    created.unwrap_or(0)
}

#[unsafe(export_name = "_ZN2ge16aclgrphProfStartEPNS_17aclgrphProfConfigE")]
extern "C" fn start(config: usize) -> u32 {
    status(attempt("aclgrphProfStart", |collector| {
        let request = collector.calls().get(config)?;
        collector.start_request(&request, false)
    }))
}

#[unsafe(export_name = "_ZN2ge15aclgrphProfStopEPNS_17aclgrphProfConfigE")]
extern "C" fn stop(config: usize) -> u32 {
    status(attempt("aclgrphProfStop", |collector| {
        let request = collector.calls().get(config)?;
        collector.stop_request(Some(&request))
    }))
}

#[unsafe(export_name = "_ZN2ge24aclgrphProfDestroyConfigEPNS_17aclgrphProfConfigE")]
extern "C" fn destroy_config(config: usize) -> u32 {
    status(attempt("aclgrphProfDestroyConfig", |collector| collector.calls().destroy(config)))
}

/// Unlike the others, it returns ACL's codes.
#[unsafe(export_name = "_ZN2ge19aclgrphProfFinalizeEv")]
extern "C" fn finalize() -> u32 {
    attempt("aclgrphProfFinalize", |collector| collector.finalize_calls()).map_or_else(|reason| reason as u32, |()| 0)
}
