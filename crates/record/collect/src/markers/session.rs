//! The launcher's end of the markers.
//!
//! The application and its descendants only copy markers into shared memory, and the launcher writes them. So they
//! need no thread or file of ours, and what they recorded survives `_exit`, `exec`, a crash and `kill -9`.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::thread::JoinHandle;

use super::{
    Assembler, DEFAULT_DOMAIN, DICTIONARY_FILE, DomainFilter, MarkerReport, RECORDS_FILE, Sink, dictionary_line,
    filter, hash,
};
use crate::capture::{self, Directory, Stream};
use crate::clock::{self, Instant, TickConverter};
use crate::config::Config;
use crate::pool::{Consumer, Pool, State};
use crate::threads;

/// Holds a JSON object: `pool`, the shared pool's address, and the configuration's domain filter keys.
pub const SESSION_VARIABLE: &str = "NPUPROF_MARKERS";

struct Files {
    records: Stream,
    dictionary: Stream,
    filter: DomainFilter,
    domains: HashSet<u64>,
    /// Held back until there is a record, so that a capture without markers stays empty.
    new_names: String,
}

impl Sink for Files {
    fn records(&mut self, records: &[u8]) -> bool {
        self.write_names();
        self.records.write(records)
    }

    fn domain(&mut self, hash: u64, name: &[u8]) {
        if self.domains.insert(hash) && self.filter.keeps(name) && name != DEFAULT_DOMAIN.as_bytes() {
            self.new_names.push_str(&dictionary_line(hash, name));
        }
    }
}

impl Files {
    fn write_names(&mut self) {
        if self.dictionary.write(self.new_names.as_bytes()) {
            self.new_names.clear();
        }
    }
}

/// Records the markers of a process tree. Timestamps are written in nanoseconds.
pub struct MarkerSession {
    pool: Pool,
    address: String,
    variable: String,
    config: Config,
    began: Option<Instant>,
    start_info: String,
    writer: Option<JoinHandle<MarkerReport>>,
}

impl MarkerSession {
    /// Call it before starting the application. Recording is on until [`Self::set_paused`] says otherwise.
    pub fn new(config: &Config) -> io::Result<Self> {
        let (pool, address) = Pool::shared().map_err(|error| {
            io::Error::new(error.kind(), format!("cannot create shared memory for markers: {error}; see `ipcs -l`"))
        })?;
        let began = clock::cpu_ticks_are_reliable().then(|| Instant::of(clock::cpu_ticks));
        pool.set_counts_ticks(began.is_some());
        pool.set_state(State::Recording);
        let keys = filter::KEYS.map(|key| (key, config.text(key)));
        let variable = serde_json::Value::from_iter(keys.into_iter().chain([("pool", address.as_str())])).to_string();
        Ok(Self {
            pool,
            address,
            variable,
            config: config.clone(),
            began,
            start_info: capture::start_info(),
            writer: None,
        })
    }

    /// The variables to give the application. `library` is the path of `libnpuprof.so`.
    pub fn environment(&self, library: &Path) -> [(&'static str, OsString); 2] {
        [("MSTX_INJECTION_PATH", library.into()), (SESSION_VARIABLE, self.variable.clone().into())]
    }

    /// Starts writing. Call it once, within seconds of starting the application: markers wait in memory until then.
    pub fn record_into(&mut self, host: Directory) -> io::Result<()> {
        if self.writer.is_some() {
            return Err(io::Error::other("the markers are already being written"));
        }
        // The capture is younger than the application's first markers, and readers drop what precedes its start.
        host.add_metadata("start_info", &self.start_info);
        let (pool, converter, filter) =
            (self.pool, self.began.map(TickConverter::new), DomainFilter::new(&self.config));
        self.writer = Some(threads::spawn("npuprof-markers", move || write(pool, converter, filter, &host))?);
        Ok(())
    }

    /// While paused, new marks and ranges are ignored. A range that is already open still gets its end.
    pub fn set_paused(&self, paused: bool) {
        self.pool.set_state(if paused { State::Paused } else { State::Recording });
    }

    /// How many other processes have begun to use the session, and have not ended.
    pub fn running_producers(&self) -> u64 {
        Pool::attachments(&self.address).saturating_sub(1)
    }

    /// Writes what is left. Descendants that are still running record nothing more.
    pub fn finish(mut self) -> MarkerReport {
        self.close()
    }

    fn close(&mut self) -> MarkerReport {
        self.pool.set_state(State::Closed);
        self.pool.wake_consumer();
        self.writer.take().and_then(|writer| writer.join().ok()).unwrap_or_default()
    }
}

impl Drop for MarkerSession {
    fn drop(&mut self) {
        self.close();
    }
}

fn write(pool: Pool, mut converter: Option<TickConverter>, filter: DomainFilter, host: &Directory) -> MarkerReport {
    let (records, dictionary) = (host.stream(RECORDS_FILE), host.stream(DICTIONARY_FILE));
    // `aclprofMarkEx` uses the default domain whatever the filter says.
    let new_names = dictionary_line(hash(DEFAULT_DOMAIN.as_bytes()), DEFAULT_DOMAIN.as_bytes());
    let mut files = Files { records, dictionary, filter, domains: HashSet::new(), new_names };
    let (mut consumer, mut assembler) = (Consumer::new(pool), Assembler::default());
    loop {
        let is_last = pool.is(State::Closed);
        consumer.begin_round();
        converter.iter_mut().for_each(|converter| converter.observe(Instant::of(clock::cpu_ticks)));
        let nanoseconds = |time| converter.as_ref().map_or(time, |converter| converter.nanoseconds(time));
        consumer.read(|entry| assembler.accept(&entry, nanoseconds, &mut files));
        assembler.end_round(&mut files);
        if is_last {
            break;
        }
        consumer.wait();
    }
    assembler.save_categories(host);
    let mut report = assembler.finish(pool);
    if report.recorded > 0 {
        files.write_names();
    }
    let is_unused = |name: &&String| !files.domains.contains(&hash(name.as_bytes()));
    report.unused_domains = files.filter.names().iter().filter(is_unused).cloned().collect();
    report
}
