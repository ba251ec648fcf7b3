//! Finds the runs in the paths that a user gives. Each is found once, and none is passed over without a word.

mod file;
mod grouping;
mod lost;
mod names;
mod refusal;
mod walk;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use npuprof_base::Error;
use npuprof_tables::TableKind;

pub use self::file::{ExportedFile, Role};
pub use self::grouping::without_repeats;
pub use self::lost::lost_beside;
use self::lost::{EMPTY, MAKE_READABLE, may_be_profile, why_unreadable};
pub use self::names::{archive_stem, is_litter, is_profile_name, may_be_export, name_of, rank_in};
use self::walk::Walk;
pub use self::walk::exports_in;
use crate::archive::{Allowance, Unpacked};
use crate::run::Run;

/// An archive may hold archives, such as one for each rank, but those may not.
const MAX_NESTING: usize = 2;

#[derive(Default)]
pub struct Discovery {
    pub runs: Vec<Run>,
    pub warnings: Vec<String>,
}

impl Discovery {
    /// It is an error if any of the paths holds nothing.
    pub fn of(paths: &[PathBuf]) -> Result<Self, Error> {
        let (mut found, mut files) = (Self::default(), BTreeMap::<_, Vec<_>>::new());
        let mut other_kinds = Vec::new();
        for path in paths {
            let status = path.metadata().map_err(|cause| Error::Read { path: path.clone(), cause })?;
            if status.is_dir() {
                found.absorb(Self::in_folder(path, path, None, 0)?);
            } else if !status.is_file() {
                return Err(Error::input(path, "it is a pipe or a device", "save it to a file, and give that"));
            } else if Unpacked::is_archive(path) {
                found.absorb(Self::in_archive(path, path, &mut Allowance::of(status.len()), 1)?);
            } else if let Some(file) = ExportedFile::recognise(path).filter(|file| file.role != Role::Damaged) {
                files.entry(path.parent().unwrap_or(path)).or_default().push(file);
            } else {
                other_kinds.push(path);
            }
        }
        for (folder, files) in files {
            // A pattern such as `ASCEND_PROFILER_OUTPUT/*` also names the tables that add nothing.
            if files.len() > 1 {
                other_kinds.retain(|path| path.parent() != Some(folder) || names::FileName::of(path).is_main());
            }
            found.runs.extend(
                grouping::split_into_runs(files).into_iter().filter_map(|files| with_companions(folder, files)),
            );
        }
        if let Some(path) = other_kinds.into_iter().chain(paths.first().filter(|_| found.runs.is_empty())).next() {
            return Err(refusal::of_file(path));
        }
        found.runs.sort_by_cached_key(|run| paths.iter().position(|path| run.shown.starts_with(path)));
        let mut seen = HashSet::new();
        let real_path = |run: &Run| run.shown.canonicalize().unwrap_or_else(|_| run.shown.clone());
        found.runs.retain(|run| seen.insert((real_path(run), run.failure().is_some())));
        Ok(found)
    }

    fn absorb(&mut self, other: Self) {
        self.runs.extend(other.runs);
        self.warnings.extend(other.warnings);
    }

    fn in_archive(path: &Path, shown: &Path, allowance: &mut Allowance, nesting: usize) -> Result<Self, Error> {
        let (unpacked, damage) = Unpacked::of(path, shown, allowance)?;
        let unpacked = Arc::new(unpacked);
        let damage = damage.map(|cause| {
            let remedy = "copy or make the archive again; only what lies before the damage can be read";
            Run::failed(shown, format!("the archive is damaged or cut short: {cause}"), remedy)
        });
        let mut found = match (Self::in_folder(unpacked.folder(), shown, Some(allowance), nesting), &damage) {
            (Err(_), Some(damage)) => return Err(damage.failure().unwrap_or(Error::Interrupted)),
            (found, _) => found.map_err(|error| unpacked.shown_in(error))?,
        };
        found.runs.iter_mut().filter(|run| run.archive.is_none()).for_each(|run| run.archive = Some(unpacked.clone()));
        found.runs.extend(damage);
        Ok(found)
    }

