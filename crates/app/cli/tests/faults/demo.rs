//! `npuprof demo`.

use std::path::Path;

use npuprof_format::layout::find_captures;
use tempfile::TempDir;

use crate::export::Export;
use crate::inputs::{contents, put};
use crate::support::command;

fn demo(folder: &Path, options: &str) -> Export {
    Export::by(command().arg("demo").arg(folder).args(options.split(' ')), folder)
}

#[test]
fn says_that_it_is_simulated_and_exports_every_rank() {
    let folder = TempDir::new().unwrap();
    let run = demo(&folder.path().join("new/demo"), "--kernels 50 --ranks 2");
    assert!(run.stdout.starts_with("Simulated 50 kernels"), "{run:#?}");
    let captures = find_captures(folder.path()).unwrap();
    let kernels: Vec<_> = captures.iter().map(|capture| run.at(capture).complete(&[]).kernels().len()).collect();
    assert_eq!(kernels, [50, 50]);
}

#[test]
fn a_seed_gives_the_same_bytes_whatever_demo_was_there_and_leaves_other_files_alone() {
    let [fresh, used, other] = [(); 3].map(|()| TempDir::new().unwrap());
    [&fresh, &used].iter().for_each(|folder| put(&folder.path().join("notes.txt"), "mine"));
    demo(used.path(), "--kernels 90 --seed 7");
    for (folder, seed) in [(&fresh, 7), (&used, 7), (&other, 8)] {
        assert_eq!(demo(folder.path(), &format!("--kernels 30 --seed {seed}")).code, 0);
    }
    let raw = |folder: &TempDir| {
        let files = contents(folder.path()).into_iter();
        files.filter(|(name, _)| name.contains("/data/")).map(|(_, bytes)| bytes).collect::<Vec<_>>()
    };
    assert!(raw(&fresh) == raw(&used) && raw(&fresh) != raw(&other));
    assert_eq!(contents(used.path())["notes.txt"], b"mine");
}

#[test]
fn sizes_that_cannot_work_are_refused_at_once() {
    let folder = TempDir::new().unwrap();
    for options in ["--kernels 0", "--kernels 99999999999", "--ranks 0", "--seed x"] {
        assert_eq!(demo(folder.path(), options).code, 2, "{options}");
    }
    let run = demo(folder.path(), "--kernels 100000000 --ranks 4096");
    assert!(run.code == 1 && run.stderr.contains("fewer --kernels"), "{run:#?}");
    assert!(contents(folder.path()).is_empty());
}
