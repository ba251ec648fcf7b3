//! Chooses among the raw data, the database and the text files of one run: the first that is whole, or the fullest.

use std::path::Path;

use npuprof_base::health::Status;
use npuprof_base::{Code, Error, Progress};
use npuprof_format::metadata::Document;
use npuprof_format::torch;
use npuprof_model::{Fact, Needs, Source, Trace, TraceId};
use npuprof_raw::Raw;
use npuprof_tables::TableKind;
use npuprof_torch::folder;

use crate::discovery::{ExportedFile, Role, exports_in};
use crate::exports;

pub const REPLACED: Code = Code::note("source-not-whole", "the answers come from the fuller source; keep that one");

pub struct Loader<'a> {
    pub folder: &'a Path,
    pub id: TraceId,
    /// The folder's raw data, if it has been read already.
    pub raw: Option<&'a Raw>,
    pub needs: Needs,
    pub progress: &'a Progress,
}

fn is_whole(trace: &Trace) -> bool {
    trace.health.report().status == Status::Complete
}

/// Greater for a trace that has more of its run.
fn fullness(trace: &Trace) -> (usize, usize, usize) {
    let work = trace.devices.iter().map(|device| device.kernels.len() + device.collectives.len()).sum();
    let facts = [Fact::KernelTypes, Fact::KernelShapes, Fact::Counters, Fact::Launches, Fact::Operators, Fact::Python];
    let kinds = trace.host.kinds();
    let operators = trace.host.spans().iter().filter(|span| kinds[span.kind.index()].category.is_operator());
    (work, facts.into_iter().filter(|&fact| trace.has.contains(fact)).count(), operators.count())
}

/// torch_npu up to 2.1.0.post10 deletes `FRAMEWORK/` when it has exported it.
pub fn has_lost_framework(profile: &Path) -> bool {
    let was_recorded = |info: Document| {
        let activities = info.0.get("config").and_then(|config| config.pointer("/common_config/activities"));
        activities.is_some_and(|activities| activities.to_string().contains("ProfilerActivity.CPU"))
    };
    folder::entries(&profile.join(torch::FOLDER)).is_empty()
        && folder::info_file(profile).and_then(|path| Document::read(&path).ok()).is_some_and(was_recorded)
}

/// The exports in a folder of raw data, if they could stand in for it.
pub fn exports_with_kernels(folder: &Path) -> Option<Vec<ExportedFile>> {
    Some(exports_in(folder)).filter(|files| files.iter().any(|file| file.role.is_main()))
}

impl Loader<'_> {
    pub fn load_exports(&self, files: &[ExportedFile]) -> Result<Trace, Error> {
        let is_of_memory = |role| matches!(role, Role::Table(kind) if kind.is_of_memory());
        if !self.needs.memory && files.iter().all(|file| is_of_memory(file.role) || file.role.is_description()) {
            let remedy = "`npuprof memory` reads them; for kernels, give kernel_details.csv or the whole profile";
            return Err(Error::input(&self.id.path, "it has only tables of memory", remedy));
        }
        if files.iter().all(|file| file.role == Role::Table(TableKind::OpBlocks)) {
            let cause = "it has only the counters of blocks, and OpBasicInfo.csv names their kernel";
            return Err(Error::input(&self.id.path, cause, "give the whole OPPROF_* folder"));
        }
        let mut best = None;
        for source in exports::sources_in(files) {
            let trace = exports::load(files, self.folder, TraceId { source, ..self.id.clone() }, self.needs);
            self.progress.check().map_err(|_| Error::Interrupted)?;
            let is_enough = is_whole(&trace) && trace.has.contains(Fact::Kernels);
            best = Some(match best {
                Some(earlier) => self.fuller(earlier, trace),
                None => trace,
            });
            if is_enough {
                break;
            }
        }
        best.ok_or(Error::Interrupted)
    }

    pub fn load_raw(&self) -> Result<Trace, Error> {
        // Only some of MindSpore's own records are read, so its exports have more of its operators.
        let is_mindspores = self.folder.canonicalize().is_ok_and(|path| folder::name_of(&path).ends_with("_ascend_ms"));
        if (is_mindspores || has_lost_framework(self.folder))
            && let Some(files) = exports_with_kernels(self.folder)
        {
            return self.load_without_framework(&files);
        }
        let raw = self.load_only_raw();
        if raw.as_ref().is_ok_and(|raw| is_whole(raw) && raw.has.contains(Fact::Kernels))
            || self.progress.is_cancelled()
        {
            return raw;
        }
        let Some(files) = exports_with_kernels(self.folder) else { return raw };
        let exported = self.load_exports(&files)?;
        Ok(match raw {
            Ok(raw) => self.fuller(raw, exported),
            Err(_) => exported,
        })
    }

    fn load_without_framework(&self, files: &[ExportedFile]) -> Result<Trace, Error> {
        if files.iter().any(|file| matches!(file.role, Role::Database | Role::Timeline)) {
            let exported = self.load_exports(files)?;
            let is_enough = is_whole(&exported) && exported.has.contains(Fact::Operators);
            return Ok(match (!is_enough).then(|| self.load_only_raw()) {
                Some(Ok(raw)) => self.fuller(raw, exported),
                _ => exported,
            });
        }
        // The tables still have the steps and the memory that the framework recorded.
        let Ok(mut raw) = self.load_only_raw() else { return self.load_exports(files) };
        npuprof_tables::complete(&mut raw, &exports::tables_in(files), self.needs);
        raw.finish();
        Ok(raw)
    }

    fn load_only_raw(&self) -> Result<Trace, Error> {
        let id = TraceId { path: self.folder.into(), source: Source::Raw, ..self.id.clone() };
        let mut trace = match self.raw {
            Some(raw) => raw.trace(id, self.needs),
            None => npuprof_raw::load(id, self.needs, self.progress)?,
        };
        trace.id.path.clone_from(&self.id.path);
        crate::compare_with_earlier(self.folder, &trace.health);
        let metadata = self.folder.join(folder::METADATA);
        if metadata.is_file() {
            exports::add_groups(&mut trace, &metadata);
        }
        Ok(trace)
    }

    /// The preferred one, unless the other has more.
    fn fuller(&self, preferred: Trace, other: Trace) -> Trace {
        if fullness(&other) <= fullness(&preferred) {
            return preferred;
        }
        let [worse, better] = [&preferred, &other].map(|trace| match trace.id.source {
            Source::Raw => "raw data",
            Source::Database => "database",
            _ => "text export",
        });
        other.health.find(&REPLACED, self.folder, format!("its {worse} is not whole, so its {better} was read"));
        other
    }
}