    /// `root` is called `shown` in all that the user sees.
    fn in_folder(root: &Path, shown: &Path, allowance: Option<&mut Allowance>, nesting: usize) -> Result<Self, Error> {
        let Walk { runs, archives, unreadable, named, mut refused } = Walk::of(root)?;
        let show = |path: &Path| match path.strip_prefix(root) {
            Ok(below) if root != shown => shown.join(below).components().collect(),
            _ => path.to_path_buf(),
        };
        let mut found = Self { runs, warnings: Vec::new() };
        found.runs.iter_mut().for_each(|run| run.shown = show(&run.path));
        found.drop_repeats();
        let holding: HashSet<PathBuf> =
            found.runs.iter().flat_map(|run| run.path.ancestors()).map(Path::to_path_buf).collect();
        refused.retain(|(path, _)| !holding.contains(path));

        if found.runs.is_empty() && nesting < MAX_NESTING {
            let mut own =
                Allowance::of(archives.iter().flat_map(|path| path.metadata()).map(|status| status.len()).sum());
            let allowance = allowance.unwrap_or(&mut own);
            for path in &archives {
                match Self::in_archive(path, &show(path), allowance, nesting + 1) {
                    Ok(inner) => found.absorb(inner),
                    Err(Error::Input { remedy, .. }) if remedy == refusal::FOLDERS_THAT_WORK => {}
                    Err(Error::Input { path, cause, remedy }) => found.runs.push(Run::failed(&path, cause, &remedy)),
                    Err(error) => return Err(error),
                }
            }
        } else {
            let is_unpacked =
                |path: &PathBuf| archive_stem(path).is_some_and(|stem| path.with_file_name(stem).is_dir());
            let unread = archives.iter().filter(|path| may_be_profile(path, &holding) && !is_unpacked(path));
            let warning = |path| {
                format!(
                    "{}: not read, because profiles lie unpacked beside it; give it as a path of its own",
                    show(path).display()
                )
            };
            found.warnings.extend(unread.map(|path| warning(path)));
        }

        for (path, cause) in unreadable {
            let cause = why_unreadable(&path, &cause);
            if may_be_profile(&path, &holding) {
                found.runs.push(Run::failed(&show(&path), cause, MAKE_READABLE));
            } else if !path.ends_with("lost+found") {
                found.warnings.push(format!("{}: not searched: {cause}", show(&path).display()));
            }
        }
        if found.runs.is_empty() {
            let none = || Error::input(shown, "there is no capture at or under it", refusal::FOLDERS_THAT_WORK);
            return Err(refused.into_iter().next().map_or_else(none, |(_, error)| error));
        }
        // An export with `-o` repeats the names of the profiles.
        let names: HashSet<_> = holding.iter().map(|path| name_of(path)).collect();
        for path in named.iter().filter(|path| !names.contains(&name_of(path))) {
            if !found.runs.iter().any(|run| run.shown.starts_with(show(path))) {
                found.runs.push(Run::failed(&show(path), EMPTY.0.into(), EMPTY.1));
            }
        }
        let old = refused.iter().filter(|(path, _)| name_of(path).starts_with("JOB"));
        found.warnings.extend(old.map(|(path, _)| {
            format!("{}: left out, because the raw data of CANN 5 or older is not read", show(path).display())
        }));
        Ok(found)
    }

    /// Leaves out exports that were written or copied beside their run, and files that make no run by themselves.
    fn drop_repeats(&mut self) {
        if self.runs.iter().any(Run::stands_alone) {
            self.runs.retain(Run::stands_alone);
        }
        let origin_of = |run: &Run| self.runs.iter().find(|origin| run.is_export_of(origin));
        let origins: Vec<_> = self.runs.iter().map(|run| run.is_exported().then(|| origin_of(run)).flatten()).collect();
        for (run, origin) in self.runs.iter().zip(&origins).filter_map(|(run, origin)| Some((run, (*origin)?))) {
            if name_of(&run.path) != name_of(&origin.path) {
                self.warnings.push(format!(
                    "{}: left out, because it repeats {}",
                    run.shown.display(),
                    origin.shown.display()
                ));
            }
        }
        let mut repeats = origins.iter().map(Option::is_some).collect::<Vec<_>>().into_iter();
        self.runs.retain(|_| repeats.next() == Some(false));
    }
}

/// Whether a folder has exported profiles, and no raw data.
pub fn holds_exports(root: &Path) -> bool {
    Walk::of(root).is_ok_and(|walk| !walk.runs.is_empty() && walk.runs.iter().all(Run::is_exported))
}

/// Files that were named on the command line are read without the others in their folder, but with what describes them.
fn with_companions(folder: &Path, mut files: Vec<ExportedFile>) -> Option<Run> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    files.extend(walk::descriptions_above(folder));
    if files.iter().any(|file| file.role == Role::Database && file.name.is_vendors()) {
        let analysis = ExportedFile::recognise(&folder.join("analysis.db"));
        files.extend(analysis.filter(|file| file.role == Role::Table(TableKind::AnalysisDatabase)));
    }
    Run::of_exports(None, files)
}
