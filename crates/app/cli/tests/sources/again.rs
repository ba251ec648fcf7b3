//! A second run over a parent folder, and `--watch`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::support::{Exported, command, npuprof};

/// Two captures that are already exported.
fn ranks(folder: &Path) -> Vec<PathBuf> {
    npuprof("demo DIR --kernels 100 --ranks 2", folder).exits(0);
    let mut ranks: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    ranks.sort();
    ranks
}

#[test]
fn only_what_has_changed_is_redone() {
    let folder = tempfile::tempdir().unwrap();
    let ranks = ranks(folder.path());
    let skipped =
        |line: &str| npuprof(line, folder.path()).exits(0).stdout.matches("skipped as unchanged (--force").count();
    assert_eq!(skipped("export DIR"), 2);
    fs::remove_file(Exported(ranks[0].clone()).file("op_summary", "csv")).unwrap();
    assert_eq!(skipped("export DIR"), 1);
    assert!(Exported(ranks[0].clone()).find("op_summary", "csv").is_some());
    fs::write(ranks[1].join("host/data/newer.slice_0"), "more").unwrap();
    assert_eq!(skipped("export DIR"), 1);
    assert_eq!([skipped("export DIR"), skipped("export DIR --force"), skipped("export DIR --compat cann8")], [2, 0, 0]);
}

#[test]
fn an_export_from_before_the_damage_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let exported = Exported(ranks(folder.path()).remove(0));
    let whole = exported.file("op_summary", "csv");
    fs::File::options()
        .write(true)
        .open(exported.0.join("device_0/data/stars_soc.data.0.slice_0"))
        .unwrap()
        .set_len(1000)
        .unwrap();
    npuprof("export DIR", &exported.0).exits(3);
    let partial = exported.file("op_summary", "csv");
    npuprof("export DIR", &exported.0).exits(3);
    assert!(whole.exists() && !partial.exists());
}

#[test]
fn watching_takes_a_capture_only_when_it_is_complete_and_again_when_more_arrives() {
    let (source, watched) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let ranks = ranks(source.path());
    let [running, ended] = ["a_running", "b_ended"].map(|name| watched.path().join(name));
    let (end_info, kept) = (running.join("host/end_info"), source.path().join("end_info"));
    fs::rename(&ranks[0], &running).unwrap();
    fs::rename(&end_info, &kept).unwrap();
    let mut watcher = command()
        .args(["export", "--watch", "--format=db"])
        .arg(watched.path())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(watcher.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut taken = lines.filter_map(|line| Some(PathBuf::from(line.split_once(": complete")?.0)));
    fs::rename(&ranks[1], &ended).unwrap();
    let first = taken.next();
    fs::rename(&kept, &end_info).unwrap();
    let second = taken.next();
    fs::write(ended.join("host/data/newer.slice_0"), "after a pause in the copy").unwrap();
    let third = taken.next();
    // SAFETY: the call takes no pointer, and the process is our child.
    unsafe { libc::kill(watcher.id() as i32, libc::SIGINT) };
    assert_eq!(watcher.wait().unwrap().code(), Some(0));
    assert_eq!([first, second, third], [&ended, &running, &ended].map(|path| Some(path.clone())));
}
