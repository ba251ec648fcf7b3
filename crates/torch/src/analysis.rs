//! The analysis of one profile: what torch_npu writes into `ASCEND_PROFILER_OUTPUT/`.

use std::fs;
use std::path::{Path, PathBuf};

use npuprof_base::Progress;
use npuprof_base::intervals::Interval;
use npuprof_core::health::Report;
use npuprof_export::batch::{Job, Work};
use npuprof_export::compat::Compat;
use npuprof_export::{Delivery, Error, Export, Outcome, fingerprint};
use npuprof_format::layout::{Capture, find_folders};
use npuprof_format::metadata::Document;
use npuprof_format::torch;
use npuprof_sink::{Views, Wanted, WriteError};
use rayon::prelude::*;

use crate::views::Collectives;
use crate::{Detail, TorchProfile, folder};

const FOLDER: &str = "ASCEND_PROFILER_OUTPUT";
const HEALTH: &str = "ASCEND_PROFILER_OUTPUT/capture_health.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ExportType {
    /// The text files, and the databases too.
    Text,
    Database,
}

/// What to write for each profile.
#[derive(Clone, Debug, Default, Hash)]
pub struct Analysis {
    /// By default, what the profiler was told.
    pub export_type: Option<ExportType>,
    pub compat: Option<Compat>,
}

impl Work for Analysis {
    const NOUN: &str = "PyTorch profile";
    const HOW_TO_FIND: &str = "give a *_ascend_pt folder, which holds FRAMEWORK/ or PROF_*/, or any folder above some";

    fn is_input(&self, path: &Path) -> bool {
        folder::is_profile(path)
    }

    /// torch_npu writes `profiler_info.json` when it has stopped everything else.
    fn is_finished(&self, path: &Path) -> bool {
        folder::info_file(path).is_some_and(|file| Document::read(&file).is_ok())
    }

    fn bytes(&self, path: &Path) -> u64 {
        let captures =
            folder::captures(path).into_iter().flat_map(|path| Capture::open(&path)).map(|capture| capture.bytes());
        let files =
            folder::entries(&path.join(torch::FOLDER)).into_iter().flat_map(fs::metadata).map(|file| file.len());
        // The framework's records are denser than the capture's, so they take more memory for their size.
        captures.sum::<u64>() + 2 * files.sum::<u64>()
    }

    /// What a killed job left may have been renamed. Failing all else, a folder with one capture is a profile.
    fn find(&self, root: &Path) -> Result<Vec<PathBuf>, Error> {
        let mut found = folder::find_profiles(root)?;
        if found.is_empty() {
            found = find_folders(root, &|path| folder::captures(path).len() == 1)?;
        }
        let none = || Error::input(root, format!("there is no {} at or under it", Self::NOUN), Self::HOW_TO_FIND);
        if found.is_empty() { Err(none()) } else { Ok(found) }
    }

    fn run(&self, job: &Job, progress: &Progress) -> Result<Outcome, Error> {
        let fingerprint = fingerprint(raw_data(&job.input), self);
        if let Some(earlier) = job.may_skip.then(|| Delivery::unchanged(&job.output, HEALTH, &fingerprint)).flatten() {
            return Ok(earlier);
        }
        let delivery = Delivery::begin(&job.output, &[HEALTH], progress)?;
        let health = self.write(&TorchProfile::load(&job.input, Detail::All, progress)?, job.window, &delivery)?;
        Ok(delivery.finish(health, fingerprint, job.window.is_none())?)
    }
}

/// The files and folders of a profile that hold what the profiler wrote.
pub fn raw_data(profile: &Path) -> Vec<PathBuf> {
    let sites = folder::captures(profile).into_iter().flat_map(|path| Export::raw_data(&path));
    sites
        .chain([torch::FOLDER, folder::METADATA].map(|name| profile.join(name)))
        .chain(folder::info_file(profile))
        .collect()
}

impl Analysis {
    fn write(&self, torch: &TorchProfile, window: Option<Interval>, delivery: &Delivery) -> Result<Report, WriteError> {
        let is_text = self.export_type.map_or(!torch.settings.database_only, |kind| kind == ExportType::Text);
        let wanted = Wanted { summaries: is_text, timeline: is_text, database: true };
        let (mut views, collectives) = rayon::join(|| torch.views(wanted), || Collectives::new(torch));
        window.inspect(|&window| views.lanes.iter_mut().for_each(|lane| lane.cut(window)));
        if let Some(compat) = self.compat {
            views.summaries.iter_mut().chain(&mut views.database).for_each(|table| compat.apply(table));
        }
        if torch.profile.health.has_data() {
            write_files(torch, &views, &collectives, delivery)?;
            delivery.staging.write(&format!("{FOLDER}/analyse.done"), |_| Ok(()))?;
        }
        Ok(torch.profile.health.report())
    }
}

fn write_files(
    torch: &TorchProfile,
    views: &Views,
    collectives: &Collectives,
    delivery: &Delivery,
) -> Result<(), WriteError> {
    type Write<'a> = Box<dyn FnOnce(&str) -> Result<(), WriteError> + Send + 'a>;
    let lanes: Vec<_> = views.lanes.iter().collect();
    let analysis: Vec<_> = torch.step_times_table().into_iter().chain(collectives.tables()).collect();
    let (strings, mut writes) = (&torch.profile.strings, Vec::<(String, Write)>::new());
    if !lanes.is_empty() {
        writes.push(("trace_view.json".into(), Box::new(|name| delivery.trace(name, &lanes, strings))));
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
    torch.views(Wanted { summaries: true, ..Wanted::default() });
    Ok(torch.profile.health.report())
}
