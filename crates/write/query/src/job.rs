//! The captures under a folder, read only as far as their iterations, and their devices as the ranks of one job.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use npuprof_base::Error;
use npuprof_base::health::{Report, Status};
use npuprof_base::intervals::Interval;
use npuprof_base::ranges;
use npuprof_base::{Health, Progress};
use npuprof_capture::graph::{DeviceRecords, Iteration, Selection};
use npuprof_capture::{Device, LoadOptions, Profile, Reader, Site};
use npuprof_format::layout::Capture;
use npuprof_input::Budget;
use npuprof_input::Captures;
use npuprof_input::InputKind;

use crate::{Question, Which};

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

/// What `query` calls a rank: one device, numbered by its process's rank or else by its own id.
///
/// Everywhere else a rank is a process, which may have several devices. The vendor's command fixes this meaning.
#[derive(Clone, Copy)]
pub(crate) struct DeviceRank<'a> {
    pub id: u32,
    pub reader: &'a Reader,
    pub site: &'a Site,
    pub graph: &'a DeviceRecords,
}

/// The model and the iteration that a question is about.
#[derive(Clone, Copy)]
pub(crate) struct Scope {
    pub model: Which,
    pub iteration: Which,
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
        let opened = budget.map(&Captures::find(root)?, |_| 0, open);
        progress.check().map_err(|_| Error::Interrupted)?;
        let (root, progress) = (root.into(), progress.clone());
        let mut job = Self { root, members: Vec::new(), progress, budget, warnings: Mutex::default() };
        for member in opened {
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

    fn devices(&self) -> impl Iterator<Item = DeviceRank<'_>> {
        self.members.iter().flat_map(|Member { reader, graphs }| {
            // Several devices of one process may all bear its rank.
            let by_rank = are_distinct(reader.session.devices.iter().map(Site::rank));
            reader.session.devices.iter().zip(graphs).map(move |(site, graph)| DeviceRank {
                id: site.rank().filter(|_| by_rank).unwrap_or(site.id().into()),
                reader,
                site,
                graph,
            })
        })
    }

    /// Whether all devices have ranks of their own, or are several with no rank and ids of their own.
    pub(crate) fn is_cluster(&self) -> bool {
        let sites: Vec<_> = self.devices().map(|rank| rank.site).collect();
        match sites.iter().any(|site| site.rank().is_some()) {
            true => are_distinct(sites.iter().map(|site| site.rank())),
            false => sites.len() > 1 && are_distinct(sites.iter().map(|site| site.id())),
        }
    }

