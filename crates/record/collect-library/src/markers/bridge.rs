//! Puts mstx markers into the capture of a collector in another library, which is usually CANN's.
//!
//! That collector tells us when it starts and stops, and where it writes. Its own buffers overwrite records in a
//! burst, so the markers don't pass through them: they go to a file of their own in its `host/data/`, stamped with its
//! clock.

use std::ffi::{CStr, c_char};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{env, io, thread};

use npuprof_collect::capture::Directory;
use npuprof_collect::clock::monotonic_ns;
use npuprof_collect::config::{Config, ENVIRONMENT_VARIABLE};
use npuprof_collect::markers::DomainFilter;
use npuprof_collect::threads::lock;

use super::domains;
use crate::collector::command::{Callback, Command, Step};
use crate::collector::switches;
use crate::foreign::Library;
use crate::guest::{Leaked, c_bytes, c_text, log, shield};
use crate::writer::{Writer, WriterSetup};

/// CANN's number for the profiler itself, which no reporting module uses.
const MODULE: u32 = 31;
/// The collector writes stamps and `aclprofMarkEx` to the `aging` file of this name.
const RECORDS_FILE: &str = "unaging.additional.msproftx";
/// Above the ids that the collector gives to `aclprofMarkEx`.
const FIRST_ID: u64 = 1 << 32;
/// How long the first marker waits for a running collector to repeat its start, in milliseconds.
const REPLAY_WAIT: u32 = 250;
const REGISTER: &CStr = c"MsprofRegisterCallback";

struct Collector {
    now: unsafe extern "C" fn() -> u64,
    name: unsafe extern "C" fn(*const c_char, usize) -> u64,
}

struct Active {
    host: Directory,
    writer: Writer,
}

static COLLECTOR: Leaked<Collector> = Leaked::new();
static ACTIVE: Leaked<Mutex<Option<Active>>> = Leaked::new();
static HAS_STARTED: AtomicBool = AtomicBool::new(false);

/// Registers with the process's collector, unless that is this library.
pub fn connect() {
    let loaded = [c"libprofapi.so", c"libmsprofiler.so"].into_iter().find_map(Library::if_loaded);
    // A Python program may use markers before it imports the framework that loads CANN.
    let library = loaded.or_else(|| env::var_os(ENVIRONMENT_VARIABLE).and_then(|_| Library::load(c"libprofapi.so")));
    if let Some(library) = library.filter(|library| COLLECTOR.get().is_none() && !library.is_ours(REGISTER))
        && register(library).is_none()
    {
        log("this CANN's collector takes no callback, so mstx markers go to a capture of their own");
    }
}

fn register(library: Library) -> Option<()> {
    // SAFETY: the types are those of CANN's header, and the callback is never unloaded.
    let is_configured = unsafe {
        let register = library.function::<unsafe extern "C" fn(u32, Callback) -> i32>(REGISTER)?;
        let (now, name) = (library.function(c"MsprofSysCycleTime")?, library.function(c"MsprofGetHashId")?);
        COLLECTOR.replace(Collector { now, name });
        (register(MODULE, on_command) == 0).then_some(())?;
        let path = library.function::<unsafe extern "C" fn() -> *const c_char>(c"MsprofGetPath");
        path.is_none_or(|path| !c_text(path(), 1).is_empty())
    };
    // A collector that is already running says so from another thread.
    for _ in (0..REPLAY_WAIT).take_while(|_| is_configured && !HAS_STARTED.load(Relaxed)) {
        thread::sleep(Duration::from_millis(1));
    }
    Some(())
}

unsafe extern "C" fn on_command(kind: u32, data: *mut u8, length: u32) -> i32 {
    shield((), || {
        // SAFETY: the collector passes a command and its length.
        match unsafe { c_bytes(data, length as usize) }.and_then(|bytes| Command::decode(kind, bytes)) {
            Some(command) if command.step == Step::Start => {
                if let Err(error) = start(&command) {
                    log(format_args!("mstx markers cannot join the collector's capture: {error}"));
                }
                HAS_STARTED.store(true, Relaxed);
            }
            Some(Command { step: Step::Stop | Step::Finalize, .. }) => stop(),
            _ => {}
        }
    });
    0
}

fn start(command: &Command) -> io::Result<()> {
    let config = Config::from_json(&command.json).map_err(io::Error::other)?;
    let mut active = lock(ACTIVE.get_or_init(Mutex::default));
    if active.is_some() || !(config.is_on("msproftx") || command.switch & switches::MARKERS != 0) {
        return Ok(());
    }
    let host = Directory::existing(&host_folder(Path::new(config.text("result_dir")))?)?;
    domains::set_filter(DomainFilter::new(&config));
    let job = WriterSetup {
        host: host.clone(),
        counts_ticks: counts_ticks(),
        markers: Some(RECORDS_FILE),
        name_domain,
        takes_reports: false,
    };
    *active = Some(Active { host, writer: Writer::start(job, FIRST_ID)? });
    // At exit the collector tells only the runtime. Handlers run in reverse, so this one precedes the collector's.
    // SAFETY: the handler is never unloaded.
    unsafe { libc::atexit(at_exit) };
    Ok(())
}

/// `result_dir` names a device's folder of the capture.
fn host_folder(result_dir: &Path) -> io::Result<PathBuf> {
    let is_capture = |path: &&Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"PROF_"));
    let capture = result_dir.ancestors().take(2).find(is_capture).filter(|capture| capture.is_dir());
    capture.map(|capture| capture.join("host")).ok_or_else(|| io::Error::other("the collector named no PROF_ folder"))
}

/// The collector's time is either the monotonic clock or the CPU's counter.
fn counts_ticks() -> bool {
    // SAFETY: the function takes no arguments.
    let (before, now, after) = (monotonic_ns(), COLLECTOR.get().map(|it| unsafe { (it.now)() }), monotonic_ns());
    now.is_some_and(|now| !(before..=after).contains(&now))
}

fn name_domain(name: &[u8]) {
    // SAFETY: the pointer and the length are those of `name`.
    COLLECTOR.get().map(|collector| unsafe { (collector.name)(name.as_ptr().cast(), name.len()) });
}

extern "C" fn at_exit() {
    shield((), stop);
}

fn stop() {
    let Some(active) = ACTIVE.get() else { return };
    let mut active = lock(active);
    if let Some(Active { host, writer }) = active.take() {
        writer.finish().notes.into_iter().chain(host.losses().notes()).for_each(log);
    }
}

pub fn forget_parent() {
    ACTIVE.forget();
}
