//! The thread that empties this process's own pool into `host/data/`.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Acquire, Ordering::Release};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use npuprof_collect::capture::{Directory, Stream};
use npuprof_collect::device::Problems;
use npuprof_collect::markers::{Assembler, MarkerReport, Sink};
use npuprof_collect::pool::{Consumer, Pool, State};
use npuprof_collect::threads::{self, lock};

use crate::collector::reports::ReportFiles;
use crate::guest::Leaked;
use crate::markers::domains;
use crate::rings::{LOCAL, MARKERS, REPORTS};

/// The pool's one consumer, between writers: it knows which thread owns each ring.
static IDLE_CONSUMER: Leaked<Mutex<Option<Consumer>>> = Leaked::new();

pub struct WriterSetup {
    pub host: Directory,
    /// Whether the capture's host times are CPU ticks rather than nanoseconds.
    pub counts_ticks: bool,
    /// The file for markers, if they are wanted.
    pub markers: Option<&'static str>,
    /// Puts a domain's name into the capture's dictionary.
    pub name_domain: fn(&[u8]),
    pub takes_reports: bool,
}

struct MarkerFile(Option<Stream>);

impl Sink for MarkerFile {
    fn records(&mut self, records: &[u8]) -> bool {
        self.0.as_mut().is_some_and(|stream| stream.write(records))
    }

    fn domain(&mut self, _: u64, _: &[u8]) {}
}

pub struct Writer {
    pool: Pool,
    rounds: Arc<AtomicU64>,
    thread: JoinHandle<MarkerReport>,
}

impl Writer {
    /// Marker ids start at `first_id` or above.
    pub fn start(job: WriterSetup, first_id: u64) -> io::Result<Self> {
        let idle = IDLE_CONSUMER.get_or_init(Mutex::default);
        let pool = match LOCAL.get() {
            Some(pool) if pool.is(State::Closed) => pool,
            Some(_) => return Err(io::Error::other("another collection is running in this process")),
            None => Pool::private()?,
        };
        LOCAL.set(Some(pool));
        let mut consumer = lock(idle).take().unwrap_or_else(|| Consumer::new(pool));
        // Entries that arrived while the last collection was closing belong to no capture.
        consumer.begin_round();
        consumer.read(|_| {});
        pool.clear_counts();
        pool.set_counts_ticks(job.counts_ticks);
        pool.skip_ids_below(first_id);
        pool.set_state(State::Recording);

        let (takes_markers, takes_reports) = (job.markers.is_some(), job.takes_reports);
        let rounds = Arc::new(AtomicU64::new(0));
        let counter = Arc::clone(&rounds);
        let work = move || {
            let report = write(pool, &mut consumer, &job, &counter);
            *lock(idle) = Some(consumer);
            report
        };
        let thread = threads::spawn("npuprof-host", work).inspect_err(|_| pool.set_state(State::Closed))?;
        MARKERS.set(takes_markers.then_some(pool));
        REPORTS.set(takes_reports.then_some(pool));
        Ok(Self { pool, rounds, thread })
    }

    /// Returns once everything recorded so far has been written.
    pub fn catch_up(&self) {
        let target = self.rounds.load(Acquire) + 2;
        while self.rounds.load(Acquire) < target && !self.thread.is_finished() {
            self.pool.wake_consumer();
            thread::sleep(Duration::from_micros(200));
        }
    }

    pub fn finish(self) -> Problems {
        MARKERS.set(None);
        REPORTS.set(None);
        self.pool.set_state(State::Closed);
        self.pool.wake_consumer();
        match self.thread.join() {
            Ok(report) => Problems { notes: report.notes(), lost_data: report.lost_data() },
            Err(_) => Problems { notes: vec!["the writer of host records failed".into()], lost_data: true },
        }
    }
}

fn write(pool: Pool, consumer: &mut Consumer, job: &WriterSetup, rounds: &AtomicU64) -> MarkerReport {
    let mut reports = job.takes_reports.then(|| ReportFiles::new(&job.host));
    let mut markers = MarkerFile(job.markers.map(|name| job.host.stream(name)));
    let (mut assembler, mut domains_named) = (Assembler::default(), 0);
    loop {
        let is_last = pool.is(State::Closed);
        consumer.begin_round();
        // Names go first, so that a capture that is cut off explains every record in it.
        if job.markers.is_some() && domains::count_created() != domains_named {
            domains_named = domains::count_created();
            domains::names().for_each(job.name_domain);
        }
        reports.iter_mut().for_each(ReportFiles::write_names);
        consumer.read(|entry| {
            if !reports.as_mut().is_some_and(|reports| reports.accept(&entry)) {
                assembler.accept(&entry, |time| time, &mut markers);
            }
        });
        reports.iter_mut().for_each(ReportFiles::end_round);
        assembler.end_round(&mut markers);
        rounds.fetch_add(1, Release);
        if is_last {
            assembler.save_categories(&job.host);
            let report = assembler.finish(pool);
            report.record_loss(&job.host);
            return report;
        }
        consumer.wait();
    }
}

pub fn forget_parent() {
    IDLE_CONSUMER.forget();
}
