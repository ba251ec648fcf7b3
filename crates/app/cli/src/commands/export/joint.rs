//! `--format perfetto` and `--format folded`: one file with every rank.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use npuprof_base::health::{Report, Status};
use npuprof_base::intervals::Interval;
use npuprof_base::{Code, Error, Health, Progress};
use npuprof_export::batch::ExportJob;
use npuprof_export::{Delivery, DeliveryPlan, Export, ExportOutcome, ForeignFiles, Parsed};
use npuprof_input::Input;
use npuprof_model::{Device, Fact, Step};
use npuprof_perfetto::TraceFile;
use npuprof_sink::{Views, Wanted};

use super::formats::vendor_views;

const RANK_LEFT_OUT: Code =
    Code::loss("rank-left-out", "the other ranks were used; `npuprof check` on this one tells more");
const PERFETTO: &str = "perfetto/timeline.pftrace";
const FOLDED: &str = "folded/stacks.folded";

/// A format, with its file once a rank has had something to show.
pub enum JointFormat {
    Perfetto(Option<TraceFile>),
    Folded(Option<File>),
}

/// A file that ranks are added to in order.
pub struct JointFile<'a> {
    format: JointFormat,
    job: &'a ExportJob,
    delivery: Delivery,
    names_ranks: bool,
    reports: Vec<(PathBuf, Report)>,
    failures: Vec<(PathBuf, Error)>,
}

impl<'a> JointFile<'a> {
    /// The input of `job` is the folder that the user gave, whatever lies under it.
    pub fn begin(
        format: JointFormat,
        job: &'a ExportJob,
        inputs: &[Input],
        progress: &Progress,
    ) -> Result<Self, Error> {
        let folder = if matches!(format, JointFormat::Perfetto(_)) { "perfetto" } else { "folded" };
        let plan = DeliveryPlan {
            health_files: &[&format!("{folder}/capture_health.json")],
            raw_data: &Vec::from_iter(inputs.iter().flat_map(Input::raw_data)),
            fingerprint: None,
            foreign_files: ForeignFiles::Unknown,
        };
        let delivery = plan.begin_in(folder, job, progress)?;
        Ok(Self { format, job, delivery, names_ranks: inputs.len() > 1, reports: Vec::new(), failures: Vec::new() })
    }

    /// `options` has the lanes and the part of the time to keep. A rank that cannot be read is left out.
    pub fn add(&mut self, input: &Input, parsed: &Parsed, options: &Export) {
        if self.failures.iter().any(|(_, error)| is_fatal(error)) {
            return;
        }
        let rank = self.names_ranks.then(|| format!("rank {}", input.rank));
        let added = self.job.attempt(&self.delivery.progress, || match &mut self.format {
            JointFormat::Perfetto(file) => add_timeline(file, rank, parsed, options, &self.delivery),
            JointFormat::Folded(file) => add_stacks(file, rank, parsed, options, &self.delivery),
        });
        let path = input.path.strip_prefix(&self.job.input).unwrap_or(&input.path).to_path_buf();
        match added {
            Ok(report) => self.reports.push((path, report)),
            Err(error) => self.failures.push((path, error)),
        }
    }

    pub fn finish(mut self) -> Result<ExportOutcome, Error> {
        if let Some(place) = self.failures.iter().position(|(_, error)| self.reports.is_empty() || is_fatal(error)) {
            return Err(self.failures.swap_remove(place).1);
        }
        let own = Health::new(&self.job.input);
        for (path, error) in &self.failures {
            let cause = if let Error::Input { cause, .. } = error { cause.clone() } else { error.to_string() };
            own.find(&RANK_LEFT_OUT, path, cause.lines().next().unwrap_or_default());
        }
        for (path, _) in self.reports.iter().filter(|(_, report)| report.status == Status::Unusable) {
            own.find(&RANK_LEFT_OUT, path, "it has no usable record");
        }
        self.reports.push((PathBuf::new(), own.report()));
        self.delivery.finish(Report::merged(self.reports.iter().map(|(path, report)| (&**path, report.clone()))))
    }
}

/// Whether it spoils the file for all ranks.
fn is_fatal(error: &Error) -> bool {
    matches!(error, Error::Write { .. } | Error::Interrupted)
}

fn add_timeline(
    file: &mut Option<TraceFile>,
    rank: Option<String>,
    parsed: &Parsed,
    options: &Export,
    delivery: &Delivery,
) -> Result<Report, Error> {
    let (window, wanted) = (parsed.window(&options.cut)?, Wanted { timeline: true, ..Wanted::default() });
    let (mut views, strings, health) = match parsed.best_raw()? {
        Some(raw) => (vendor_views(raw, wanted), &raw.profile().strings, &raw.profile().health),
        None => {
            let trace = parsed.trace()?;
            (Views { lanes: npuprof_perfetto::lanes(trace), ..Views::new(wanted) }, &trace.strings, &trace.health)
        }
    };
    if let Some(switches) = &options.lanes {
        switches.apply(&mut views);
    }
    if let Some(window) = window {
        views.cut(window);
    }
    let mut write = || {
        let file = match file {
            Some(file) => file,
            None => file.insert(TraceFile::new(delivery.staging.create(PERFETTO)?)),
        };
        let prefix = rank.as_ref().map(|rank| format!("{rank}: ")).unwrap_or_default();
        file.add(&prefix, &views.lanes, strings, &delivery.progress)
    };
    if health.has_data() {
        write().map_err(|cause| delivery.staging.error(PERFETTO, cause))?;
    }
    Ok(health.report())
}

fn add_stacks(
    file: &mut Option<File>,
    rank: Option<String>,
    parsed: &Parsed,
    options: &Export,
    delivery: &Delivery,
) -> Result<Report, Error> {
    let (trace, window) = (parsed.trace()?, parsed.window(&options.cut)?);
    let is_wanted = |device: &Device, span: Interval| {
        let step = Step::at(&device.steps, span.start);
        window.is_none_or(|window| (window.start..window.end).contains(&span.start))
            && options.cut.steps.as_ref().is_none_or(|wanted| step.is_some_and(|step| wanted.contains(step.id)))
    };
    let mut write = || -> io::Result<()> {
        let file = match file {
            Some(file) => file,
            None => file.insert(delivery.staging.create(FOLDED)?),
        };
        let mut out = BufWriter::new(file);
        npuprof_folded::write(trace, rank.as_deref(), is_wanted, &mut out)?;
        out.flush()
    };
    if trace.devices.iter().any(|device| !device.kernels.is_empty() || !device.collectives.is_empty()) {
        write().map_err(|cause| delivery.staging.error(FOLDED, cause))?;
    } else {
        let remedy = trace.has.how_to_record(Fact::Kernels);
        trace.health.absent("stacks", format!("it has no kernels; they need {remedy}"));
    }
    Ok(trace.health.report())
}
