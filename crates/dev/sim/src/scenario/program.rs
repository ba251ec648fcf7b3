//! An eager PyTorch program on one thread and one stream, written down call by call.

use std::io;
use std::path::Path;

use npuprof_format::host::level;
use npuprof_format::torch::{MemoryUsage, PythonEvent};

use crate::torch::Recorder;
use crate::{Capture, MS, Operator, Setup, Span, Time, US};

const STREAM: u16 = 2;

pub(super) struct Program {
    capture: Capture,
    recorder: Recorder,
    /// How far the host and the device have come.
    host: Time,
    device: Time,
    launches: i64,
    blocks: i64,
}

/// The address and the size of a block of memory.
#[derive(Clone, Copy)]
pub(super) struct Block(i64, i64);

impl Program {
    /// `folder` becomes the `*_ascend_pt` folder.
    pub fn new(folder: &Path) -> Self {
        let capture = Capture::new(folder.join("PROF_000001"), Setup::default());
        let recorder = Recorder::new(folder, &capture.setup);
        Self { capture, recorder, host: MS, device: 0, launches: 0, blocks: 0 }
    }

    /// The host runs its own code.
    pub fn work(&mut self, time: Time) {
        self.host += time;
    }

    /// No two edges of calls may be at one time, so each takes a microsecond.
    fn timed<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> (Span, T) {
        let start = self.host + US;
        self.host = start + US;
        let result = body(self);
        self.host += US;
        (Span { start, end: self.host }, result)
    }

    pub fn function<T>(&mut self, frame: &str, body: impl FnOnce(&mut Self) -> T) -> T {
        self.recorder.python_event(frame, PythonEvent::CALL, self.host + US);
        let (span, result) = self.timed(body);
        self.recorder.python_event(frame, PythonEvent::RETURN, span.end);
        result
    }

    pub fn module<T>(&mut self, class: &str, instance: usize, body: impl FnOnce(&mut Self) -> T) -> T {
        self.function(&Recorder::module_name(class, instance), body)
    }

    pub fn operator<T>(&mut self, name: &str, body: impl FnOnce(&mut Self) -> T) -> T {
        let (span, result) = self.timed(body);
        self.recorder.op(name, span);
        result
    }

    /// The kernel runs for about `time`, as soon as the stream is free.
    pub fn launch(&mut self, kernel: &Operator, time: Time) {
        let call = Span::new(self.host, 8 * US);
        self.launches += 1;
        let jitter = time * (self.launches * 37 % 11 - 5) / 250;
        let run = Span::new(call.end.max(self.device + US), time + jitter);
        self.capture.kernel(kernel, STREAM, call, run);
        (self.host, self.device) = (call.end, run.end);
    }

    pub fn synchronize(&mut self) {
        let wait = Span { start: self.host + US, end: self.device.max(self.host) + 5 * US };
        self.capture.call(level::ACL, "aclrtSynchronizeStream", wait);
        self.host = wait.end;
    }

    pub fn allocate(&mut self, mebibytes: i64) -> Block {
        (self.blocks, self.host) = (self.blocks + 1, self.host + US);
        self.recorder.memory(MemoryUsage::ALLOCATE, self.blocks << 32, mebibytes << 20, self.host);
        Block(self.blocks << 32, mebibytes << 20)
    }

    pub fn free(&mut self, Block(address, bytes): Block) {
        self.host += US;
        self.recorder.memory(MemoryUsage::FREE, address, bytes, self.host);
    }

    pub fn finish(self) -> io::Result<()> {
        self.capture.finish()?;
        self.recorder.finish().map(drop)
    }
}
