//! The analysis of one profile: what torch_npu writes into `ASCEND_PROFILER_OUTPUT/`.

use std::path::Path;

use npuprof_base::Error;
use npuprof_base::Progress;
use npuprof_base::health::Report;
use npuprof_base::intervals::Interval;
use npuprof_export::batch::{ExportJob, Work};
use npuprof_export::compat::Compat;
use npuprof_export::{Cut, Delivery, DeliveryPlan, ExportOutcome, ForeignFiles, LaneSwitches, Parsed, fingerprint};
use npuprof_input::{InputKind, Profiles, compare_with_earlier};
use npuprof_sink::trace::Timeline;
use npuprof_sink::{Views, Wanted};
use npuprof_torch::{Detail, TorchProfile, folder};
use rayon::prelude::*;

use crate::views::{Collectives, drop_python_calls, step_times_table, views};

const FOLDER: &str = "ASCEND_PROFILER_OUTPUT";
const HEALTH: &str = "ASCEND_PROFILER_OUTPUT/capture_health.json";

/// What to write for each profile.
#[derive(Clone, Debug, Default, Hash)]
pub struct Analysis {
    /// Whether to leave out the text files. By default, what the profiler was told.
    pub database_only: Option<bool>,
    pub compat: Option<Compat>,
    pub cut: Cut,
    pub lanes: Option<LaneSwitches>,
    /// A timeline that is larger becomes several files.
    pub slice_bytes: Option<u64>,
    /// Leave Python's function calls out of the timeline.
    pub without_python: bool,
    pub gzip: bool,
}

impl Work for Analysis {
    type Input = Profiles;

    fn run(&self, job: &ExportJob, progress: &Progress) -> Result<ExportOutcome, Error> {
        let raw_data = Profiles::raw_data(&job.input);
        let plan = DeliveryPlan {
            health_files: &[HEALTH],
            raw_data: &raw_data,
            fingerprint: Some(fingerprint(&raw_data, self)),
            foreign_files: foreign_files(&job.input),
        };
        plan.deliver(job, progress, |delivery| {
            let parsed = Parsed::of_profile(&job.input, progress)?;
            let torch = parsed.raw()?.and_then(|raw| raw.torch()).expect("it was read as a profile");
            self.write(torch, parsed.window(&self.cut)?, delivery)
        })
    }
}

/// Whose the files in a profile's output folder are, if they are not npuprof's.
fn foreign_files(profile: &Path) -> ForeignFiles {
    let holds = |below: &str, start: &str| {
        folder::entries(&profile.join(below)).iter().any(|path| folder::name_of(path).starts_with(start))
    };
    let is_named_so = profile.canonicalize().is_ok_and(|path| folder::name_of(&path).ends_with("_ascend_ms"));
    if is_named_so || holds("FRAMEWORK", "mindspore.") || holds(FOLDER, "ascend_mindspore_profiler") {
        ForeignFiles::Irreplaceable("MindSpore wrote it, and npuprof cannot make MindSpore's outputs")
    } else if holds(FOLDER, "operator_details.csv") && !holds("FRAMEWORK", "torch.op_range") {
        ForeignFiles::Irreplaceable("it was made from FRAMEWORK/torch.op_range, which is gone")
    } else {
        ForeignFiles::Vendors
    }
}

impl Analysis {
    fn write(&self, torch: &TorchProfile, window: Option<Interval>, delivery: &Delivery) -> Result<Report, Error> {
        let is_text = !self.database_only.unwrap_or(torch.settings.database_only);
        let wanted = Wanted { summaries: is_text, timeline: is_text, database: true };
        let (mut views, collectives) = rayon::join(|| views(torch, wanted), || Collectives::new(torch));
        if self.without_python {
            views.lanes.iter_mut().for_each(drop_python_calls);
        }
        if let Some(switches) = &self.lanes {
            switches.apply(&mut views);
        }
        if let Some(window) = window {
            views.cut(window);
        }
        match self.compat {
            Some(compat) => compat.apply(&torch.profile, &mut views),
            None if torch.is_from_cann_8() => Compat::suggest_cann_8(&torch.profile, &views),
            None => {}
        }
        if torch.profile.health.has_data() {
            write_files(self, torch, &views, &collectives, delivery)?;
            delivery.staging.write(&format!("{FOLDER}/analyse.done"), |_| Ok(()))?;
        }
        Ok(torch.profile.health.report())
    }
}

fn write_files(
    options: &Analysis,
    torch: &TorchProfile,
    views: &Views,
    collectives: &Collectives,
    delivery: &Delivery,
) -> Result<(), Error> {
    type Write<'a> = Box<dyn FnOnce(&str) -> Result<(), Error> + Send + 'a>;
    let lanes: Vec<_> = views.lanes.iter().collect();
    let analysis: Vec<_> = step_times_table(torch).into_iter().chain(collectives.tables()).collect();
    let (strings, mut writes) = (&torch.profile.strings, Vec::<(String, Write)>::new());
    if !lanes.is_empty() {
        let timeline = Timeline::new(&lanes, strings);
        let ending = if options.gzip { ".json.gz" } else { ".json" };
        writes.push((
            "trace_view".into(),
            Box::new(move |stem| delivery.timeline(stem, ending, timeline, options.slice_bytes)),
        ));
    }
    let rank = torch.settings.rank.map(|rank| format!("_{rank}")).unwrap_or_default();
    writes.push((
        format!("ascend_pytorch_profiler{rank}.db"),
        Box::new(|name| delivery.database(name, &views.database, strings)),
    ));
    for table in views.summaries.iter().filter(|table| table.is_written()) {
        writes.push((format!("{}.csv", table.name), Box::new(|name| delivery.csv(name, table, strings))));
    }
    if views.wanted.summaries && !collectives.is_empty() {
        writes.push((
            "communication.json".into(),
            Box::new(|name| delivery.staging.write(name, |file| collectives.write_times(&file, &delivery.progress))),
        ));
        writes.push((
            "communication_matrix.json".into(),
            Box::new(|name| delivery.staging.write(name, |file| collectives.write_matrix(&file, &delivery.progress))),
        ));
    }
    if !analysis.is_empty() {
        writes.push(("analysis.db".into(), Box::new(|name| delivery.database(name, &analysis, strings))));
    }
    writes.into_par_iter().with_max_len(1).try_for_each(|(name, write)| write(&format!("{FOLDER}/{name}")))
}

/// The health that an analysis would report. Nothing is written.
pub fn check(path: &Path, progress: &Progress) -> Result<Report, Error> {
    let torch = TorchProfile::load(path, Detail::All, progress)?;
    views(&torch, Wanted { summaries: true, ..Wanted::default() });
    compare_with_earlier(path, &torch.profile.health);
    Ok(torch.profile.health.report())
}
