//! One collection, into one capture.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use npuprof_collect::capture::{Capture, Directory, Identity};
use npuprof_collect::device::{Devices, Problems};
use npuprof_collect::host::Sampler;
use npuprof_collect::markers::{DomainFilter, RECORDS_FILE};

use super::command::{Command, LONGEST_JSON, Step};
use super::refusal::{OrRefused, Reason};
use super::registry::{self, CURRENT, Current};
use super::{Ending, Plan, switches};
use crate::guest::log;
use crate::markers::domains;
use crate::writer::{Writer, WriterSetup};

/// Keys that are left out of the configuration sent to modules: the first four always, the rest until it fits.
const UNSENT_KEYS: [&str; 8] =
    ["opType", "memServiceflow", "ubProfiling", "ubInterval", "app_env", "app_parameters", "app_dir", "result_dir"];

pub struct Run {
    pub plan: Plan,
    capture: Capture,
    identity: Identity,
    host: Directory,
    writer: Writer,
    sampler: Sampler,
    devices: Devices,
    /// The devices that failed to start once, and are not tried again.
    failed: BTreeSet<u32>,
    warming_up: bool,
    /// The stop that undoes the start commands sent so far.
    pending_stop: Option<Command>,
}

impl Run {
    /// Starts collecting on the host. Devices are started apart, as the program sets them.
    pub fn start(plan: Plan, index: u32, warming_up: bool) -> OrRefused<Self> {
        let refuse = |error: io::Error| Reason::BadPath.because(format!("{error}; choose another output folder"));
        let capture = Capture::create(&plan.output, index).map_err(refuse)?;
        let pid = std::process::id();
        let identity = Identity { pid: Some(pid), driver: Some(plan.driver), clock: plan.driver.host_clock() };
        let (host, sampler, writer) = match start_host(&capture, &plan, &identity, warming_up) {
            Ok(parts) => parts,
            Err(error) => {
                capture.discard_if_empty();
                return Err(refuse(error));
            }
        };
        tell_launcher(&plan, &capture);
        let folder = CString::new(capture.path().as_os_str().as_bytes()).unwrap_or_default();
        CURRENT.replace(Current { folder, op_types: plan.config.text("opType").into() });
        let (devices, failed) = (Devices::new(plan.driver, plan.windowed), BTreeSet::new());
        let mut run =
            Self { plan, capture, identity, host, writer, sampler, devices, failed, warming_up, pending_stop: None };
        if run.plan.switch & switches::CPU_ONLY != 0 {
            run.announce(None);
        }
        Ok(run)
    }

    /// Starts those of the `set` devices that the plan wants and that are not running yet.
    pub fn start_devices(&mut self, set: &BTreeSet<u32>) -> OrRefused {
        for &device in set {
            let is_wanted = self.plan.devices.as_ref().is_none_or(|wanted| wanted.contains(&device));
            if !is_wanted || self.devices.is_running(device) || !self.failed.insert(device) {
                continue;
            }
            super::api::check_online(self.plan.driver, device)?;
            self.devices.start(&self.capture, device, &self.plan.config, &self.identity, self.warming_up)?;
            self.failed.remove(&device);
            self.announce(Some(device));
        }
        Ok(())
    }

    fn announce(&mut self, device: Option<u32>) {
        let directory = device.and_then(|device| self.devices.directories().get(&device)).unwrap_or(&self.host);
        let config = directory.describe(&self.plan.config);
        let mut texts = (4..=UNSENT_KEYS.len()).map(|count| config.to_json_without(&UNSENT_KEYS[..count]));
        let start = Command {
            step: Step::Start,
            switch: switches::for_modules(self.plan.switch),
            switch_high: self.plan.switch_high(),
            devices: Vec::from_iter(device),
            json: texts.find(|json| json.len() <= LONGEST_JSON).unwrap_or("{}".into()),
        };
        let devices = self.devices.directories().keys().copied().collect();
        self.pending_stop = Some(Command { step: Step::Stop, devices, ..start.clone() });
        registry::send_start(start);
    }

    /// The configuration that the modules got, if they have been started.
    pub fn announced_config(&self) -> Option<&str> {
        self.pending_stop.as_ref().map(|stop| stop.json.as_str())
    }

    pub fn is_warming_up(&self) -> bool {
        self.warming_up
    }

    pub fn end_warm_up(&mut self) {
        self.writer.catch_up();
        self.devices.directories().values().chain([&self.host]).for_each(Directory::end_warm_up);
        self.warming_up = false;
    }

    pub fn stop_device(&mut self, device: u32) -> Problems {
        self.failed.remove(&device);
        self.devices.stop(device)
    }

    /// The modules stop first, and the host's files close last, so that whatever they still report is kept.
    pub fn stop(mut self, ending: Ending) -> Problems {
        if let Some(mut stop) = self.pending_stop.take() {
            stop.switch &= if ending == Ending::Stop { !0 } else { !switches::OP_DETAIL };
            registry::send(&stop, ending == Ending::Exit);
        }
        let mut problems = self.devices.stop_all();
        problems.notes.extend(self.sampler.stop());
        problems.extend(self.writer.finish());
        CURRENT.forget();
        let losses = self.host.finish();
        problems.extend(Problems { notes: losses.notes(), lost_data: losses.lost_data() });
        problems
    }

    /// Undoes a start that failed. The capture goes too, unless some device had begun to record.
    pub fn abandon(self) {
        let unused = self.pending_stop.is_none().then(|| self.capture.path().to_owned());
        self.stop(Ending::Stop);
        let _ = unused.map(fs::remove_dir_all);
    }
}

fn start_host(
    capture: &Capture,
    plan: &Plan,
    identity: &Identity,
    warming_up: bool,
) -> io::Result<(Directory, Sampler, Writer)> {
    let host = capture.host(&plan.config, identity)?;
    if warming_up {
        host.begin_warm_up();
    }
    let sampler = Sampler::start(&host, &plan.config, identity.pid)?;
    let markers = plan.config.is_on("msproftx").then_some(RECORDS_FILE);
    if markers.is_some() {
        domains::set_filter(DomainFilter::new(&plan.config));
    }
    let name_domain = |name: &[u8]| _ = registry::intern(name);
    let counts_ticks = identity.clock.counts_ticks();
    let writer =
        Writer::start(WriterSetup { host: host.clone(), counts_ticks, markers, name_domain, takes_reports: true }, 1)?;
    Ok((host, sampler, writer))
}

/// A launcher exports the captures that are named in its record.
fn tell_launcher(plan: &Plan, capture: &Capture) {
    let (launcher @ 1.., Some(name)) = (plan.config.number("msprofBinPid"), capture.path().file_name()) else { return };
    let record = plan.output.join(format!("{launcher}_profiling_output_record"));
    let file = fs::OpenOptions::new().create(true).append(true).open(&record);
    if let Err(error) = file.and_then(|mut file| file.write_all(&[name.as_bytes(), b"\n"].concat())) {
        log(format_args!("cannot write {}: {error}; export {} yourself", record.display(), capture.path().display()));
    }
}
