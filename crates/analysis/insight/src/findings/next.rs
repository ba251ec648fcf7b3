//! The command with which a finding says how to see more.

use std::path::Path;

use npuprof_base::{Ids, Moment};

use super::Finding;
use crate::{Preparation, Selection};

/// What stands for the user's paths until they are known.
const INPUT: &str = "DIR";

/// A command line for [`Finding::next`].
pub(super) fn command(name: &str, options: &[&str]) -> Option<String> {
    shlex::try_join(["npuprof", name, INPUT].into_iter().chain(options.iter().copied())).ok()
}

impl Finding {
    pub(crate) fn name_inputs(&mut self, paths: &[&Path]) {
        let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
        if let (Some(next), Ok(words)) = (&mut self.next, shlex::try_join(paths.iter().map(|path| &**path))) {
            *next = next.replacen(INPUT, &words, 1);
        }
    }

    /// Adds the user's options that the command takes and does not set itself, so that it looks at the same steps,
    /// ranks and kernels as the finding did.
    pub(super) fn repeat_options(&mut self, selection: &Selection, preparation: &Preparation) {
        let Some(next) = &mut self.next else { return };
        let words = shlex::split(next).unwrap_or_default();
        for (option, value, commands) in options(selection, preparation) {
            let accepts_option = words.get(1).is_some_and(|name| commands.contains(&name.as_str()));
            if let Some(Ok(value)) = value.as_deref().map(shlex::try_quote)
                && accepts_option
                && !words.iter().any(|word| word == option)
            {
                *next += &format!(" {option}={value}");
            }
        }
    }
}

/// Each option, its value if the user gave one, and the commands that take it.
fn options(
    selection: &Selection,
    preparation: &Preparation,
) -> Vec<(&'static str, Option<String>, &'static [&'static str])> {
    let Selection { steps, phase, ranks, devices, streams, marker, from, to, kernel, skip, last } = selection;
    let Preparation { step_at, peak_flops, peak_bandwidth } = preparation;
    let list = |ids: &Option<Ids>| ids.as_ref().map(Ids::to_string);
    let time = |moment: &Option<Moment>| moment.map(|Moment(nanos)| format!("{nanos}ns"));
    let scaled = |peak: &Option<u64>, unit: f64| peak.map(|peak| (peak as f64 / unit).to_string());
    vec![
        ("--step", list(steps), &["top", "whatif"]),
        ("--phase", phase.map(|phase| phase.name().into()), &["top", "whatif"]),
        ("--rank", list(ranks), &["top", "whatif"]),
        ("--device", list(devices), &["top", "whatif"]),
        ("--stream", list(streams), &["top"]),
        ("--marker", marker.clone(), &["top"]),
        ("--from", time(from), &["top"]),
        ("--to", time(to), &["top"]),
        ("--kernel", kernel.clone(), &["top"]),
        ("--skip", skip.map(|launches| launches.to_string()), &["top"]),
        ("--last", last.map(|launches| launches.to_string()), &["top"]),
        ("--peak-tflops", scaled(peak_flops, 1e12), &["top", "sql"]),
        ("--peak-bandwidth", scaled(peak_bandwidth, 1e9), &["top", "sql"]),
        ("--step-at", step_at.clone(), &["top", "whatif", "sql"]),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_keeps_the_options_that_it_takes_and_does_not_set() {
        let (steps, from, marker) = ("2-".parse().ok(), "1.5ms".parse().ok(), Some("de code*".into()));
        let selection = Selection { steps, from, marker, ..Selection::default() };
        let preparation = Preparation { peak_flops: Some(294_900_000_000_000), ..Preparation::default() };
        let next = |name, options: &[&str]| {
            let mut finding = Finding { next: command(name, options), ..Finding::default() };
            finding.repeat_options(&selection, &preparation);
            finding.next.unwrap()
        };
        assert_eq!(next("whatif", &[]), "npuprof whatif DIR --step=2-");
        assert_eq!(next("sql", &["SELECT 1"]), "npuprof sql DIR 'SELECT 1' --peak-tflops=294.9");
        assert_eq!(
            next("top", &["--step", "3"]),
            "npuprof top DIR --step 3 --marker='de code*' --from=1500000ns --peak-tflops=294.9"
        );
    }
}
