//! What the modules have registered: their callbacks, and the names behind the numbers in their records.
//!
//! It outlives collections, and a `fork`. Its lock is never held while a callback runs.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::{CString, c_char};
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering::Acquire, Ordering::Release};
use std::sync::{Arc, Mutex, MutexGuard};

use npuprof_collect::markers::{dictionary_line, hash};
use npuprof_collect::threads::{self, lock};

use super::command::{Callback, Command, Encoded, SWITCH, Step};
use super::switches;
use crate::guest::{Leaked, log, until_nul};

const RUNTIME: u32 = 7;
/// Its callback is for a collector on the device.
const AICPU: u32 = 36;
const GE: u32 = 45;
const ACL: u32 = 48;
const HSS: u32 = 61;

const BUILT_IN_TYPES: [(u16, u32, &str); 14] = [
    (20500, 0, "msproftx"),
    (15000, 0, "graph_id_map"),
    (15000, 7, "logic_stream_info"),
    (15000, 8, "model_exeom"),
    (10000, 0, "node_basic_info"),
    (10000, 1, "tensor_info"),
    (10000, 2, "fusion_op_info"),
    (10000, 4, "context_id_info"),
    (10000, 5, "launch"),
    (10000, 6, "task_memory_info"),
    (10000, 9, "node_attr_info"),
    (10000, 11, "static_op_mem"),
    (5500, 0x10001, "master"),
    (5500, 0x10002, "slave"),
];

#[derive(Clone, Copy)]
pub enum Dictionary {
    Strings,
    Types,
    Formats,
}

/// What the modules may ask about the running collection.
pub struct Current {
    pub folder: CString,
    pub op_types: String,
}

#[derive(Default)]
struct Registry {
    callbacks: BTreeMap<u32, Vec<Callback>>,
    /// The start commands that are in force, for modules that register late.
    started: Vec<Arc<Command>>,
    strings: HashMap<u64, CString>,
    /// By dictionary, level and type.
    types: HashMap<(usize, u16, u32), Box<[u8]>>,
    /// The lines of each dictionary. They only grow.
    lines: [String; 3],
}

static REGISTRY: Leaked<Mutex<Registry>> = Leaked::new();
pub static CURRENT: Leaked<Current> = Leaked::new();
/// Hashes that are registered for certain: modules ask again for every launch, and then take no lock.
static KNOWN: [AtomicU64; 1 << 13] = [const { AtomicU64::new(0) }; 1 << 13];

thread_local! {
    static HELD: Cell<Option<ManuallyDrop<MutexGuard<'static, Registry>>>> = const { Cell::new(None) };
}

fn registry() -> MutexGuard<'static, Registry> {
    lock(REGISTRY.get_or_init(|| {
        let mut registry = Registry::default();
        for (level, kind, name) in BUILT_IN_TYPES {
            registry.name_type(Dictionary::Types, level, kind, name.as_bytes());
        }
        Mutex::new(registry)
    }))
}

/// Holds the lock across a `fork`, so that the child's copy is whole.
pub fn hold() {
    HELD.set(Some(ManuallyDrop::new(registry())));
}

pub fn release() {
    drop(HELD.take().map(ManuallyDrop::into_inner));
}

pub fn forget_collection() {
    CURRENT.forget();
    registry().started.clear();
}

impl Registry {
    fn name_type(&mut self, dictionary: Dictionary, level: u16, kind: u32, name: &[u8]) {
        if self.types.insert((dictionary as usize, level, kind), name.into()).is_none_or(|before| *before != *name) {
            self.lines[dictionary as usize].push_str(&dictionary_line(format_args!("{level}_{kind}"), name));
        }
    }
}

pub fn name_type(dictionary: Dictionary, level: u16, kind: u32, name: &[u8]) {
    registry().name_type(dictionary, level, kind, name);
}

pub fn type_name(level: u16, kind: u32) -> Option<String> {
    registry().types.get(&(Dictionary::Types as usize, level, kind)).map(|name| String::from_utf8_lossy(name).into())
}

