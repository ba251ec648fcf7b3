//! The loading of a job's ranks, for the commands that answer questions.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::ensure;
use npuprof_base::health::Status;
use npuprof_base::{Ids, Progress};
use npuprof_input::Input;
use npuprof_insight::{By, Preparation, Question, Summary};
use npuprof_model::{Needs, Trace};

use crate::args::LoadArgs;
use crate::outcomes::{warn_of, warn_of_losses_below};
use crate::session::Session;
use crate::{exit, terminal};

/// Finds the selected ranks, and warns of what the search noticed. `is_one_job` says whether the command pools them.
pub fn find(paths: &[PathBuf], ranks: Option<&Ids>, is_one_job: bool) -> anyhow::Result<Vec<Input>> {
    if let Some(open) = Session::entered().and_then(|session| session.inputs(paths)) {
        return Ok(Input::of_ranks(open, paths, ranks)?);
    }
    let inputs = Input::find_ranks(paths, ranks)?;
    for warning in Input::warnings(&inputs).into_iter().chain(Input::mixture(&inputs).filter(|_| is_one_job)) {
        terminal::warn(format_args!("warning: {warning}"));
    }
    Ok(inputs)
}

impl LoadArgs {
    /// Loads each rank, prepares it, hands it to `work`, and drops it. Warns of losses, and returns the exit code.
    ///
    /// A rank that cannot be read does not stop the others. It is an error if none has anything usable.
    pub fn each(
        &self,
        inputs: &[Input],
        needs: Needs,
        preparation: &Preparation,
        work: impl Fn(&Trace) -> anyhow::Result<()> + Sync,
    ) -> anyhow::Result<u8> {
        let (progress, session) = (Progress::default(), Session::entered());
        let statuses = terminal::with_bar(inputs.len(), &progress, |bar| {
            let one = |input: &Input| {
                let loaded = match session.as_ref().and_then(|session| session.trace(input)) {
                    Some(kept) => kept.map(Ok),
                    None => input
                        .load(needs, &progress)
                        .map(|mut trace| preparation.apply(&mut trace).map(|()| Arc::new(trace))),
                };
                bar.inc(1);
                let warn = |error: &_| bar.suspend(|| terminal::warn(format_args!("error: {error}")));
                let Ok(prepared) = loaded.inspect_err(warn) else { return Ok(Status::Unusable) };
                let trace = prepared?;
                work(&trace)?;
                let health = trace.health.report();
                bar.suspend(|| {
                    warn_of_losses_below(input.folder(), &input.path, &health);
                    for caveat in health.findings.iter().filter(|finding| Input::is_caveat(finding)) {
                        warn_of(input.folder(), caveat);
                    }
                });
                Ok(health.status)
            };
            self.budget().map(inputs, Input::bytes, |input| Session::within(session.as_ref(), || one(input)))
        });
        let statuses = statuses.into_iter().collect::<anyhow::Result<Vec<_>>>()?;
        let code = exit::of_statuses(&statuses, self.allow_partial);
        ensure!(code != exit::FAILED, "nothing usable was read; `npuprof check` says more");
        Ok(code)
    }

    /// Merges what `reduce` makes of each rank as soon as it is there.
    pub fn reduce<T: Default + Send>(
        &self,
        inputs: &[Input],
        needs: Needs,
        preparation: &Preparation,
        reduce: impl Fn(&Trace) -> T + Sync,
        merge: fn(&mut T, T),
    ) -> anyhow::Result<(T, u8)> {
        let all = Mutex::new(T::default());
        let code = self.each(inputs, needs, preparation, |trace| {
            let part = reduce(trace);
            merge(&mut all.lock().unwrap_or_else(PoisonError::into_inner), part);
            Ok(())
        })?;
        Ok((all.into_inner().unwrap_or_else(PoisonError::into_inner), code))
    }

    /// The summary of the ranks at or under `paths`, which may be empty, and the exit code.
    pub fn summarize(&self, paths: &[PathBuf], question: &Question) -> anyhow::Result<(Summary, u8)> {
        let inputs = find(paths, question.selection.ranks.as_ref(), question.by != Some(By::Capture))?;
        let left_out = Mutex::new(BTreeSet::new());
        let summarize = |trace: &Trace| {
            let summary = Summary::of(trace, question);
            if summary.workers.is_empty() {
                left_out.lock().unwrap_or_else(PoisonError::into_inner).insert(trace.id.path.clone());
            }
            summary
        };
        let (summary, code) =
            self.reduce(&inputs, Needs::default(), &question.preparation, summarize, Summary::merge)?;
        // A table of variants must not lose a row in silence, least of all the one that the others are compared with.
        if question.by == Some(By::Capture) && !summary.workers.is_empty() {
            for path in left_out.into_inner().unwrap_or_else(PoisonError::into_inner) {
                terminal::warn(format_args!(
                    "warning: {}: left out, because none of its kernels is selected",
                    path.display()
                ));
            }
        }
        Ok((summary, code))
    }
}
