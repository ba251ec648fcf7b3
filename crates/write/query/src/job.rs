//! The captures under a folder, read only as far as their iterations, and the warnings about them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use npuprof_base::health::{Report, Status};
use npuprof_base::{Error, Health, Progress};
use npuprof_capture::graph::DeviceRecords;
use npuprof_capture::{Device, LoadOptions, Profile, Reader, Site};
use npuprof_format::layout::Capture;
use npuprof_input::{Budget, Captures, InputKind};

use crate::ranks::DeviceRank;

/// The most losses of one capture that a query warns of. `npuprof check` lists them all.
const MAX_LOSSES_SHOWN: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Warning {
    pub text: String,
    /// The answer lacks data that was collected.
    pub is_loss: bool,
}

/// One capture of the job.
pub(crate) struct Member {
    pub reader: Reader,
    /// One for each of the session's devices.
    pub graphs: Vec<DeviceRecords>,
}

pub struct QueryJob {
    pub(crate) root: PathBuf,
    pub(crate) members: Vec<Member>,
    pub(crate) progress: Progress,
    budget: Budget,
    warnings: Mutex<BTreeSet<Warning>>,
}

impl QueryJob {
    pub fn open(root: &Path, budget: Budget, progress: &Progress) -> Result<Self, Error> {
        let open = |path: &PathBuf| {
            let reader = Reader::open(Capture::open(path)?, path, progress);
            let graphs = reader.session.devices.iter().map(|site| DeviceRecords::read_alone(&reader, site)).collect();
            Ok::<_, Error>(Member { reader, graphs })
        };
        let found = Captures::find(root)?;
        let opened = budget.map(&found.readable, |_| 0, open);
        progress.check().map_err(|_| Error::Interrupted)?;
        let (root, progress) = (root.into(), progress.clone());
        let mut job = Self { root, members: Vec::new(), progress, budget, warnings: Mutex::default() };
        for member in opened.into_iter().chain(found.lost.into_iter().map(|(_, error)| Err(error))) {
            match member {
                Ok(member) => job.members.push(member),
                Err(error) => job.warn(true, error.to_string()),
            }
        }
        job.members.iter().for_each(|member| job.warn_of_losses(&member.reader));
        Ok(job)
    }

    /// What was wrong with the captures that have been read so far.
    pub fn warnings(&self) -> BTreeSet<Warning> {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// A health report with nothing but the status. Each question reads other sources, so their counts cannot be compared.
    pub(crate) fn health(&self) -> Report {
        let mut report = Health::new(&self.root).report();
        report.status = if self.warnings().iter().any(|it| it.is_loss) { Status::Partial } else { Status::Complete };
        report
    }

    pub(crate) fn warn(&self, is_loss: bool, text: String) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).insert(Warning { text, is_loss });
    }

    pub(crate) fn warn_of_losses(&self, reader: &Reader) {
        let rank = reader.session.sites().find_map(Site::rank).map(|rank| format!("rank {rank}: ")).unwrap_or_default();
        for loss in reader.health.report().losses().take(MAX_LOSSES_SHOWN) {
            self.warn(true, format!("{rank}{}/{loss}", reader.path.display()));
        }
    }

    pub(crate) fn error(&self, cause: impl Into<String>, remedy: impl Into<String>) -> Error {
        Error::input(&self.root, cause, remedy)
    }

    /// What `reduce` makes of each rank's whole profile. Only as many are loaded at once as the budget allows.
    pub(crate) fn load<T: Send>(
        &self,
        ranks: &[DeviceRank],
        reduce: impl Fn(&DeviceRank, &Profile, &Device) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        let captures: Vec<_> = ranks.chunk_by(|a, b| a.reader.path == b.reader.path).collect();
        let options = LoadOptions { progress: self.progress.clone(), ..LoadOptions::default() };
        let load = |ranks: &&[DeviceRank]| match Profile::load(&ranks[0].reader.path, &options) {
            Ok(profile) => {
                self.warn_of_losses(&profile.reader);
                let device = |rank: &DeviceRank| profile.devices.iter().find(|device| device.id == rank.site.id());
                ranks.iter().filter_map(|rank| Some(reduce(rank, &profile, device(rank)?))).collect()
            }
            Err(Error::Interrupted) => Vec::new(),
            Err(error) => {
                self.warn(true, format!("rank {}: {error}", ranks[0].id));
                Vec::new()
            }
        };
        let reduced = self.budget.map(&captures, |ranks| Captures::bytes(&ranks[0].reader.path), load);
        self.progress.check().map_err(|_| Error::Interrupted)?;
        Ok(reduced.into_iter().flatten().collect())
    }
}
