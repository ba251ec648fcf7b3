//! Captures that went through Windows, git or an archive, or that lie in a shared folder.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use npuprof_sim::Job;

use crate::export::{BINARY, Export, OUTPUT_FOLDER, npuprof_after};
use crate::inputs::{Input, TASK_LOG, contents, put};

fn small_job() -> Input {
    Input::of(&Job { kernels: 20, ..Job::default() }).0
}

/// Asserts that the tables stay the same when `change` is made to every text file.
fn assert_text_may_change(change: impl Fn(&str) -> String) {
    let tables = |export: &Export| ["op_summary", "api_statistic", "task_time"].map(|name| export.table(name));
    let (sound, input) = (small_job(), small_job());
    for (name, bytes) in contents(&input.path) {
        if !name.ends_with(".slice_0") || name.contains("_dic") {
            put(&input.path.join(name), change(str::from_utf8(&bytes).unwrap()));
        }
    }
    let export = Export::of(&input.path).complete(&["long-file"]);
    assert_eq!(tables(&export), tables(&Export::of(&sound.path)));
    assert_eq!(export.kernels(), input.kernels);
}

#[test]
fn text_files_may_end_their_lines_in_crlf() {
    assert_text_may_change(|text| text.replace('\n', "\r\n"));
}

#[test]
fn text_files_may_begin_with_a_byte_order_mark() {
    assert_text_may_change(|text| format!("\u{feff}{text}"));
}

#[test]
fn a_binary_file_whose_line_ends_were_converted_is_not_called_complete() {
    let input = Input::plain(200);
    input.edit(TASK_LOG, |bytes| *bytes = bytes.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]));
    let export = Export::of(&input.path);
    assert_eq!(export.code, 3, "{export:#?}");
    assert!(export.kernels().iter().filter(|kernel| input.kernels.contains(kernel)).count() > 150);
}

#[test]
fn empty_files_and_done_files_may_be_lost() {
    let input = small_job();
    put(&input.path.join("device_0/data/aicpu.data.0.slice_0.done"), "filesize:0\n");
    assert_eq!(Export::of(&input.path).complete(&[]).kernels(), input.kernels);

    let input = small_job();
    let done_files = contents(&input.path).into_keys().filter(|name| name.ends_with(".done"));
    done_files.for_each(|name| fs::remove_file(input.path.join(name)).unwrap());
    assert_eq!(Export::of(&input.path).complete(&[]).kernels(), input.kernels);
}

#[test]
fn what_macos_adds_to_an_archive_is_ignored() {
    let input = small_job();
    let shadow = input.folder.path().join("__MACOSX").join(input.path.file_name().unwrap());
    for name in contents(&input.path).keys() {
        let (folder, file) = name.rsplit_once('/').unwrap();
        for root in [&input.path, &shadow] {
            put(&root.join(folder).join(format!("._{file}")), b"\0\x05\x16\x07\0\x02\0\0Mac OS X");
        }
    }
    put(&input.path.join("host/data/.DS_Store"), "Bud1");
    assert_eq!(Export::of(input.folder.path()).at(&input.path).complete(&[]).kernels(), input.kernels);
    assert!(!shadow.join(OUTPUT_FOLDER).exists());
}

#[test]
fn a_capture_may_have_any_name() {
    use std::os::unix::ffi::OsStrExt;
    for name in [&b"run 2 (copy), \"slow\""[..], "性能数据".as_bytes(), b"gbk-\xd0\xd4\xc4\xdc", b"host"] {
        let input = Input::plain(2);
        let renamed = input.folder.path().join("deep/er").join(std::ffi::OsStr::from_bytes(name));
        fs::create_dir_all(renamed.parent().unwrap()).unwrap();
        fs::rename(&input.path, &renamed).unwrap();
        assert_eq!(Export::of(input.folder.path()).at(&renamed).complete(&[]).kernels(), input.kernels);
    }
}