    /// The ranks that are asked for, in order. There is at least one.
    pub(crate) fn ranks(&self, which: Which) -> Result<Vec<DeviceRank<'_>>, Error> {
        let mut ranks: Vec<_> = self.devices().collect();
        ranks.sort_by_key(|rank| rank.id);
        let known = ranges(ranks.iter().map(|rank| rank.id));
        ranks.retain(|rank| which.one().is_none_or(|id| id == rank.id));
        ranks.dedup_by(|twin, kept| {
            let [twin_path, kept_path] = [&twin, &kept].map(|rank| rank.site.folder.path.display());
            if twin.id == kept.id {
                self.warn(true, format!("rank {} is duplicated: {kept_path} is used, and {twin_path} is not", kept.id));
            }
            twin.id == kept.id
        });
        match which {
            _ if known.is_empty() => Err(self.error("there is no device's folder", "copy the captures whole")),
            Which::One(id) if ranks.is_empty() => {
                Err(self.error(format!("there is no rank or device {id}"), format!("give --id one of: {known}")))
            }
            Which::All if ranks.len() > 1 => {
                self.warn_of_missing(&ranks, 0);
                Ok(ranks)
            }
            _ => Ok(ranks),
        }
    }

    /// Names the gaps among the ranks, of which there are at least `size`.
    pub(crate) fn warn_of_missing(&self, ranks: &[DeviceRank], size: u32) {
        if ranks.iter().any(|rank| rank.site.rank().is_none()) {
            return;
        }
        let mut next = 0;
        for id in ranks.iter().map(|rank| rank.id).chain([size]) {
            match id.saturating_sub(next) {
                0 => {}
                1 => self.warn(false, format!("rank {next} is missing; the others are analysed")),
                _ => self.warn(false, format!("ranks {next} to {} are missing; the others are analysed", id - 1)),
            }
            next = id.saturating_add(1);
        }
    }

    /// The rank for a question about a single one, which need not name it if there is no other.
    pub(crate) fn one_rank(&self, which: Which) -> Result<DeviceRank<'_>, Error> {
        match self.ranks(which)?[..] {
            [rank] => Ok(rank),
            ref all => {
                let ids = ranges(all.iter().map(|rank| rank.id));
                Err(self.error("this type is about one rank", format!("give --id one of: {ids}")))
            }
        }
    }

    /// By default iteration 1 of model 1, or else the first of the model with the most.
    pub(crate) fn scope(&self, ranks: &[DeviceRank], question: &Question) -> Result<Scope, Error> {
        let devices: Vec<_> = ranks.iter().map(|rank| &rank.graph.iterations).collect();
        let has_first_model = devices.iter().any(|device| device.of(1).next().is_some());
        let model = question.model.and_then(Which::one).or(has_first_model.then_some(1));
        let selection = Selection { model, first: question.iteration.and_then(Which::one), count: 1 };
        let (model, ids) = selection.resolve(&devices).map_err(|(cause, remedy)| self.error(cause, remedy))?;
        let iteration = question.iteration.unwrap_or(Which::One(*ids.start()));
        Ok(Scope { model: Which::One(model), iteration })
    }

    /// As [`Self::scope`], but the whole capture where there are no iterations and none is asked for.
    pub(crate) fn scope_or_all(&self, ranks: &[DeviceRank], question: &Question) -> Result<Scope, Error> {
        let asks = [question.model, question.iteration].into_iter().flatten().any(|which| which != Which::All);
        match asks || ranks.iter().any(|rank| !rank.graph.iterations.all().is_empty()) {
            true => self.scope(ranks, question),
            false => Ok(Scope { model: Which::All, iteration: Which::All }),
        }
    }

    /// The ranks that have an iteration in the scope. Each of the others gets a warning.
    pub(crate) fn having<'a>(&self, mut ranks: Vec<DeviceRank<'a>>, scope: Scope) -> Vec<DeviceRank<'a>> {
        let Scope { model: Which::One(model), iteration } = scope else { return ranks };
        let what = iteration.one().map_or("no iteration".into(), |id| format!("no iteration {id}"));
        for rank in ranks.extract_if(.., |rank| scope.iterations(rank.graph).next().is_none()) {
            self.warn(false, format!("rank {} has {what} of model {model}; the others are analysed", rank.id));
        }
        ranks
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

impl Scope {
    pub fn iterations(self, graph: &DeviceRecords) -> impl Iterator<Item = &Iteration> {
        let fits = |which: Which, id| which.one().is_none_or(|wanted| wanted == id);
        graph.iterations.all().iter().filter(move |it| fits(self.model, it.model) && fits(self.iteration, it.id))
    }

    /// From the start of its first iteration to the end of its last. `None` stands for the whole capture.
    pub fn window(self, graph: &DeviceRecords) -> Option<Interval> {
        let spans = self.iterations(graph).map(|iteration| iteration.span);
        spans.reduce(Interval::hull)
    }

    /// The name of a document about this scope.
    pub fn file(self, stem: &str, rank: Which) -> String {
        format!("{stem}_{rank}_{}_{}.json", self.model, self.iteration)
    }
}

fn are_distinct<T: Ord>(mut items: impl Iterator<Item = T>) -> bool {
    let mut seen = BTreeSet::new();
    items.all(|item| seen.insert(item))
}
