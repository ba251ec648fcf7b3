//! The calls of `acl/acl_prof.h` that control a collection.

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use npuprof_collect::driver::Driver;

use super::reporting::step_point;
use super::{attempt, counted, device_list, output_path};
use crate::collector::api::Request;
use crate::collector::refusal::{OrRefused, Reason};
use crate::collector::{Collector, registry, switches};
use crate::foreign::Stream;
use crate::guest::{c_text, log, shield};

const STEP_START_TAG: u16 = 60_000;

fn answer(call: &str, work: impl FnOnce(&mut Collector) -> OrRefused) -> i32 {
    attempt(call, work).map_or_else(Reason::acl_code, |()| 0)
}

/// Null is allowed, and stands for the defaults at a start and for whatever runs at a stop.
fn request(collector: &mut Collector, config: usize) -> OrRefused<Option<Request>> {
    (config != 0).then(|| collector.calls().get(config)).transpose()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclprofInit(path: *const c_char, length: usize) -> i32 {
    // SAFETY: the path is null or a C string.
    answer("aclprofInit", |collector| collector.init(unsafe { output_path(path, length) }?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclprofCreateConfig(
    ids: *const u32,
    count: u32,
    metrics: u32,
    events: usize,
    switch: u64,
) -> usize {
    let created = attempt("aclprofCreateConfig", |collector| {
        // SAFETY: the list is null or has `count` ids.
        let devices = unsafe { device_list(ids, count) }?;
        if events != 0 {
            return Err(Reason::BadArgument.because("the events must be null"));
        }
        if devices.is_empty() && switch & switches::MARKERS == 0 {
            return Err(Reason::BadArgument.because("the config needs a device, unless it has ACL_PROF_MSPROFTX"));
        }
        let mut request = Request::new(devices, metrics, switch)?;
        if switch & switches::API_STATISTICS != 0 {
            request.switch = switches::API_STATISTICS | switches::ACL_API;
        } else if switches::level(request.switch).is_some() {
            request.switch |= switches::TRAINING_TRACE;
        }
        Ok(collector.calls().keep(request))
    });
    created.unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclprofSetConfig(setting: u32, value: *const c_char, length: usize) -> i32 {
    answer("aclprofSetConfig", |collector| {
        // SAFETY: the value is null or a C string.
        let value = str::from_utf8(unsafe { counted("value", value, length, 256) }?);
        collector.calls().set(setting, value.map_err(|_| Reason::BadConfig.because("the value is not UTF-8"))?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclprofWarmup(config: usize) -> i32 {
    answer("aclprofWarmup", |collector| {
        let request = request(collector, config)?.unwrap_or_default();
        collector.start_request(&request, true)
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclprofStart(config: usize) -> i32 {
    answer("aclprofStart", |collector| {
        let request = request(collector, config)?.unwrap_or_default();
        collector.init_by_default()?;
        collector.start_request(&request, false)
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclprofStop(config: usize) -> i32 {
    answer("aclprofStop", |collector| {
        let request = request(collector, config)?;
        collector.stop_request(request.as_ref())
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclprofDestroyConfig(config: usize) -> i32 {
    answer("aclprofDestroyConfig", |collector| collector.calls().destroy(config))
}

#[unsafe(no_mangle)]
extern "C" fn aclprofFinalize() -> i32 {
    answer("aclprofFinalize", Collector::finalize_calls)
}

/// From now on, a collection also covers devices that its config doesn't list.
#[unsafe(no_mangle)]
extern "C" fn aclprofRegisterDeviceCallback() -> i32 {
    answer("aclprofRegisterDeviceCallback", |collector| {
        collector.calls().on_any_device = true;
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclprofStr2Id(text: *const c_char) -> u64 {
    // SAFETY: the text is null or a C string.
    shield(u64::MAX, || registry::intern(unsafe { c_text(text, isize::MAX as usize) }))
}

struct StepInfo {
    index: u64,
    /// Whether the start, and the end, have been stamped.
    stamped: [bool; 2],
}

#[unsafe(no_mangle)]
extern "C" fn aclprofCreateStepInfo() -> Box<StepInfo> {
    static STEPS: AtomicU64 = AtomicU64::new(1);
    Box::new(StepInfo { index: STEPS.fetch_add(1, Relaxed), stamped: [false; 2] })
}

#[unsafe(no_mangle)]
extern "C" fn aclprofDestroyStepInfo(_: Option<Box<StepInfo>>) {}

#[unsafe(no_mangle)]
extern "C" fn aclprofGetStepTimestamp(step: Option<&mut StepInfo>, edge: u32, stream: Stream) -> i32 {
    let fresh = step.and_then(|step| {
        let was_stamped = std::mem::replace(step.stamped.get_mut(edge as usize)?, true);
        (!was_stamped).then_some(step.index)
    });
    let (reason, why) = match fresh {
        Some(index) if shield(false, || step_point(index, STEP_START_TAG + edge as u16, stream)) => return 0,
        Some(_) => (Reason::Failed, "no runtime took it on the stream"),
        None => (Reason::BadArgument, "it needs a step info, and takes the start and the end once each"),
    };
    log(format_args!("aclprofGetStepTimestamp failed: {why}"));
    reason.acl_code()
}

/// What torch_npu reads to learn which of its options the collector has. C++ gives it two virtual table pointers.
#[repr(C)]
struct Capability {
    table: usize,
    name: [u8; 64],
    inner_table: usize,
    /// Whether older clients can use it, its version, and the clients and their versions that it concerns.
    facts: [[u8; 16]; 4],
    message: [u8; 128],
}

const fn padded<const N: usize>(text: &str) -> [u8; N] {
    let mut bytes = [0; N];
    bytes.split_at_mut(text.len()).0.copy_from_slice(text.as_bytes());
    bytes
}

const fn capability(name: &str, version: &str) -> Capability {
    let facts = [padded("1"), padded(version), padded("all"), padded("all")];
    Capability { table: 0, name: padded(name), inner_table: 0, facts, message: padded("needs a newer client") }
}

/// The last one depends on the chip. Only clients of the second version get any but the first.
static CAPABILITIES: [Capability; 3] =
    [capability("ATTR", "2"), capability("AICORE_SHAPE", "1"), capability("MemoryAccess", "2")];

fn list_capabilities(count: Option<&mut usize>, list: Option<&mut *const c_void>, known: usize) -> i32 {
    let Some((count, list)) = count.zip(list) else { return Reason::BadArgument.acl_code() };
    (*count, *list) = (known, CAPABILITIES.as_ptr().cast());
    0
}

#[unsafe(no_mangle)]
extern "C" fn aclprofGetSupportedFeatures(count: Option<&mut usize>, list: Option<&mut *const c_void>) -> i32 {
    // torch_npu 2.1.0.post8 never gets past a name that it does not know: it prints a warning for ever.
    list_capabilities(count, list, 1)
}

#[unsafe(no_mangle)]
extern "C" fn aclprofGetSupportedFeaturesV2(count: Option<&mut usize>, list: Option<&mut *const c_void>) -> i32 {
    let has_group = || Driver::load().is_ok_and(|driver| driver.chip().metric_events("MemoryAccess").is_some());
    list_capabilities(count, list, CAPABILITIES.len() - usize::from(!shield(false, has_group)))
}
