//! What the commands that read a job's ranks share: their options, the loading, and the printing of an answer.

use std::io::{self, BufWriter};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use npuprof_base::Ids;
use npuprof_base::Progress;
use npuprof_base::health::Status;
use npuprof_insight::text::{Format, Records};
use npuprof_insight::{By, Detail, Input, Question, Rank, Selection, Summary};

use crate::args::BudgetArgs;
use crate::outcomes::warn_of_losses;
use crate::{exit, terminal};

#[derive(clap::Args)]
pub struct FilterArgs {
    /// Only these steps, such as 3 or 1,4-9 or 2-
    #[arg(long, visible_alias = "steps", value_name = "LIST")]
    step: Option<Ids>,
    /// Only these ranks
    #[arg(long, value_name = "LIST")]
    rank: Option<Ids>,
    /// Only these devices
    #[arg(long, value_name = "LIST")]
    device: Option<Ids>,
    /// Only these streams
    #[arg(long, value_name = "LIST")]
    stream: Option<Ids>,
    /// Only the marker ranges with this message, in which * stands for any text
    #[arg(long, value_name = "TEXT")]
    marker: Option<String>,
}

impl From<FilterArgs> for Selection {
    fn from(FilterArgs { step, rank, device, stream, marker }: FilterArgs) -> Self {
        Self { steps: step, ranks: rank, devices: device, streams: stream, marker }
    }
}

#[derive(clap::Args)]
pub struct GroupArgs {
    /// How to group kernels
    #[arg(long, default_value = "type", value_parser = PossibleValuesParser::new(By::NAMES).try_map(|by| by.parse::<By>()))]
    pub by: By,
    /// The most rows of each table [default: a screenful, or all kernels with --json and --csv]
    #[arg(short = 'n', long, value_name = "N", value_parser = row_count)]
    pub limit: Option<usize>,
}

fn row_count(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&rows| rows > 0).ok_or("give a number from 1 up")
}

#[derive(clap::Args)]
pub struct FormatArgs {
    /// Print JSON
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print CSV
    #[arg(long)]
    csv: bool,
}

impl FormatArgs {
    pub fn format(&self) -> Format {
        match self {
            Self { json: true, .. } => Format::Json,
            Self { csv: true, .. } => Format::Csv,
            _ => Format::Table,
        }
    }

    /// Prints the rows that `write` gives. A reader that has gone away is no error.
    pub fn print_rows(&self, write: impl FnOnce(Records) -> io::Result<()>) -> anyhow::Result<()> {
        match write(Records::new(self.format(), &mut BufWriter::new(io::stdout().lock()))) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to stdout"),
        }
    }
}

#[derive(clap::Args)]
pub struct LoadArgs {
    #[command(flatten)]
    budget: BudgetArgs,
    /// Exit with 0, not 3, when damage lost data
    #[arg(long)]
    allow_partial: bool,
}

impl LoadArgs {
    /// Loads each rank, hands it to `work` with its place, and drops it. Warns of losses, and returns the exit code.
    ///
    /// A rank that cannot be read does not stop the others. It is an error if none has anything usable.
    pub fn each(
        &self,
        inputs: &[Input],
        detail: Detail,
        work: impl Fn(usize, &Rank) -> anyhow::Result<()> + Sync,
    ) -> anyhow::Result<u8> {
        let (progress, placed): (_, Vec<_>) = (Progress::default(), inputs.iter().enumerate().collect());
        let statuses = terminal::with_bar(inputs.len(), &progress, |bar| {
            let one = |&(place, input): &(usize, &Input)| {
                let loaded = Rank::load(input, detail, &progress);
                bar.inc(1);
                let warn = |error: &_| bar.suspend(|| terminal::warn(format_args!("error: {error}")));
                let Ok(rank) = loaded.inspect_err(warn) else { return Ok(Status::Unusable) };
                work(place, &rank)?;
                let health = rank.profile().health.report();
                bar.suspend(|| warn_of_losses(&input.path, &health));
                Ok(health.status)
            };
            self.budget.budget().map(&placed, |(_, input)| input.bytes(), one)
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
        detail: Detail,
        reduce: impl Fn(&Rank) -> T + Sync,
        merge: fn(&mut T, T),
    ) -> anyhow::Result<(T, u8)> {
        let all = Mutex::new(T::default());
        let code = self.each(inputs, detail, |_, rank| {
            let part = reduce(rank);
            merge(&mut all.lock().unwrap_or_else(PoisonError::into_inner), part);
            Ok(())
        })?;
        Ok((all.into_inner().unwrap_or_else(PoisonError::into_inner), code))
    }

    /// The summary of the ranks at or under `root`, which may be empty, and the exit code.
    pub fn summarize(&self, root: &Path, question: &Question) -> anyhow::Result<(Summary, u8)> {
        let inputs = question.selection.find(root)?;
        self.reduce(&inputs, Detail::Steps, |rank| Summary::of(rank, question), Summary::merge)
    }
}
