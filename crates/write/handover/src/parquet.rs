//! `--format parquet`: a folder of tables for each rank.

use std::path::{Path, PathBuf};

use npuprof_answers::views::VIEWS;
use npuprof_base::Error;
use npuprof_base::Progress;
use npuprof_base::health::Report;
use npuprof_export::batch::{ExportJob, Work};
use npuprof_export::compat::Compat;
use npuprof_export::{Delivery, ExportOutcome, fingerprint};
use npuprof_input::Input;
use npuprof_input::InputKind;
use npuprof_input::ProfilesOrCaptures;
use npuprof_model::{Needs, Trace};
use npuprof_raw::Raw;
use npuprof_sink::Wanted;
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
            None => Ok(among(&Input::find(&self.root)?).unwrap_or(Input { path: path.into(), ..Input::default() })),
        }
    }

    fn write(&self, (rank, trace): &(Raw, Trace), delivery: &Delivery) -> Result<Report, Error> {
        let (profile, mut views) =
            (rank.profile(), crate::views(rank, Wanted { summaries: true, ..Wanted::default() }));
        self.compat.inspect(|compat| compat.apply(rank.profile(), &mut views));
        let mut tables = views.summaries;
        tables.extend(VIEWS.iter().map(|view| view.table(trace)));
        let has_data = profile.health.has_data();
        tables.retain(|table| has_data && table.is_written());
        tables.par_iter().with_max_len(1).try_for_each(|table| {
            let fill = |file| npuprof_columnar::parquet::write(table, &profile.strings, &delivery.progress, file);
            delivery.staging.write(&format!("parquet/{}.parquet", table.name), fill)
        })?;
        Ok(profile.health.report())
    }
}

impl Work for Parquet {
    type Input = ProfilesOrCaptures;

    fn run(&self, job: &ExportJob, progress: &Progress) -> Result<ExportOutcome, Error> {
        let input = self.input(&job.input)?;
        let fingerprint = fingerprint(ProfilesOrCaptures::raw_data(&input.path), &(input.rank, self.compat));
        let plan = npuprof_export::DeliveryPlan {
            health_files: &[HEALTH],
            raw_data: &ProfilesOrCaptures::raw_data(&input.path),
            fingerprint: Some(fingerprint),
            foreign_files: npuprof_export::ForeignFiles::Unknown,
        };
        plan.deliver(job, progress, |delivery| self.write(&crate::load(&input, Needs::ALL, progress)?, delivery))
    }
}