#[test]
fn a_renamed_device_folder_keeps_its_kernels() {
    let input = Input::plain(3);
    fs::rename(input.path.join("device_0"), input.path.join("device_4")).unwrap();
    assert_eq!(Export::of(&input.path).kernels(), input.kernels);
}

#[test]
fn links_that_loop_or_repeat_give_one_export() {
    let input = Input::plain(3);
    let parent = input.folder.path();
    for (target, link) in [(".", "loop"), ("self", "self"), ("PROF_1", "latest"), ("../..", "PROF_1/host/data/up")] {
        symlink(target, parent.join(link)).unwrap();
    }
    let export = Export::by(npuprof_after(":").arg("export").arg(parent), &input.path);
    assert_eq!((export.code, export.kernels()), (0, input.kernels));
    assert!(!export.stdout.contains("latest") && !export.stdout.contains("loop"), "{}", export.stdout);
}

fn chmod(mode: &str, path: &Path) {
    assert!(Command::new("chmod").args(["-R", mode]).arg(path).status().unwrap().success());
}

#[test]
fn a_read_only_capture_is_refused_with_advice_that_works() {
    const NOBODY: u32 = 65_534;
    let input = Input::plain(3);
    let (binary, out) = (input.folder.path().join("npuprof"), input.folder.path().join("out"));
    // Another process copies it: one that we had open for writing could be busy when it is run.
    assert!(Command::new("cp").arg(BINARY).arg(&binary).status().unwrap().success());
    chmod("a+rwX", input.folder.path());
    chmod("a+rx", &binary);
    chmod("a-w", &input.path);
    let export = |options: &[&Path]| {
        let mut command = Command::new(&binary);
        // Permissions do not stop root.
        if fs::metadata(&binary).unwrap().uid() == 0 {
            command.uid(NOBODY).gid(NOBODY);
        }
        Export::by(command.arg("export").arg(&input.path).args(options), &out)
    };
    let (refused, elsewhere) = (export(&[]), export(&["-o".as_ref(), &out]));
    chmod("u+w", &input.path);
    assert!(refused.code == 1 && refused.stderr.contains("-o OUT"), "{refused:#?}");
    assert_eq!(elsewhere.complete(&[]).kernels(), input.kernels);
}

#[test]
fn outputs_honour_the_umask() {
    for (mask, file_mode, folder_mode) in [("002", 0o664, 0o775), ("077", 0o600, 0o700)] {
        let input = Input::plain(2);
        let raw = contents(&input.path);
        for line in ["export .", "export . --format=parquet,perfetto", "report .", "bundle --profile ."] {
            let mut command = npuprof_after(&format!("umask {mask}"));
            assert_eq!(
                Export::by(command.current_dir(&input.path).args(line.split(' ')), &input.path).code,
                0,
                "{line}"
            );
        }
        let mode = |name: &str| fs::metadata(input.path.join(name)).unwrap().mode() & 0o777;
        assert_eq!(mode(OUTPUT_FOLDER), folder_mode);
        for name in contents(&input.path).keys().filter(|name| !raw.contains_key(*name)) {
            assert_eq!(mode(name), file_mode, "{name}");
        }
    }
}

#[test]
fn the_vendor_s_earlier_outputs_are_neither_read_nor_harmed() {
    let input = Input::plain(3);
    let theirs = [
        "host/sqlite/runtime.db",
        "device_0/sqlite/ascend_task.db",
        "device_0/data/all_file.complete",
        "mindstudio_profiler_log/collection_host.log",
        "mindstudio_profiler_output/op_summary_20240101000000.csv",
        "msprof_20240101000000.db",
    ];
    theirs.iter().for_each(|name| put(&input.path.join(name), "theirs"));
    let export = Export::of(&input.path).complete(&[]);
    for name in theirs {
        assert_eq!(fs::read(input.path.join(name)).unwrap(), b"theirs", "{name}");
        fs::remove_file(input.path.join(name)).unwrap();
    }
    assert_eq!(export.kernels(), input.kernels);
}
