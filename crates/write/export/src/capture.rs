//! The export of one `PROF_*` folder.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use npuprof_base::Error;
use npuprof_base::Progress;
use npuprof_base::health::{Report, Status};
use npuprof_base::intervals::Interval;
use npuprof_capture::{LoadOptions, Profile, graph};
use npuprof_format::layout::Capture;
use npuprof_input::{Captures, compare_with_earlier};
use npuprof_raw::Raw;
use npuprof_sink::trace::Timeline;
use npuprof_sink::{Lane, Views, Wanted};
use rayon::prelude::*;

use crate::batch::{ExportJob, Work};
use crate::compat::Compat;
use crate::{
    Cut, Delivery, DeliveryPlan, ExportOutcome, ForeignFiles, LaneSwitches, Parsed, fingerprint, readme, views,
};

const FOLDER: &str = "mindstudio_profiler_output";
const HEALTH_IN_FOLDER: &str = "mindstudio_profiler_output/capture_health.json";
const HEALTH_BESIDE_DATABASE: &str = "capture_health.json";

/// What to write for each capture.
#[derive(Clone, Debug, Default, Hash)]
pub struct Export {
    pub csv: bool,
    /// The summaries as JSON.
    pub json: bool,
    pub timeline: bool,
    pub database: bool,
    pub lanes: Option<LaneSwitches>,
    /// A timeline that is larger becomes several files.
    pub slice_bytes: Option<u64>,
    pub cut: Cut,
    pub iterations: Option<graph::Selection>,
    pub compat: Option<Compat>,
    /// Remove the `sqlite` folders that the vendor's parser left.
    pub clear: bool,
}

impl Work for Export {
    type Input = Captures;

    fn run(&self, job: &ExportJob, progress: &Progress) -> Result<ExportOutcome, Error> {
        // A capture inside a PyTorch profile has that profile's steps.
        let around = Parsed::profile_around(&job.input).filter(|_| !self.cut.keeps_all());
        self.run_on(job, &Parsed::of_folder(around.as_ref().unwrap_or(&job.input), progress), progress)
    }
}

impl Export {
    /// What msprof writes unless told otherwise: tables, timeline and database, or the database alone.
    pub fn usual(database_only: bool, compat: Option<Compat>) -> Self {
        Self { csv: !database_only, timeline: !database_only, database: true, compat, ..Self::default() }
    }

    /// Exports the capture of `job`, which is `parsed` or lies in it.
    pub fn run_on(&self, job: &ExportJob, parsed: &Parsed, progress: &Progress) -> Result<ExportOutcome, Error> {
        let folders = Capture::folder_paths(&job.input)?;
        let mut health_files = [HEALTH_IN_FOLDER, HEALTH_BESIDE_DATABASE];
        health_files.rotate_left(usize::from(!(self.csv || self.json || self.timeline)));
        let plan = DeliveryPlan {
            health_files: &health_files,
            raw_data: &folders,
            fingerprint: (self.iterations.is_none() && self.cut.keeps_all()).then(|| fingerprint(&folders, self)),
            foreign_files: ForeignFiles::Unknown,
        };
        let outcome = plan.deliver(job, progress, |delivery| self.read_and_write(&job.input, parsed, delivery))?;
        if self.clear {
            clear(&folders, &outcome.health)?;
        }
        Ok(outcome)
    }

    fn read_and_write(&self, capture: &Path, parsed: &Parsed, delivery: &Delivery) -> Result<Report, Error> {
        let window = parsed.window(&self.cut)?;
        let is_it = |raw: &&Raw| raw.profile().path.canonicalize().ok() == capture.canonicalize().ok();
        let shared = if self.iterations.is_none() { parsed.raw()?.filter(is_it) } else { None };
        let Some(raw) = shared else {
            let options = LoadOptions { iterations: self.iterations, root: None, progress: delivery.progress.clone() };
            return self.write(&Profile::load(capture, &options)?, None, window, delivery);
        };
        // A PyTorch profile's health covers more than its capture.
        let part = raw.torch().and_then(|torch| torch.profile.path.strip_prefix(&torch.path).ok());
        self.write(raw.profile(), part, window, delivery)
    }

    /// `part` is the capture's path below the folder that its health is about, if that is another.
    fn write(
        &self,
        profile: &Profile,
        part: Option<&Path>,
        window: Option<Interval>,
        delivery: &Delivery,
    ) -> Result<Report, Error> {
        let wanted = Wanted { summaries: self.csv || self.json, timeline: self.timeline, database: self.database };
        let mut views = views(profile, wanted);
        match self.compat {
            Some(compat) => compat.apply(profile, &mut views),
            None if profile.session.is_from_cann_8() => Compat::suggest_cann_8(profile, &views),
            None => {}
        }
        if let Some(switches) = &self.lanes {
            switches.apply(&mut views);
        }
        if let Some(window) = window {
            views.cut(window);
        }
        if self.timeline && self.lanes.is_some() && views.lanes.is_empty() {
            profile.health.absent("timeline", "--reports switches off every lane that has data");
        }
        let report = profile.health.report();
        let report = if let Some(part) = part { report.below(part) } else { report };
        if report.status != Status::Unusable {
            self.write_files(profile, &views, &report, delivery)?;
        }
        Ok(report)
    }