/// Returns the id by which records refer to `text`.
pub fn intern(text: &[u8]) -> u64 {
    let id = hash(text);
    let known = &KNOWN[(id ^ id >> 32) as usize % KNOWN.len()];
    if !text.is_empty() && known.load(Acquire) != id {
        let Registry { strings, lines, .. } = &mut *registry();
        strings.entry(id).or_insert_with(|| {
            lines[Dictionary::Strings as usize].push_str(&dictionary_line(id, until_nul(text)));
            CString::new(until_nul(text)).unwrap_or_default()
        });
        known.store(id, Release);
    }
    id
}

/// The string stays where it is for ever.
pub fn string(id: u64) -> *const c_char {
    registry().strings.get(&id).map_or(c"".as_ptr(), |text| text.as_ptr())
}

/// The lines after the first `written` bytes.
pub fn lines_after(dictionary: Dictionary, written: usize) -> String {
    registry().lines[dictionary as usize].get(written..).unwrap_or_default().to_owned()
}

pub fn register(module: u32, callback: Callback) {
    let mut registry = registry();
    let callbacks = registry.callbacks.entry(module).or_default();
    if module == AICPU || callbacks.iter().any(|&known| ptr::fn_addr_eq(known, callback)) {
        return;
    }
    callbacks.push(callback);
    let missed = registry.started.clone();
    drop(registry);
    // From another thread, because the module may hold a lock that its callback takes.
    if !missed.is_empty()
        && let Err(error) = threads::spawn("npuprof-replay", move || replay(module, callback, &missed))
    {
        log(format_args!("module {module} registered late and could not be started: {error}"));
    }
}

fn replay(module: u32, callback: Callback, missed: &[Arc<Command>]) {
    let _ = super::with(|_| {
        for start in missed {
            let is_in_force = registry().started.iter().any(|command| Arc::ptr_eq(command, start));
            if is_in_force {
                call(module, callback, &Command::bare(Step::Init, start.json.clone()).encode());
                call(module, callback, &start.encode());
            }
        }
        Ok(())
    });
}

/// Sends Init and then `start`, to the same modules.
pub fn send_start(start: Command) {
    let commands = [Command::bare(Step::Init, start.json.clone()).encode(), start.encode()];
    let callbacks = {
        let mut registry = registry();
        registry.started.retain(|earlier| earlier.devices != start.devices);
        registry.started.push(Arc::new(start));
        in_order(&registry, true)
    };
    for command in &commands {
        callbacks.iter().for_each(|&(module, callback)| call(module, callback, command));
    }
}

/// Sends Stop or Finalize.
pub fn send(command: &Command, only_to_runtime: bool) {
    let mut callbacks = {
        let mut registry = registry();
        registry.started.clear();
        in_order(&registry, false)
    };
    callbacks.retain(|&(module, _)| module == RUNTIME || !only_to_runtime);
    let command = command.encode();
    callbacks.into_iter().for_each(|(module, callback)| call(module, callback, &command));
}

/// Passes on a command that a module made.
pub fn forward(command: &Encoded) {
    const SUBSCRIBE: u32 = 4;
    let starts = command.step <= Step::Start as u32 || command.step == SUBSCRIBE;
    let callbacks = in_order(&registry(), starts);
    callbacks.into_iter().for_each(|(module, callback)| call(module, callback, command));
}

/// The lowest layer starts first and stops last. Other modules follow the three, by number.
fn in_order(registry: &Registry, starts: bool) -> Vec<(u32, Callback)> {
    let first = if starts { [RUNTIME, ACL, GE] } else { [GE, ACL, RUNTIME] };
    let all = registry.callbacks.iter().flat_map(|(&module, all)| all.iter().map(move |&callback| (module, callback)));
    let mut callbacks: Vec<_> = all.collect();
    callbacks.sort_by_key(|(module, _)| first.iter().position(|known| known == module).unwrap_or(first.len()));
    callbacks
}

fn call(module: u32, callback: Callback, command: &Encoded) {
    let mut own = Box::new(command.clone());
    if own.switch & switches::SHAPES != 0 && own.switch & switches::LEVEL_0 != 0 && matches!(module, GE | HSS) {
        own.switch |= switches::LEVEL_1;
    }
    own.switch &= !switches::SHAPES;
    // SAFETY: the module registered the function for this, and gets a copy that outlives the call.
    unsafe { callback(SWITCH, ptr::from_mut(&mut *own).cast(), size_of::<Encoded>() as u32) };
}
