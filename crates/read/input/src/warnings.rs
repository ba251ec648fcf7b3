//! What a user should be told about the inputs of a command, although nothing failed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use npuprof_base::health::Finding;
use npuprof_base::ranges;
use npuprof_tables::{ROUNDED_TIMES, TableKind};

use crate::Input;
use crate::discovery::Role;
use crate::exports::NO_GROUPS;
use crate::sources::REPLACED;

/// A warning names at most this many jobs.
const MAX_JOBS_NAMED: usize = 6;

impl Input {
    /// What the search left out, and which of these inputs have no kernels.
    pub fn warnings(inputs: &[Self]) -> Vec<String> {
        let mut warnings = inputs.first().map_or(Vec::new(), |input| input.contents.warnings.to_vec());
        let bare: BTreeSet<_> = inputs.iter().filter(|input| input.has_only_times()).map(|input| input.rank).collect();
        if !bare.is_empty() {
            let (noun, verb) = if bare.len() == 1 { ("rank", "has") } else { ("ranks", "have") };
            let cause = format!("{noun} {} {verb} only step times and communication", ranges(bare));
            warnings.push(
                cause + "\n  help: kernel_details.csv, trace_view.json, the database or the raw data has kernels",
            );
        }
        warnings
    }

    fn has_only_times(&self) -> bool {
        let kinds = [TableKind::StepTimes, TableKind::AnalysisDatabase, TableKind::Collectives].map(Role::Table);
        self.contents.run.as_ref().is_some_and(|run| !run.has(Role::is_main) && run.has(|role| kinds.contains(&role)))
    }

    /// The codes of the notes in a trace's health to warn of, although nothing was lost.
    pub const CAVEATS: [&str; 3] = [ROUNDED_TIMES.name, REPLACED.name, NO_GROUPS.name];

    pub fn is_caveat(finding: &Finding) -> bool {
        Self::CAVEATS.contains(&&*finding.code)
    }

    /// A warning that names the folders, if these inputs are not one job.
    pub fn mixture(inputs: &[Self]) -> Option<String> {
        let is_readable = |input: &&Self| input.contents.run.as_ref().is_none_or(|run| run.failure().is_none());
        let readable: Vec<_> = inputs.iter().filter(is_readable).collect();
        let mut jobs = BTreeMap::<u32, Vec<&Path>>::new();
        readable.iter().for_each(|input| jobs.entry(input.job).or_default().push(&input.path));
        if jobs.len() < 2 {
            return None;
        }
        let mut text = format!("these profiles are {} separate runs, not the ranks of one job:", jobs.len());
        for (&job, paths) in jobs.iter().take(MAX_JOBS_NAMED) {
            let is_its_own =
                |folder: &&Path| readable.iter().all(|input| input.path.starts_with(folder) == (input.job == job));
            text += &match paths[0].ancestors().filter(is_its_own).last() {
                Some(folder) => format!("\n  {}", folder.display()),
                None => format!("\n  {} and {} more", paths[0].display(), paths.len() - 1),
            };
        }
        text += if jobs.len() > MAX_JOBS_NAMED { "\n  ..." } else { "" };
        text += "\n  help: give one of them, or compare them with `npuprof diff A B` or `npuprof top --by capture`";
        Some(
            text + "\n    if they differ only in --aic-metrics, each kernel has the counters of all, but totals are summed",
        )
    }
}