    fn write_files(&self, profile: &Profile, views: &Views, health: &Report, delivery: &Delivery) -> Result<(), Error> {
        type Write<'a> = Box<dyn FnOnce() -> Result<(), Error> + Send + 'a>;
        let (time, strings) = (&export_time(delivery.staging.root()), &profile.strings);
        let mut writes = Vec::<Write>::new();
        let others: BTreeSet<_> = views.lanes.iter().filter_map(|lane| lane.also_in).collect();
        for name in views.lanes.first().map(|_| "msprof").into_iter().chain(others) {
            let lanes: Vec<&Lane> =
                views.lanes.iter().filter(|lane| name == "msprof" || lane.also_in == Some(name)).collect();
            let (stem, timeline) = (format!("{FOLDER}/{name}"), Timeline::new(&lanes, strings));
            let ending = format!("_{time}.json");
            writes.push(Box::new(move || delivery.timeline(&stem, &ending, timeline, self.slice_bytes)));
        }
        for table in views.summaries.iter().filter(|table| table.is_written()) {
            let stem = format!("{FOLDER}/{}", table.name);
            // A timeline may have the table's name.
            let is_taken = self.timeline && views.lanes.iter().any(|lane| lane.also_in == Some(&table.name));
            let json = format!("{stem}{}_{time}.json", if is_taken { "_summary" } else { "" });
            if self.json {
                writes.push(Box::new(move || delivery.json(&json, table, strings)));
            }
            if self.csv {
                writes.push(Box::new(move || delivery.sliced_csv(&stem, &format!("_{time}.csv"), table, strings)));
            }
        }
        if self.database {
            writes.push(Box::new(|| delivery.database(&format!("msprof_{time}.db"), &views.database, strings)));
        }
        writes.into_par_iter().with_max_len(1).try_for_each(|write| write())?;
        let staged = delivery.staging.staged();
        let mut listed = staged.iter().filter_map(|file| file.name.strip_prefix(FOLDER)?.strip_prefix('/')).peekable();
        let name = format!("{FOLDER}/README.txt");
        // A list of the files is not worth stopping the export for.
        if listed.peek().is_none() || !delivery.may_replace(&name, health) {
            return Ok(());
        }
        delivery.staging.write(&name, |mut file| file.write_all(readme::text(listed, &views.summaries).as_bytes()))
    }
}

/// The time in the outputs' names. Readers take the latest, so it is later than any that is there.
fn export_time(root: &Path) -> String {
    const FORMAT: &str = "%Y%m%d%H%M%S";
    let entries = [root.join(FOLDER), root.into()].into_iter().flat_map(fs::read_dir).flatten().flatten();
    let times = entries.filter_map(|entry| {
        let path = entry.path();
        let (_, time) = path.file_stem()?.to_str()?.rsplit_once('_').filter(|_| path.extension().is_some())?;
        jiff::civil::DateTime::strptime(FORMAT, time).ok().filter(|_| time.len() == 14)
    });
    let after = times.max().and_then(|latest| latest.checked_add(jiff::SignedDuration::from_secs(1)).ok());
    let now = jiff::Zoned::now().datetime();
    after.map_or(now, |after| after.max(now)).strftime(FORMAT).to_string()
}

/// Removes the `sqlite` folders that the vendor's parser left in the folders of a capture.
pub fn clear(folders: &[PathBuf], health: &Report) -> Result<(), Error> {
    // Where the raw data is gone or damaged, those folders may hold all that is left of it.
    if health.status != Status::Complete {
        return Ok(());
    }
    let present = folders.iter().map(|folder| folder.join("sqlite")).filter(|path| path.is_dir());
    present.into_iter().try_for_each(|path| fs::remove_dir_all(&path).map_err(|cause| Error::Write { path, cause }))
}

/// The health that an export would report. Nothing is written.
pub fn check(path: &Path, progress: &Progress) -> Result<Report, Error> {
    let profile = Profile::load(path, &LoadOptions { progress: progress.clone(), ..LoadOptions::default() })?;
    views(&profile, Wanted { summaries: true, ..Wanted::default() });
    compare_with_earlier(path, &profile.health);
    Ok(profile.health.report())
}
