//! `--format perfetto`: one trace with every rank.

use std::path::Path;

use npuprof_base::Error;
use npuprof_base::Progress;
use npuprof_base::health::{Report, Status};
use npuprof_capture::{Code, Health};
use npuprof_export::batch::{ExportJob, Work};
use npuprof_export::{Delivery, ExportOutcome, LaneSwitches};
use npuprof_input::Input;
use npuprof_input::ProfilesOrCaptures;
use npuprof_model::Needs;
use npuprof_perfetto::Trace;
use npuprof_sink::Wanted;

use crate::Cut;

const TRACE: &str = "perfetto/timeline.pftrace";
const HEALTH: &str = "perfetto/capture_health.json";

const RANK_LEFT_OUT: Code =
    Code::loss("rank-left-out", "the other ranks were used; `npuprof check` on this one tells more");

/// Its one job is the folder that the user gave, whatever lies under it.
pub struct Perfetto {
    pub cut: Cut,
    pub lanes: Option<LaneSwitches>,
}

impl Work for Perfetto {
    type Input = ProfilesOrCaptures;

    /// Ranks are loaded one after another. Laying out a trace takes about as much memory again.
    fn bytes(job: &ExportJob) -> u64 {
        2 * Input::find(&job.input).unwrap_or_default().iter().map(Input::bytes).max().unwrap_or(0)
    }

    fn run(&self, job: &ExportJob, progress: &Progress) -> Result<ExportOutcome, Error> {
        let inputs = Input::find(&job.input)?;
        let plan = npuprof_export::DeliveryPlan {
            health_files: &[HEALTH],
            raw_data: &Vec::from_iter(npuprof_input::Input::find(&job.input)?.iter().flat_map(|one| one.raw_data())),
            fingerprint: None,
            foreign_files: npuprof_export::ForeignFiles::Unknown,
        };
        plan.deliver(job, progress, |delivery| self.write(&job.input, &inputs, delivery))
    }
}

impl Perfetto {
    fn write(&self, root: &Path, inputs: &[Input], delivery: &Delivery) -> Result<Report, Error> {
        let (mut trace, mut reports, mut failures) = (None, Vec::new(), Vec::new());
        for input in inputs {
            let prefix = if inputs.len() > 1 { format!("rank {}: ", input.rank) } else { String::new() };
            match self.add(input, &prefix, &mut trace, delivery) {
                Ok(report) => reports.push((input.path.strip_prefix(root).unwrap_or(&input.path), report)),
                Err(error) if matches!(error, Error::Write { .. }) || delivery.progress.is_cancelled() => {
                    return Err(error);
                }
                Err(error) => failures.push((input, error)),
            }
        }
        if reports.is_empty() {
            return Err(failures.remove(0).1);
        }
        let own = Health::new(root);
        for (input, error) in failures {
            own.find(&RANK_LEFT_OUT, &input.path, error.to_string().lines().next().unwrap_or_default());
        }
        for (path, _) in reports.iter().filter(|(_, report)| report.status == Status::Unusable) {
            own.find(&RANK_LEFT_OUT, path, "it has no usable record");
        }
        reports.push((Path::new(""), own.report()));
        Ok(Report::merged(reports))
    }

    /// The file is created by the first rank that has something to show.
    fn add(
        &self,
        input: &Input,
        prefix: &str,
        trace: &mut Option<Trace>,
        delivery: &Delivery,
    ) -> Result<Report, Error> {
        let (rank, model) = crate::load(input, Needs::default(), &delivery.progress)?;
        let (profile, window) = (rank.profile(), self.cut.window(&model)?);
        let mut views = crate::views(&rank, Wanted { timeline: true, ..Wanted::default() });
        self.lanes.as_ref().inspect(|switches| switches.apply(&mut views));
        window.inspect(|&window| views.cut(window));
        if profile.health.has_data() {
            let failed = |cause| delivery.staging.error(TRACE, cause);
            let trace = match trace {
                Some(trace) => trace,
                None => trace.insert(Trace::new(delivery.staging.create(TRACE).map_err(failed)?)),
            };
            trace.add(prefix, &views.lanes, &profile.strings, &delivery.progress).map_err(failed)?;
        }
        Ok(profile.health.report())
    }
}
