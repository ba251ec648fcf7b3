//! The calls of `libprofapi.so` with which GE, ACL and the runtime control a collection.

use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use npuprof_collect::config::Config;
use npuprof_collect::driver::Driver;

use super::attempt;
use crate::collector::api::Request;
use crate::collector::command::{Callback, Encoded};
use crate::collector::refusal::{OrRefused, Reason};
use crate::collector::registry::{self, CURRENT};
use crate::collector::{Collector, Plan, options, switches};
use crate::guest::{c_bytes, c_text, field, shield, until_nul};

const NULL_ARGUMENT: i32 = -1;

/// Where a configuration comes from.
const ENVIRONMENT: u32 = 0;
const ACL_JSON: u32 = 1;
const GRAPH_OPTIONS: u32 = 2;
const REMOTE_HOST: u32 = 4;
const CPU_ONLY: u32 = 5;
/// In `MsprofStart`. In `MsprofInit` the same number means a collector on the device.
const CALLS: u32 = 6;
const NOTHING: u32 = 0xFF;

/// GE's structure has a job id and the options, of this size each.
const GRAPH_FIELD: usize = 2048;
/// The tail of a command: its size, and where its path and its JSON begin.
const COMMAND_TAIL: [usize; 3] = [5132, 12, 1036];
/// The same for `MsprofConfig`.
const START_CONFIG: [usize; 3] = [5432, 312, 1336];

fn answer(call: &str, work: impl FnOnce(&mut Collector) -> OrRefused) -> i32 {
    attempt(call, work).map_or_else(Reason::reporting_code, |()| 0)
}

fn sized(data: Option<&[u8]>, size: usize) -> OrRefused<&[u8]> {
    let refuse = || Reason::BadArgument.because(format!("the data is null, or not {size} bytes long"));
    data.filter(|data| data.len() == size).ok_or_else(refuse)
}

fn path_and_json(data: Option<&[u8]>, [size, path, json]: [usize; 3]) -> OrRefused<(&Path, &[u8])> {
    let data = sized(data, size)?;
    Ok((OsStr::from_bytes(until_nul(&data[path..json])).as_ref(), until_nul(&data[json..])))
}

/// `text` is the configuration itself, and `output` replaces the folder in it unless it is empty.
fn plan(source: u32, output: &Path, text: &[u8]) -> OrRefused<Option<Plan>> {
    match source {
        NOTHING => Ok(None),
        ENVIRONMENT if text.is_empty() => Ok(None),
        ACL_JSON => options::from_acl_json(text),
        GRAPH_OPTIONS => options::from_graph_options(b"", text).map(Some),
        ENVIRONMENT | REMOTE_HOST | CPU_ONLY => {
            let config = Config::from_json(&String::from_utf8_lossy(text));
            let mut config = config.map_err(|why| Reason::BadConfig.because(format!("the configuration is {why}")))?;
            if source == CPU_ONLY {
                config.set("pureCpu", "on");
            }
            let output = if output.as_os_str().is_empty() { config.text("result_dir").as_ref() } else { output };
            Plan::new(Driver::load()?, config.clone(), output).map(Some)
        }
        _ => Err(Reason::Unsupported.because(format!("npuprof's collector has no configuration of type {source}"))),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MsprofInit(source: u32, data: *const u8, length: u32) -> i32 {
    // SAFETY: the data is null or `length` bytes long.
    let data = unsafe { c_bytes(data, length as usize) };
    let own_plan = || match source {
        GRAPH_OPTIONS => {
            let (job, text) = sized(data, 2 * GRAPH_FIELD)?.split_at(GRAPH_FIELD);
            options::from_graph_options(until_nul(job), until_nul(text)).map(Some)
        }
        REMOTE_HOST | CPU_ONLY => path_and_json(data, COMMAND_TAIL).and_then(|(path, json)| plan(source, path, json)),
        _ => plan(source, "".as_ref(), until_nul(data.unwrap_or_default())),
    };
    answer("MsprofInit", |collector| collector.configure(own_plan))
}

#[unsafe(no_mangle)]
extern "C" fn MsprofFinalize() -> i32 {
    answer("MsprofFinalize", Collector::finalize)
}

#[unsafe(no_mangle)]
extern "C" fn MsprofNotifySetDevice(_chip: u32, device: u32, is_open: u8) -> i32 {
    const NOT_AN_NPU: u32 = 1 << 31;
    answer("MsprofNotifySetDevice", |collector| match is_open {
        _ if device & NOT_AN_NPU != 0 => Ok(()),
        0 => collector.reset_device(device),
        _ => collector.set_device(device),
    })
}

fn request(config: &[u8]) -> Request {
    let word = |offset| u32::from_ne_bytes(field(config, offset));
    let devices = (0..word(16).min(65) as usize).map(|index| word(20 + 4 * index));
    let switch = switches::with_lower_levels(u64::from_ne_bytes(field(config, 0)));
    Request { devices: Some(devices.collect()), metrics: Some(word(296)), switch }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MsprofStart(source: u32, config: *const u8, length: u32) -> i32 {
    // SAFETY: the configuration is null or `length` bytes long.
    let config = unsafe { c_bytes(config, length as usize) };
    answer("MsprofStart", |collector| {
        let (path, json) = path_and_json(config, START_CONFIG)?;
        if source != CALLS {
            return collector.configure(|| plan(source, path, json));
        }
        if !collector.is_initialized() && !path.as_os_str().is_empty() {
            collector.init(path)?;
        }
        collector.start_request(&request(config.unwrap_or_default()), false)
    })
}

#[unsafe(no_mangle)]
extern "C" fn MsprofStop(source: u32, _config: *const u8, _length: u32) -> i32 {
    answer("MsprofStop", |collector| if source == CALLS { collector.stop_request(None) } else { collector.finalize() })
}

#[unsafe(no_mangle)]
extern "C" fn MsprofRegisterCallback(module: u32, callback: Option<Callback>) -> i32 {
    shield(None, || callback.map(|callback| registry::register(module, callback))).map_or(NULL_ARGUMENT, |()| 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn profSetProfCommand(command: *const Encoded, length: u32) -> i32 {
    if command.is_null() || length as usize != size_of::<Encoded>() {
        return NULL_ARGUMENT;
    }
    // SAFETY: the command is of that size, and any bytes are a valid one.
    shield((), || registry::forward(&unsafe { command.read_unaligned() }));
    0
}

/// The running collection's folder, or "". The text stays valid for ever.
#[unsafe(no_mangle)]
extern "C" fn MsprofGetPath() -> *const c_char {
    CURRENT.get().map_or(c"", |current| &current.folder).as_ptr()
}

/// Whether the operator type is among those that the collection is limited to.
#[unsafe(no_mangle)]
unsafe extern "C" fn MsprofCheckOpSwitch(kind: u32, op_type: *const c_char, length: usize) -> bool {
    // SAFETY: the type has `length` bytes, or ends sooner.
    let op_type = unsafe { c_text(op_type, length) };
    let is_listed = |list: &str| list.split(',').any(|listed| listed.as_bytes() == op_type);
    kind == 0 && !op_type.is_empty() && CURRENT.get().is_some_and(|current| is_listed(&current.op_types))
}
