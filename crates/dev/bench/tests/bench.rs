//! The benchmark, run on stand-ins whose behaviour is known.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Output};

/// Writes two megabytes into the capture, and fails if they are there already.
const TOOL: &str = "set -C; head -c 2000000 /dev/zero > \"${2#--output=}/table.csv\"";
const TAKES_100_MB: &str = "dd if=/dev/zero of=/dev/null bs=100000000 count=1";

fn script(folder: &Path, name: &str, body: &str) -> String {
    let path = folder.join(name);
    fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path.to_str().unwrap().into()
}

fn bench(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_npuprof-bench")).arg("--kernels=50").args(arguments).output().unwrap()
}

fn printed(arguments: &[&str]) -> String {
    let done = bench(arguments);
    assert!(done.status.success(), "{done:?}");
    String::from_utf8(done.stdout).unwrap()
}

/// The cells of the last row that begins so.
fn row<'a>(tables: &'a str, start: &str) -> Vec<&'a str> {
    let line = tables.lines().rfind(|line| line.starts_with(&format!("| {start}")));
    line.unwrap_or_else(|| panic!("{tables}")).split('|').map(str::trim).collect()
}

// One test, because a script cannot be run while another thread's child still has it open for writing.
#[test]
fn the_benchmark_measures_what_its_stand_ins_do() {
    let folder = tempfile::tempdir().unwrap();
    let tool = script(folder.path(), "tool", TOOL);
    let hungry = script(folder.path(), "hungry", &format!("{TAKES_100_MB}; {TOOL}"));
    a_peer_is_timed_with_all_its_processes_and_must_do_its_work(&tool);
    a_target_and_a_baseline_show_which_build_takes_more_memory(&tool, &hungry);
    an_endless_advisor_is_stopped_and_counted_at_its_limit(folder.path());
}

fn a_peer_is_timed_with_all_its_processes_and_must_do_its_work(tool: &str) {
    // Three processes hold 30 MB each while they wait for a reader.
    let three = "for n in 1 2 3; do dd if=/dev/zero bs=30000000 count=1 | sleep 1 & done; wait; exec \"$0\" \"$@\"";
    let tables = printed(&["small", "--runs=2", "--binary", tool, "--peer", &format!("sh -c '{three}' {tool}")]);
    let (row, megabytes) = (row(&tables, "Small capture"), |cell: &str| cell.trim_end_matches(" MB").parse::<f64>());
    assert_eq!(row[3], "2.00 MB", "{tables}");
    assert!(megabytes(row[6]).unwrap() < 30.0 && megabytes(row[10]).unwrap() > 90.0, "{tables}");

    for (peer, complaint) in [("true", "the peer wrote nothing"), ("false", "exit status: 1")] {
        let done = bench(&["small", "--runs=1", "--binary", tool, "--peer", peer]);
        assert!(!done.status.success() && String::from_utf8_lossy(&done.stderr).contains(complaint), "{done:?}");
    }
}

fn a_target_and_a_baseline_show_which_build_takes_more_memory(tool: &str, hungry: &str) {
    let tables = printed(&["text", "--runs=1", "--binary", hungry, "--baseline", tool, "--peer", tool]);
    let [titles, cells] = [0, 2].map(|line| tables.lines().nth(line).unwrap().split('|').map(str::trim).nth(11));
    assert!(titles == Some("Memory / baseline") && cells.unwrap().parse::<f64>().unwrap() > 2.0, "{tables}");
    let verdict = row(&tables, "Text export");
    assert_eq!([verdict[2], verdict[4]], ["1.5 times the floor, in 70 MB", "no"]);
}

fn an_endless_advisor_is_stopped_and_counted_at_its_limit(folder: &Path) {
    let findings =
        |python: &str| printed(&["findings", "--runs=1", "--advisor-limit=1", "--binary=true", "--python", python]);
    assert!(row(&findings("false"), "From raw data")[3].starts_with("Not measured"));

    let python = script(folder, "python", "[ -z \"$4\" ] || echo Name > \"$4/kernel_details.csv\"");
    script(folder, "msprof-analyze", "sleep 600 & echo $! > \"$0.worker\"; wait");
    let tables = findings(&python);
    assert!(tables.contains("The advisor was stopped after 1.00 s"), "{tables}");
    assert!(row(&tables, "From raw data")[3].starts_with("at least "), "{tables}");
    let worker = fs::read_to_string(folder.join("msprof-analyze.worker")).unwrap();
    assert!(!Path::new("/proc").join(worker.trim()).exists());
}
