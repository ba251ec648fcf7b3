//! `--steps`, `--from` and `--to`.

use npuprof_base::Error;
use npuprof_base::Ids;
use npuprof_base::intervals::Interval;
use npuprof_base::ranges;
use npuprof_base::{LATEST, Moment, Nanos, Progress};
use npuprof_export::ExportOutcome;
use npuprof_export::batch::{ExportJob, Work};
use npuprof_input::Input;
use npuprof_model::{Needs, Trace};
use npuprof_torch::is_profile;

/// The part of a timeline to keep. By default, all of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cut {
    pub steps: Option<Ids>,
    pub from: Option<Moment>,
    pub to: Option<Moment>,
}

impl Cut {
    /// From the host's start of the first step to the device's end of the last, within the two moments.
    pub(crate) fn window(&self, trace: &Trace) -> Result<Option<Interval>, Error> {
        if *self == Self::default() {
            return Ok(None);
        }
        let path = &trace.id.path;
        let mut steps = trace.host_steps();
        steps.extend(trace.devices.iter().flat_map(|device| &device.steps));
        let last = steps
            .iter()
            .map(|step| step.window.end)
            .fold(trace.extent().map_or(trace.start, |extent| extent.end), Nanos::max);
        let mut window = Interval { start: 0, end: LATEST };
        if let Some(wanted) = &self.steps {
            let chosen = steps.iter().filter(|step| wanted.contains(step.id)).map(|step| step.window);
            let hull = chosen.reduce(Interval::hull);
            window = hull.ok_or_else(|| {
                let all = ranges(steps.iter().flat_map(|step| u32::try_from(step.id)));
                let remedy = if steps.is_empty() {
                    "it has no steps; use --from and --to".into()
                } else {
                    format!("it has these steps: {all}")
                };
                Error::input(path, "it has none of the selected steps", remedy)
            })?;
        }
        let start =
            Some(trace.start).filter(|&start| start > 0).or(steps.first().map(|step| step.window.start)).unwrap_or(0);
        window.start = self.from.map_or(0, |from| from.time(start)).max(window.start);
        window.end = self.to.map_or(LATEST, |to| to.time(start)).min(window.end);
        if window.start >= window.end || window.end <= start || last > start && window.start > last {
            let remedy = format!("it runs from 0s to {:.6}s; --from must be before --to", (last - start) as f64 / 1e9);
            return Err(Error::input(path, "nothing lies between --from and --to", remedy));
        }
        Ok(Some(window))
    }
}

/// An export whose timelines are cut.
pub struct Cutting<'a, W>(pub &'a W, pub &'a Cut);

impl<W: Work> Work for Cutting<'_, W> {
    type Input = W::Input;

    fn run(&self, job: &ExportJob, progress: &Progress) -> Result<ExportOutcome, Error> {
        if *self.1 == Cut::default() {
            return self.0.run(job, progress);
        }
        // A capture inside a PyTorch profile has that profile's steps.
        let around = job.input.canonicalize().ok().and_then(|path| Some(path.parent()?.to_path_buf()));
        let path =
            around.filter(|path| !is_profile(&job.input) && is_profile(path)).unwrap_or_else(|| job.input.clone());
        let window = self.1.window(&crate::load(&Input { path, ..Input::default() }, Needs::default(), progress)?.1)?;
        self.0.run(&ExportJob { window, ..job.clone() }, progress)
    }
}
