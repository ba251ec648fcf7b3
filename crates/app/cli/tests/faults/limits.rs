//! Sizes, counts and depths far past real use, under a cap on memory.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;

use npuprof_format::host::{Header, level};
use npuprof_sim::{Job, Setup, Span, TaskKind, US};

use crate::export::{Export, npuprof_after};
use crate::inputs::{Input, STREAM, TASK_LOG, launch_in, put};

/// An export that cannot have more than 512 MiB.
pub fn capped_export(capture: &Path) -> Export {
    Export::by(npuprof_after("ulimit -d 524288").args(["export", "-j2"]).arg(capture), capture)
}

/// Makes a file longer without using the disk.
fn stretch(path: &Path, bytes: u64) -> File {
    let file = File::options().write(true).open(path).unwrap();
    file.set_len(bytes).unwrap();
    file
}

#[test]
fn a_data_file_of_more_than_10_gib_is_read_to_its_end() {
    const FAR: u64 = 11 << 30;
    let input = Input::plain(10);
    let records = fs::read(input.path.join(TASK_LOG)).unwrap();
    input.rewrite(TASK_LOG, |bytes| bytes.truncate(640));
    stretch(&input.path.join(TASK_LOG), FAR).write_all_at(&records[640..], FAR).unwrap();
    let export = capped_export(&input.path);
    assert_eq!(export.lost("zeros", TASK_LOG), Some(640));
    assert_eq!(export.kernels(), input.kernels);
}

#[test]
fn metadata_that_is_huge_or_nested_deep_or_a_pipe_is_refused_and_replaced() {
    let input = Input::plain(2);
    stretch(&input.path.join("host/info.json"), 8 << 30);
    put(&input.path.join("host/sample.json"), format!("{{\"a\":{}", "[".repeat(200_000)));
    input.remove("host/start_info");
    assert!(Command::new("mkfifo").arg(input.path.join("host/start_info")).status().unwrap().success());
    let export = capped_export(&input.path).complete(&["metadata-borrowed"]);
    assert_eq!(export.kernels(), input.kernels);
    assert!(export.health().to_string().contains("larger than the limit"), "{:#}", export.health());
}

#[test]
fn a_dictionary_that_is_larger_than_memory_is_a_loss() {
    for bytes in [300 << 20, 8 << 30] {
        let (input, file) = (Input::plain(2), "host/data/unaging.additional.hash_dic.slice_0");
        stretch(&input.path.join(file), bytes);
        let export = capped_export(&input.path);
        assert!(export.code == 3 && export.stderr.contains(file), "{export:#?}");
        assert_eq!(export.kernels().len(), 2);
    }
}

#[test]
fn any_cap_on_address_space_ends_in_outputs_or_in_a_clear_error() {
    let (input, _) = Input::of(&Job { kernels: 20_000, counters: false, l2_cache: false, ..Job::default() });
    let capped = |megabytes: u32, word| {
        let mut command = npuprof_after(&format!("ulimit -v {}", megabytes << 10));
        Export::by(command.args([word, "-j2"]).arg(&input.path), &input.path)
    };
    let starts = |&megabytes: &u32| capped(megabytes, "--help").code == 0;
    for (refusals, megabytes) in (16..2000).step_by(3).skip_while(|megabytes| !starts(megabytes)).enumerate() {
        let export = capped(megabytes, "export");
        if export.code == 0 {
            assert!(refusals > 0 && export.kernels() == input.kernels, "{refusals} refusals");
            return;
        }
        assert!(export.code == 1 && export.stderr.contains("error: out of memory"), "{megabytes} MiB: {export:#?}");
        assert!(export.files("op_summary", "csv").is_empty());
    }
    panic!("no cap was large enough");
}

#[test]
fn an_export_needs_no_second_thread() {
    let input = Input::plain(3);
    // No thread gets a stack as large as this.
    let mut command = npuprof_after("ulimit -v 2000000; export RUST_MIN_STACK=4000000000");
    let export = Export::by(command.arg("export").arg(&input.path), &input.path);
    assert_eq!(export.complete(&[]).kernels(), input.kernels);
}

#[test]
fn a_length_field_past_the_end_of_its_file_is_a_loss() {
    let stem = "unaging.variable.capture_op_info";
    let input = Input::scripted(Setup::default(), |script| {
        script.kernel(0);
        script.capture.append_host(stem, &Header::new(level::RUNTIME, 805, 1, u32::MAX, 0));
    });
    let export = capped_export(&input.path);
    export.lost("garbage", stem);
    assert_eq!(export.kernels(), input.kernels);
}

#[test]
fn counts_of_four_billion_in_records_allocate_nothing() {
    // Each is the offset of a count in the file's first record.
    let counts = [
        ("host/data/aging.additional.tensor_info.slice_0", 32),
        ("host/data/aging.additional.context_id_info.slice_0", 32),
        ("host/data/aging.additional.context_id_info.slice_0", 256 + 40),
        ("host/data/aging.compact.memcpy_info.slice_0", 28),
        ("host/data/aging.compact.node_basic_info.slice_0", 44),
        ("device_0/data/lpmFreqConv.data.0.slice_0", 0),
    ];
    let (input, _) = Input::of(&Job { kernels: 10, ranks: 2, ..Job::default() });
    counts.iter().for_each(|&(file, at)| input.edit(file, |bytes| bytes[at..at + 4].fill(0xFE)));
    let export = capped_export(&input.path);
    assert!(matches!(export.code, 0 | 3), "{export:#?}");
    let kernels = export.kernels();
    assert_eq!(input.kernels.iter().find(|kernel| !kernels.contains(kernel) && !kernel.name.contains("Flash")), None);
}

#[test]
fn calls_nested_thousands_deep_need_no_deep_stack() {
    let input = Input::scripted(Setup::default(), |script| {
        script.kernel(0);
        let launch = launch_in(0);
        for depth in 1..=10_000 {
            let around = Span { start: launch.start - 10 * depth, end: launch.end + 10 * depth };
            script.capture.call(level::ACL, "aclopExecute", around);
        }
    });
    assert_eq!(capped_export(&input.path).complete(&[]).kernels(), input.kernels);
}

#[test]
#[ignore = "takes a release build to be quick"]
fn a_table_is_sliced_at_a_million_rows() {
    let input = Input::scripted(Setup::default(), |script| {
        for time in (1..=1_000_003).map(|place| place * 4 * US) {
            script.capture.task(TaskKind::EVENT_RECORD, STREAM, time, Span::new(time + US, US));
        }
    });
    let export = Export::with(&input.path, &["--format", "csv"]).complete(&[]);
    let slices: Vec<_> =
        export.files("task_time", "csv").iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    assert_eq!(slices.iter().map(|text| text.lines().count() - 1).collect::<Vec<_>>(), [1_000_000, 3]);
    assert_eq!(slices[0].lines().next(), slices[1].lines().next());
}
