//! `--format parquet`: a folder of tables for each rank.

use std::path::{Path, PathBuf};

use npuprof_base::Progress;
use npuprof_export::batch::{Job, Work};
use npuprof_export::compat::Compat;
use npuprof_export::{Delivery, Error, Export, Outcome, fingerprint};
use npuprof_format::layout::is_capture;
use npuprof_insight::views::VIEWS;
use npuprof_insight::{Input, Rank};
use npuprof_sink::Wanted;
use npuprof_torch::{Analysis, Detail, is_profile, raw_data};
use rayon::prelude::*;

const HEALTH: &str = "parquet/capture_health.json";

pub struct Parquet {
    /// Everything under it is numbered together, so that ranks are the same as in `sql`.
    root: PathBuf,
    ranks: Vec<Input>,
    compat: Option<Compat>,
}

impl Parquet {
    pub fn under(root: &Path, compat: Option<Compat>) -> Self {
        Self { root: root.into(), ranks: Input::find(root).unwrap_or_default(), compat }
    }

    fn input(&self, path: &Path) -> Result<Input, Error> {
        let among = |inputs: &[Input]| inputs.iter().find(|input| input.path == path).cloned();
        match among(&self.ranks) {
            Some(input) => Ok(input),
            // It has appeared since, under `--watch`.
            None => Ok(among(&Input::find(&self.root)?).unwrap_or(Input { rank: 0, repeat: 0, path: path.into() })),
        }
    }
}

impl Work for Parquet {
    const NOUN: &str = Export::NOUN;
    const HOW_TO_FIND: &str = "give a PROF_* or *_ascend_pt folder, or any folder above some";

    fn is_input(&self, path: &Path) -> bool {
        is_profile(path) || is_capture(path)
    }

    fn is_finished(&self, path: &Path) -> bool {
        if is_profile(path) { Analysis::default().is_finished(path) } else { Export::default().is_finished(path) }
    }

    fn bytes(&self, path: &Path) -> u64 {
        Input { rank: 0, repeat: 0, path: path.into() }.bytes()
    }

    fn run(&self, job: &Job, progress: &Progress) -> Result<Outcome, Error> {
        let input = self.input(&job.input)?;
        let raw = if is_profile(&input.path) { raw_data(&input.path) } else { Export::raw_data(&input.path) };
        let fingerprint = fingerprint(raw, &(input.rank, self.compat));
        if let Some(earlier) = job.may_skip.then(|| Delivery::unchanged(&job.output, HEALTH, &fingerprint)).flatten() {
            return Ok(earlier);
        }
        let delivery = Delivery::begin(&job.output, &[HEALTH], progress)?;
        let rank = Rank::load(&input, Detail::All, progress)?;
        let (profile, mut tables) =
            (rank.profile(), crate::views(&rank, Wanted { summaries: true, ..Wanted::default() }).summaries);
        self.compat.inspect(|compat| tables.iter_mut().for_each(|table| compat.apply(table)));
        tables.extend(VIEWS.iter().map(|view| view.table(&rank)));
        let has_data = profile.health.has_data();
        tables.retain(|table| has_data && table.is_written());
        tables.par_iter().with_max_len(1).try_for_each(|table| {
            let fill = |file| npuprof_columnar::parquet::write(table, &profile.strings, progress, file);
            delivery.staging.write(&format!("parquet/{}.parquet", table.name), fill)
        })?;
        Ok(delivery.finish(profile.health.report(), fingerprint, true)?)
    }
}
