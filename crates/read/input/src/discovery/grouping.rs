//! Sorts the exported files of one folder into runs, and picks from each run's files those that repeat no other.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use npuprof_base::Nanos;
use npuprof_tables::TableKind;

use super::file::{ExportedFile, Role};
use super::names::{is_block_table, rank_in};

/// The files of one run begin within this time of each other.
const NEAR: Nanos = 3_600_000_000_000;

type Files = Vec<ExportedFile>;

/// For a folder into which a user has put files of one run or of many, under any names.
pub fn split_into_runs(files: Files) -> Vec<Files> {
    let (traces, files): (Files, Files) = files.into_iter().partition(|file| file.role == Role::Kineto);
    let mut by_label = BTreeMap::<_, Files>::new();
    for file in without_minor_timelines(files) {
        // The tables of `msprof op` are named after their counters.
        let is_of_op = matches!(file.role, Role::Table(kind) if kind.is_of_opprof()) || is_block_table(&file.path);
        by_label.entry(if is_of_op { String::new() } else { file.name.label.clone() }).or_default().push(file);
    }
    let mut runs = Vec::<Files>::new();
    for files in by_label.into_values().flat_map(split_by_export) {
        match runs.iter_mut().find(|run| run.iter().any(|known| files.iter().any(|file| is_copy(known, file)))) {
            Some(run) => run.extend(files),
            None => runs.push(files),
        }
    }
    if are_parts_of_one(&runs) {
        runs = vec![runs.concat()];
    }
    runs.extend(traces.into_iter().map(|trace| vec![trace]));
    runs
}

fn is_copy(a: &ExportedFile, b: &ExportedFile) -> bool {
    let device = |file: &ExportedFile| file.table.as_ref().and_then(|table| table.device);
    let rank = |file: &ExportedFile| file.rank.or_else(|| rank_in(&file.name.label));
    let is_alike = a.role.is_main() && (a.role, a.start, device(a), rank(a)) == (b.role, b.start, device(b), rank(b));
    is_alike && a.start.is_some() && (a.bytes == b.bytes || a.name.word.is_some() || b.name.word.is_some())
}

/// msprof also writes small timelines, whose events the main one has too.
fn without_minor_timelines(mut files: Files) -> Files {
    let is_minor = |file: &ExportedFile| {
        file.role == Role::Timeline && matches!(file.name.word, Some("msprof_tx" | "step_trace" | "task_time"))
    };
    if files.iter().any(|file| file.role.is_main() && !is_minor(file)) {
        files.retain(|file| !is_minor(file));
    }
    files
}

/// Files whose names differ only in their time stamps are of several runs if their contents begin at different times.
fn split_by_export(files: Files) -> Vec<Files> {
    let firsts_of = |role| {
        let firsts = files.iter().filter(|file| file.role == role && file.name.slice.unwrap_or(0) == 0);
        firsts.filter_map(|file| Some((file.start?, file.name.stamp.unwrap_or(0)))).collect::<BTreeMap<_, _>>()
    };
    let roles = [Role::Table(TableKind::Kernels), Role::Timeline, Role::Database];
    let Some((role, stamps)) =
        roles.into_iter().map(|role| (role, firsts_of(role))).find(|(_, stamps)| stamps.len() > 1)
    else {
        return vec![files];
    };
    let mut runs = BTreeMap::<_, Files>::new();
    for file in files {
        let own = file.start.filter(|start| file.role == role && stamps.contains_key(start));
        let nearest = stamps.iter().min_by_key(|(_, stamp)| stamp.abs_diff(file.name.stamp.unwrap_or(0)));
        runs.entry(own.or(nearest.map(|(&start, _)| start))).or_default().push(file);
    }
    runs.into_values().collect()
}

/// Whether nothing speaks against it: no part is there twice, and all are of one rank and one time.
fn are_parts_of_one(runs: &[Files]) -> bool {
    let roles: Vec<_> = runs.iter().flat_map(|run| run.iter().map(|file| file.role).collect::<BTreeSet<_>>()).collect();
    let files = || runs.iter().flatten();
    let ranks: BTreeSet<_> = files().filter_map(|file| file.rank.or_else(|| rank_in(&file.name.label))).collect();
    let starts = || files().filter_map(|file| file.start);
    let spread = starts().max().zip(starts().min()).map_or(0, |(last, first)| last - first);
    runs.len() > 1 && roles.iter().collect::<BTreeSet<_>>().len() == roles.len() && ranks.len() <= 1 && spread < NEAR
}

/// Of the files of one run, leaves out earlier exports, copies, and what torch_npu made its own files from.
pub fn without_repeats(files: Files) -> Files {
    let mut by_role = BTreeMap::<_, Files>::new();
    without_minor_timelines(files).into_iter().for_each(|file| by_role.entry(file.role).or_default().push(file));
    by_role.into_iter().flat_map(|(role, files)| choose(role, files)).collect()
}

fn choose(role: Role, mut files: Files) -> Files {
    if matches!(role, Role::Damaged | Role::Health) || matches!(role, Role::Table(kind) if kind.is_of_opprof()) {
        return files;
    }
    let mut prefer = |is_better: fn(&ExportedFile) -> bool| {
        if files.iter().any(is_better) {
            files.retain(is_better);
        }
    };
    prefer(|file| file.name.is_vendors());
    prefer(|file| matches!(file.name.word, Some("kernel_details" | "trace_view" | "ascend_pytorch_profiler")));
    // An export of one iteration is smaller than one of the whole capture.
    files.sort_by_cached_key(|file| {
        (file.path.components().count(), Reverse((file.bytes, file.name.stamp)), file.path.clone())
    });
    let best = files[0].name.clone();
    let is_one_of_many = |file: &ExportedFile| match role {
        Role::Table(TableKind::Kernels | TableKind::MemoryUse | TableKind::Iterations) => {
            best.is_vendors() || best.label == file.name.label
        }
        _ => (&best.label, best.slice.is_some()) == (&file.name.label, file.name.slice.is_some()),
    };
    let mut seen = BTreeSet::new();
    files.retain(|file| {
        let word = file.name.word.filter(|_| role == Role::Table(TableKind::MemoryUse));
        is_one_of_many(file) && seen.insert((word, file.name.label.clone(), file.name.slice))
    });
    files.sort_by_key(|file| file.name.slice);
    files
}
