//! `--steps`, `--from` and `--to`.

use std::str::FromStr;

use npuprof_base::Error;
use npuprof_base::Ids;
use npuprof_base::intervals::Interval;
use npuprof_base::ranges;
use npuprof_base::{LATEST, Nanos, Progress};
use npuprof_export::Outcome;
use npuprof_export::batch::{Job, Work};
use npuprof_insight::{Input, Rank};
use npuprof_torch::{Detail, is_profile};

/// No collection lasts three years, and none is older than 1973.
const LEAST_EPOCH_TIME: Nanos = 100_000_000_000_000_000;

/// A time since the collection began, or since the epoch if it is that large. Without a unit it is in microseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment(Nanos);

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (number, unit) =
            text.trim().split_at(text.trim().find(|c: char| c.is_alphabetic()).unwrap_or(text.trim().len()));
        let decimals = [("ns", 0), ("us", 3), ("", 3), ("ms", 6), ("s", 9)]
            .iter()
            .find(|known| known.0 == unit)
            .map(|known| known.1);
        let (whole, part) = number.trim().split_once('.').unwrap_or((number.trim(), ""));
        let is_number = !number.is_empty() && whole.bytes().chain(part.bytes()).all(|byte| byte.is_ascii_digit());
        // Moving the point in the text keeps every digit of an epoch time, which a float would not.
        let nanos = decimals
            .filter(|_| is_number)
            .and_then(|decimals: usize| format!("{whole}{part:0<decimals$.decimals$}").parse().ok());
        nanos
            .filter(|&nanos| nanos <= LATEST)
            .map(Self)
            .ok_or("give a time such as 1.5s, 200ms or 30us, or a start time from a table")
    }
}

impl Moment {
    fn time(self, start: Nanos) -> Nanos {
        if self.0 < LEAST_EPOCH_TIME { start + self.0 } else { self.0 }
    }
}

/// The part of a timeline to keep. By default, all of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cut {
    pub steps: Option<Ids>,
    pub from: Option<Moment>,
    pub to: Option<Moment>,
}

impl Cut {
    /// From the host's start of the first step to the device's end of the last, within the two moments.
    pub(crate) fn window(&self, rank: &Rank) -> Result<Option<Interval>, Error> {
        if *self == Self::default() {
            return Ok(None);
        }
        let (profile, path) = (rank.profile(), &rank.input.path);
        let mut steps = rank.host_steps();
        steps.extend(rank.devices().flat_map(|(_, steps)| steps));
        let last = steps.iter().map(|step| step.window.end).fold(profile.last_event(), Nanos::max);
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
        let start = Some(profile.session.start)
            .filter(|&start| start > 0)
            .or(steps.first().map(|step| step.window.start))
            .unwrap_or(0);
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

    fn run(&self, job: &Job, progress: &Progress) -> Result<Outcome, Error> {
        if *self.1 == Cut::default() {
            return self.0.run(job, progress);
        }
        // A capture inside a PyTorch profile has that profile's steps.
        let around = job.input.canonicalize().ok().and_then(|path| Some(path.parent()?.to_path_buf()));
        let path =
            around.filter(|path| !is_profile(&job.input) && is_profile(path)).unwrap_or_else(|| job.input.clone());
        let window = self.1.window(&Rank::load(&Input { rank: 0, repeat: 0, path }, Detail::Steps, progress)?)?;
        self.0.run(&Job { window, ..job.clone() }, progress)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moments_keep_every_digit() {
        let time = |text: &str| text.parse::<Moment>().map(|moment| moment.time(7)).ok();
        assert_eq!(["1.5s", "200 ms", "30", "9ns"].map(time), [1_500_000_007, 200_000_007, 30_007, 16].map(Some));
        assert_eq!(time("1743510231043199.334\t"), Some(1_743_510_231_043_199_334));
        assert_eq!(["", "s", "-1s", "1h", "1e3", "99999999999s"].map(time), [None; 6]);
    }
}
