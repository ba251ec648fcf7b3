//! Writes `FRAMEWORK/` and the profiler's metadata, with exactly the records that it is told to.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use npuprof_format::torch::{self, Collection, Head, MemoryUsage, OpRange, PythonEvent, PythonName, QueueMark, field};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use zerocopy::FromZeros;

use crate::{Setup, Span, Time};

/// The profiler of one process. Records wait in memory until [`Self::flush`] or [`Self::finish`].
pub struct Recorder {
    /// The thread that records from now on.
    pub thread: u32,
    /// `profiler_info.json`: level 1, text, both activities.
    pub info: Value,
    /// `profiler_metadata.json`.
    pub metadata: Value,
    folder: PathBuf,
    setup: Setup,
    files: BTreeMap<&'static str, Vec<u8>>,
    functions: FxHashMap<String, u64>,
    queued: u64,
    allocated: i64,
}

impl Recorder {
    /// `folder` is the `*_ascend_pt` folder, which need not exist.
    pub fn new(folder: &Path, setup: &Setup) -> Self {
        let clocks = &setup.clocks;
        let mut info = json!({
            "config": {
                "common_config": {"activities": ["ProfilerActivity.CPU", "ProfilerActivity.NPU"], "with_modules": true},
                "experimental_config": {"_profiler_level": "Level1", "_export_type": ["text"]},
            },
            "start_info": {
                "syscnt_enable": clocks.host_hz.is_some(),
                "freq": clocks.host_hz.unwrap_or(0) as f64 / 1e6,
                "start_cnt": clocks.host(0),
                "start_monotonic": clocks.host_uptime,
            },
            "end_info": {"collectionTimeEnd": clocks.epoch(0), "MonotonicTimeEnd": clocks.host_uptime},
            "torch_npu_version": "2.7.1",
            "cann_version": "8.5.0",
        });
        if let Some(rank) = setup.rank {
            info["rank_id"] = rank.into();
        }
        let (metadata, (files, functions)) = (json!({"ENV_VARIABLES": {"HCCL_ALGO": ""}}), Default::default());
        let (thread, folder, setup) = (setup.pid, folder.into(), setup.clone());
        Self { thread, info, metadata, folder, setup, files, functions, queued: 0, allocated: 0 }
    }

    fn append<H: Head>(&mut self, head: H, fields: &[(u16, &str)]) {
        head.encode(fields, self.files.entry(H::FILE).or_default());
    }

    fn ticks(&self, time: Time) -> npuprof_format::Ticks {
        self.setup.clocks.host(time).into()
    }

    fn ids(&self) -> [npuprof_format::U64; 2] {
        [self.setup.pid, self.thread].map(|id| u64::from(id).into())
    }

    /// An operator that autograd does not know of.
    pub fn op(&mut self, name: &str, span: Span) {
        self.op_with(span, -1, false, &[(field::NAME, name)]);
    }

    /// An operator with autograd's sequence number and any [`field`]s.
    pub fn op_with(&mut self, span: Span, sequence: i64, is_backward: bool, fields: &[(u16, &str)]) {
        let ([process, thread], start, end) = (self.ids(), self.ticks(span.start), self.ticks(span.end));
        let (sequence, forward_thread) = (sequence.into(), u64::from(is_backward).into());
        let (scope, is_async) = (0, 0);
        let op = OpRange { start, end, sequence, process, thread, end_thread: thread, forward_thread, scope, is_async };
        self.append(op, fields);
    }

    /// This thread puts a task into the queue, and the thread `consumer` takes it out.
    pub fn queue(&mut self, name: &str, enqueue: Span, consumer: u32, dequeue: Span) {
        self.queued += 1;
        let ([process, producer], consumer) = (self.ids(), u64::from(consumer).into());
        for (edge, thread, time) in [
            (QueueMark::ENQUEUE_START, producer, enqueue.start),
            (QueueMark::ENQUEUE_END, producer, enqueue.end),
            (QueueMark::DEQUEUE_START, consumer, dequeue.start),
            (QueueMark::DEQUEUE_END, consumer, dequeue.end),
        ] {
            let (time, correlation) = (self.ticks(time), self.queued.into());
            self.append(QueueMark { time, edge: edge.into(), correlation, thread, process }, &[(field::LABEL, name)]);
        }
    }

    /// A call of a Python function. Calls may be given in any order if no two edges are at one time.
    pub fn function(&mut self, name: &str, span: Span) {
        self.python_event(name, PythonEvent::CALL, span.start);
        self.python_event(name, PythonEvent::RETURN, span.end);
    }

    /// One edge of a call, for a program that records them in order of time, as the real tracer does.
    pub(crate) fn python_event(&mut self, name: &str, edge: u8, time: Time) {
        let key = self.functions.get(name).copied().unwrap_or_else(|| {
            let key = self.functions.len() as u64 + 1;
            self.functions.insert(name.into(), key);
            self.append(PythonName { key: key.into() }, &[(field::LABEL, name)]);
            key
        });
        let [process, thread] = self.ids();
        self.append(PythonEvent { time: self.ticks(time), thread, process, key: key.into(), edge }, &[]);
    }

    /// A call of the `nn.Module` of a class that lives at `address`.
    pub fn module(&mut self, class: &str, address: usize, span: Span) {
        self.function(&Self::module_name(class, address), span);
    }

    pub(crate) fn module_name(class: &str, address: usize) -> String {
        format!("{class}{}{address}", PythonName::MODULE_SEPARATOR)
    }

    /// An action of the caching allocator, such as [`MemoryUsage::ALLOCATE`], on a block of `bytes`.
    pub fn memory(&mut self, action: u8, address: i64, bytes: i64, time: Time) {
        let size = if action == MemoryUsage::ALLOCATE { bytes } else { -bytes };
        self.allocated += if action == MemoryUsage::FREE_BLOCK { 0 } else { size };
        let [process, thread] = self.ids();
        let usage = MemoryUsage {
            address: address.into(),
            time: self.ticks(time),
            size: size.into(),
            allocated: self.allocated.into(),
            reserved: (1 << 30).into(),
            active: self.allocated.into(),
            device_type: MemoryUsage::NPU,
            device: self.setup.device as i8,
            action,
            thread,
            process,
            ..FromZeros::new_zeroed()
        };
        self.append(usage, &[]);
    }

    pub fn collect_garbage(&mut self, span: Span) {
        self.append(
            Collection { process: self.ids()[0], start: self.ticks(span.start), end: self.ticks(span.end) },
            &[],
        );
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let framework = self.folder.join(torch::FOLDER);
        self.files.iter_mut().try_for_each(|(name, bytes)| {
            fs::create_dir_all(&framework)?;
            File::options().create(true).append(true).open(framework.join(name))?.write_all(bytes)?;
            bytes.clear();
            Ok(())
        })
    }

    /// Writes the rest and the metadata, and returns the profile's folder.
    pub fn finish(mut self) -> io::Result<PathBuf> {
        self.flush()?;
        let rank = self.setup.rank.map(|rank| format!("_{rank}")).unwrap_or_default();
        fs::write(self.folder.join(format!("profiler_info{rank}.json")), format!("{:#}", self.info))?;
        fs::write(self.folder.join("profiler_metadata.json"), self.metadata.to_string())?;
        Ok(self.folder)
    }
}
