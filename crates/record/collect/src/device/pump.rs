//! Moves bytes from the driver's open channels to their files.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem};

use crate::capture::Stream;
use crate::driver::Driver;
use crate::threads::{self, lock};

const READ_SIZE: usize = 4 << 20;
/// A channel that never runs dry must not starve the others.
const READS_PER_TURN: usize = 16;
const TIMED_OUT: i32 = -2;
const NOTHING_OPEN: i32 = -4;

/// Channels of one device may share a file.
pub(super) type SharedStream = Arc<Mutex<Stream>>;

struct Route {
    stream: SharedStream,
    /// The driver refuses reads while it starts and stops a channel; only those in between are faults.
    running: bool,
    failure: Option<i32>,
}

struct Routes {
    by_channel: HashMap<[u32; 2], Route>,
    buffer: Vec<u8>,
}

pub(super) struct Pump {
    driver: &'static Driver,
    routes: Mutex<Routes>,
    done: AtomicBool,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Pump {
    /// The driver has one poll for the whole process, so one pump serves every device.
    pub fn start(driver: &'static Driver) -> io::Result<Arc<Self>> {
        let routes = Mutex::new(Routes { by_channel: HashMap::new(), buffer: vec![0; READ_SIZE] });
        let pump = Arc::new(Self { driver, routes, done: AtomicBool::new(false), thread: Mutex::default() });
        let worker = Arc::clone(&pump);
        *lock(&pump.thread) = Some(threads::spawn("npuprof-device", move || worker.run())?);
        Ok(pump)
    }

    fn run(&self) {
        while !self.done.load(Relaxed) {
            let moved = match self.driver.poll() {
                Ok(ready) => ready.into_iter().map(|channel| self.drain(channel)).sum(),
                Err(TIMED_OUT | NOTHING_OPEN) => 0,
                // Without a working poll, ask every channel.
                Err(_) => {
                    let all: Vec<_> = lock(&self.routes).by_channel.keys().copied().collect();
                    all.into_iter().map(|channel| self.drain(channel)).sum()
                }
            };
            if moved == 0 {
                thread::park_timeout(Duration::from_millis(2));
            }
        }
    }

    fn drain(&self, [device, channel]: [u32; 2]) -> usize {
        let Routes { by_channel, buffer } = &mut *lock(&self.routes);
        let Some(route) = by_channel.get_mut(&[device, channel]) else { return 0 };
        let mut moved = 0;
        for _ in 0..READS_PER_TURN {
            match self.driver.read(device, channel, buffer) {
                Ok([]) => break,
                Ok(bytes) => {
                    lock(&route.stream).write(bytes);
                    moved += bytes.len();
                }
                Err(code) => {
                    route.failure = route.failure.or(route.running.then_some(code));
                    break;
                }
            }
        }
        moved
    }

    fn set_running(&self, channel: [u32; 2], running: bool) {
        lock(&self.routes).by_channel.entry(channel).and_modify(|route| route.running = running);
    }

    /// Starts a channel with `start`, which returns the driver's code.
    pub fn open(&self, channel: [u32; 2], stream: SharedStream, start: impl FnOnce() -> i32) -> Result<(), i32> {
        lock(&self.routes).by_channel.insert(channel, Route { stream, running: false, failure: None });
        let code = start();
        if code != 0 {
            lock(&self.routes).by_channel.remove(&channel);
            return Err(code);
        }
        self.set_running(channel, true);
        Ok(())
    }

    /// Stops a channel. The driver hands over its last bytes during that call, so the pump reads on until it returns.
    pub fn close(&self, [device, id]: [u32; 2]) -> Result<(), String> {
        self.drain([device, id]);
        self.set_running([device, id], false);
        let code = self.driver.stop(device, id);
        match lock(&self.routes).by_channel.remove(&[device, id]).and_then(|route| route.failure) {
            Some(code) => Err(format!("reading it returned {code}")),
            None if code != 0 => Err(format!("stopping it returned {code}")),
            None => Ok(()),
        }
    }

    pub fn stop(&self) {
        self.done.store(true, Relaxed);
        if let Some(thread) = mem::take(&mut *lock(&self.thread)) {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}
