//! No sequence of exports, deletions of raw files, edits and failed writes loses an output that cannot be made again.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use crate::export::npuprof_after;
use crate::inputs::{contents, put};
use crate::keeping::{add_table, small_profile};
use crate::support::finish;

const COMMANDS: [&str; 9] = [
    "torch .",
    "torch . --force --allow-partial --compat cann8",
    "torch . --type db",
    "torch . --steps 1",
    "export .",
    "export . --force --format csv --compat cann8",
    "export . --format db,parquet,perfetto",
    "export . --format parquet,perfetto --force",
    "report .",
];

#[derive(Clone, Debug)]
enum Action {
    Run(&'static str),
    /// Under a limit on file sizes, which makes a write fail midway.
    RunOutOfSpace(&'static str),
    DeleteRawFile(Index),
    DeleteRawFolder(Index),
    CutRawFile(Index),
    EditOutput(Index),
}

fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
        8 => select(&COMMANDS[..]).prop_map(Action::Run),
        2 => select(&COMMANDS[..]).prop_map(Action::RunOutOfSpace),
        2 => any::<Index>().prop_map(Action::DeleteRawFile),
        1 => any::<Index>().prop_map(Action::DeleteRawFolder),
        1 => any::<Index>().prop_map(Action::CutRawFile),
        1 => any::<Index>().prop_map(Action::EditOutput),
    ]
}

/// A profile, and the test's own account of which outputs cannot be made again.
struct World {
    profile: PathBuf,
    raw: BTreeSet<String>,
    /// The content of each output that must survive, with the name that it had.
    irreplaceable: BTreeMap<Vec<u8>, String>,
    /// Raw data was damaged while there were outputs, or an output was edited.
    has_been_harmed: bool,
}

impl World {
    fn outputs(&self) -> BTreeMap<String, Vec<u8>> {
        let mut files = contents(&self.profile);
        files.retain(|name, _| !self.raw.contains(name) && !name.ends_with("capture_health.json"));
        // A report that comes out the same gets a new record of what it was made from.
        if let Some(page) = files.get_mut("npuprof_report.html") {
            let lines = page.split(|&byte| byte == b'\n').filter(|line| !line.starts_with(b"<meta name=\"npuprof"));
            *page = lines.collect::<Vec<_>>().join(&b'\n');
        }
        files
    }

    fn record_file(&self, index: Index) -> Option<String> {
        let has_records =
            |name: &&String| name.contains("/data/") && !name.ends_with(".done") || name.starts_with("FRAM");
        let is_there = |name: &&String| fs::metadata(self.profile.join(name)).is_ok_and(|file| file.len() > 0);
        let names: Vec<_> = self.raw.iter().filter(has_records).filter(is_there).collect();
        (!names.is_empty()).then(|| (*index.get(&names)).clone())
    }

    /// Damages a raw file. The outputs in the capture do not depend on `FRAMEWORK/`, and all others on everything.
    fn damage(&mut self, index: Index, harm: impl FnOnce(&Path)) {
        let Some(name) = self.record_file(index) else { return };
        let depends = |(output, _): &(String, _)| !(name.starts_with("FRAMEWORK") && output.starts_with("PROF_"));
        self.irreplaceable.extend(self.outputs().into_iter().filter(depends).map(|(output, bytes)| (bytes, output)));
        harm(&self.profile.join(name));
    }

    fn edit(&mut self, index: Index) {
        let outputs: Vec<_> = self.outputs().into_iter().collect();
        let Some((name, bytes)) = outputs.get(index.index(outputs.len().max(1))) else { return };
        let path = self.profile.join(name);
        if name.ends_with(".db") {
            add_table(&path)
        } else {
            put(&path, [&fs::read(&path).unwrap()[..], b"mine"].concat())
        }
        self.irreplaceable.remove(bytes);
        self.irreplaceable.insert(self.outputs()[name].clone(), name.clone());
    }

    fn inode(&self, name: &str) -> u64 {
        fs::metadata(self.profile.join(name)).unwrap().ino()
    }

    fn run(&mut self, setup: &str, line: &str) {
        let before = self.outputs();
        let inodes: BTreeMap<_, _> = before.keys().map(|name| (name, self.inode(name))).collect();
        let ran = finish(npuprof_after(setup).current_dir(&self.profile).args(line.split(' ')));
        assert!(matches!(ran.code, 0 | 1 | 3), "{line}: {}", ran.stderr);
        assert!(
            ran.code != 1 || line.contains(',') || self.outputs() == before,
            "{line} failed, and changed something"
        );
        // What can be made again must not be kept in the way either.
        assert!(self.has_been_harmed || !ran.stderr.contains(": kept"), "{line}: {}", ran.stderr);
        // A new file with the same bytes shows that the damage did not matter to it.
        for (name, bytes) in self.outputs() {
            if inodes.get(&name) != Some(&self.inode(&name)) {
                self.irreplaceable.remove(&bytes);
            }
        }
    }

    fn apply(&mut self, action: &Action) {
        match *action {
            Action::Run(line) => self.run("true", line),
            Action::RunOutOfSpace(line) => self.run("ulimit -f 30", line),
            Action::DeleteRawFile(index) => self.damage(index, |path| {
                fs::remove_file(path).unwrap();
                fs::remove_file(format!("{}.done", path.display())).ok();
            }),
            Action::DeleteRawFolder(index) => {
                self.damage(index, |path| fs::remove_dir_all(path.parent().unwrap()).unwrap())
            }
            Action::CutRawFile(index) => self.damage(index, |path| {
                let bytes = fs::read(path).unwrap();
                put(path, &bytes[..bytes.len() / 2]);
            }),
            Action::EditOutput(index) => self.edit(index),
        }
        self.has_been_harmed |= !self.irreplaceable.is_empty();
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("PROPTEST_CASES").map_or(12, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        max_shrink_iters: 40,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_sequence_loses_an_output_that_cannot_be_made_again(actions in prop::collection::vec(action(), 8..14)) {
        let folder = TempDir::new().unwrap();
        let profile = small_profile(folder.path(), 1);
        let raw = contents(&profile).into_keys().collect();
        let mut world = World { raw, profile, irreplaceable: BTreeMap::new(), has_been_harmed: false };
        for action in &actions {
            world.apply(action);
            let present: BTreeSet<_> = world.outputs().into_values().collect();
            let lost = world.irreplaceable.iter().find(|(bytes, _)| !present.contains(*bytes)).map(|(_, name)| name);
            prop_assert_eq!(lost, None, "after {:?}", action);
        }
    }
}
