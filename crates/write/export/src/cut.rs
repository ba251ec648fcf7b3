//! `--steps`, `--from` and `--to`.

use npuprof_base::intervals::Interval;
use npuprof_base::{Error, Ids, LATEST, Moment, Nanos, ranges};
use npuprof_model::Trace;

/// The part of a timeline to keep. By default, all of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cut {
    pub steps: Option<Ids>,
    pub from: Option<Moment>,
    pub to: Option<Moment>,
}

impl Cut {
    pub fn keeps_all(&self) -> bool {
        *self == Self::default()
    }

    /// From the host's start of the first step to the device's end of the last, within the two moments.
    pub fn window(&self, trace: &Trace) -> Result<Interval, Error> {
        let (path, start) = (&trace.id.path, trace.start);
        let mut steps = trace.host_steps();
        steps.extend(trace.devices.iter().flat_map(|device| &device.steps));
        let last_event = trace.extent().map_or(0, |extent| extent.end);
        let last = steps.iter().map(|step| step.window.end).fold(last_event, Nanos::max);
        let mut window = Interval { start: 0, end: LATEST };
        if let Some(wanted) = &self.steps {
            let chosen = steps.iter().filter(|step| wanted.contains(step.id)).map(|step| step.window);
            window = chosen.reduce(Interval::hull).ok_or_else(|| {
                let all = ranges(steps.iter().flat_map(|step| u32::try_from(step.id)));
                let remedy = if steps.is_empty() {
                    "it has no steps; use --from and --to".into()
                } else {
                    format!("it has these steps: {all}")
                };
                Error::input(path, "it has none of the selected steps", remedy)
            })?;
        }
        window.start = self.from.map_or(0, |from| from.time(start)).max(window.start);
        window.end = self.to.map_or(LATEST, |to| to.time(start)).min(window.end);
        if window.start >= window.end || window.end <= start || last > start && window.start > last {
            let remedy = format!("it runs from 0s to {:.6}s; --from must be before --to", (last - start) as f64 / 1e9);
            return Err(Error::input(path, "nothing lies between --from and --to", remedy));
        }
        Ok(window)
    }
}
