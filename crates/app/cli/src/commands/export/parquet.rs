//! `--format parquet`: a folder of tables for each rank.

use npuprof_answers::views::VIEWS;
use npuprof_base::health::Report;
use npuprof_base::{Error, Progress};
use npuprof_export::batch::ExportJob;
use npuprof_export::compat::Compat;
use npuprof_export::{Delivery, DeliveryPlan, ExportOutcome, ForeignFiles, Parsed, fingerprint};
use npuprof_input::Input;
use npuprof_model::Source;
use npuprof_sink::Wanted;
use rayon::prelude::*;

use super::formats::vendor_views;

pub fn export(
    job: &ExportJob,
    (input, parsed): (&Input, &Parsed),
    compat: Option<Compat>,
    progress: &Progress,
) -> Result<ExportOutcome, Error> {
    let (raw_data, id) = (input.raw_data(), input.id());
    let plan = DeliveryPlan {
        health_files: &["parquet/capture_health.json"],
        raw_data: &raw_data,
        fingerprint: Some(fingerprint(&raw_data, &(id.capture, id.rank, id.job, compat))),
        foreign_files: ForeignFiles::Unknown,
    };
    plan.deliver(job, progress, |delivery| write(parsed, compat, delivery))
}

fn write(parsed: &Parsed, compat: Option<Compat>, delivery: &Delivery) -> Result<Report, Error> {
    let (trace, mut tables) = (parsed.trace()?, Vec::new());
    if let Some(raw) = parsed.raw()?.filter(|_| trace.id.source == Source::Raw) {
        let mut views = vendor_views(raw, Wanted { summaries: true, ..Wanted::default() });
        if let Some(compat) = compat {
            compat.apply(raw.profile(), &mut views);
        }
        tables = views.summaries;
    }
    tables.extend(VIEWS.iter().map(|view| view.table(trace)));
    let has_data = trace.health.has_data();
    tables.retain(|table| has_data && table.is_written());
    tables.par_iter().with_max_len(1).try_for_each(|table| {
        let fill = |file| npuprof_columnar::parquet::write(table, &trace.strings, &delivery.progress, file);
        delivery.staging.write(&format!("parquet/{}.parquet", table.name), fill)
    })?;
    Ok(trace.health.report())
}
