//! The capture that the launcher writes beside an application: host samples, and markers that no collector took.

use std::io;

use npuprof_collect::capture::{Capture, Directory, Identity};
use npuprof_collect::config::Config;
use npuprof_collect::host::Sampler;
use npuprof_collect::markers::MarkerSession;

use crate::error::warn;
use crate::outcome::CollectionOutcome;
use crate::plan::Plan;
use crate::system::samples_the_host;

pub struct OwnCapture {
    capture: Capture,
    host: Directory,
    config: Config,
    pid: u32,
    markers: Option<MarkerSession>,
    times_markers: bool,
    /// Present while recording.
    sampler: Option<Sampler>,
    /// `start_info` is from before a wait, and is written again when recording begins.
    begins_late: bool,
    notes: Vec<String>,
}

impl OwnCapture {
    /// `None` if the plan leaves the launcher nothing to record.
    pub fn create(plan: &Plan, pid: u32, mut markers: Option<MarkerSession>) -> io::Result<Option<Self>> {
        let mut config = plan.own.clone();
        if markers.is_none() && !samples_the_host(&config) {
            return Ok(None);
        }
        config.set("host_sys_pid", pid);
        let capture = Capture::create(plan.output.path(), 1)?;
        let identity = Identity { pid: Some(pid), driver: plan.driver, ..Identity::default() };
        let host = capture.host(&config, &identity).and_then(|host| {
            markers.as_mut().map_or(Ok(()), |markers| markers.record_into(host.clone()))?;
            Ok(host)
        });
        let host = match host {
            Ok(host) => host,
            Err(error) => {
                capture.discard_if_empty();
                return Err(error);
            }
        };
        let begins_late = plan.window.begins_late();
        let times_markers = plan.times_markers();
        Ok(Some(Self { capture, host, config, pid, markers, times_markers, sampler: None, begins_late, notes: vec![] }))
    }

    pub fn is_recording(&self) -> bool {
        self.sampler.is_some()
    }

    pub fn start(&mut self) {
        if std::mem::take(&mut self.begins_late) {
            self.host.end_warm_up();
        }
        self.markers.iter().for_each(|markers| markers.set_paused(!self.times_markers));
        let sampler = Sampler::start_with_descendants(&self.host, &self.config, self.pid);
        self.sampler =
            Some(sampler.inspect_err(|error| warn(format!("cannot sample the host: {error}"))).unwrap_or_default());
    }

    /// Leaves word in the capture if a process that makes markers is still running, and returns whether one is.
    pub fn report_unfinished_markers(&self) -> bool {
        let running = self.markers.as_ref().map_or(0, MarkerSession::running_producers);
        if running > 0 {
            self.host.record_loss(&format!(
                "processes that make markers and outlived the application, whose later markers are lost: {running}"
            ));
        }
        running > 0
    }

    /// The capture is complete from here on, unless it is started again.
    pub fn stop(&mut self) {
        if let Some(sampler) = self.sampler.take() {
            self.markers.iter().for_each(|markers| markers.set_paused(true));
            self.notes = sampler.stop();
            self.host.finish();
        }
    }

    pub fn finish(mut self, outcome: &mut CollectionOutcome) {
        self.stop();
        if let Some(report) = self.markers.map(MarkerSession::finish) {
            report.record_loss(&self.host);
            outcome.report(report.notes(), report.lost_data());
        }
        outcome.report(self.notes, false);
        let losses = self.host.losses();
        outcome.report(losses.notes(), losses.lost_data());
        outcome.captures.extend(self.capture.discard_if_empty());
    }
}
