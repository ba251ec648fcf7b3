//! The benchmark, run on stand-ins whose behaviour is known.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output};

/// Writes two megabytes into the capture, and fails if they are there already.
const TOOL: &str = "#!/bin/sh\nset -C; head -c 2000000 /dev/zero > \"${2#--output=}/table.csv\"\n";

// One test, because a script cannot be run while another thread's child still has it open for writing.
#[test]
fn times_both_tools_on_fresh_copies_and_refuses_a_peer_that_did_no_work() {
    let folder = tempfile::tempdir().unwrap();
    let tool = folder.path().join("tool");
    fs::write(&tool, TOOL).unwrap();
    fs::set_permissions(&tool, fs::Permissions::from_mode(0o755)).unwrap();
    let bench = |peer: &str| -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_npuprof-bench"));
        command.args(["small", "--runs=2", "--peer", peer, "--binary"]).arg(&tool).output().unwrap()
    };

    // Three processes hold 30 MB each while they wait for a reader.
    let hungry = "for n in 1 2 3; do dd if=/dev/zero bs=30000000 count=1 | sleep 1 & done; wait; exec \"$0\" \"$@\"";
    let table = String::from_utf8(bench(&format!("sh -c '{hungry}' {}", tool.display())).stdout).unwrap();
    let row: Vec<_> = table.lines().nth(2).unwrap().split('|').map(str::trim).collect();
    assert_eq!((row[1], row[3]), ("Small capture", "2.00 MB"), "{table}");
    let megabytes = |cell: &str| cell.trim_end_matches(" MB").parse::<f64>().unwrap();
    assert!(megabytes(row[6]) < 30.0 && megabytes(row[10]) > 90.0, "{table}");

    let mut command = Command::new(env!("CARGO_BIN_EXE_npuprof-bench"));
    let slow = folder.path().join("slow");
    fs::write(&slow, TOOL.replace("set -C", "dd if=/dev/zero of=/dev/null bs=60000000 count=1")).unwrap();
    fs::set_permissions(&slow, fs::Permissions::from_mode(0o755)).unwrap();
    let done =
        command.args(["small", "--runs=1", "--baseline"]).arg(&slow).arg("--binary").arg(&tool).output().unwrap();
    let table = String::from_utf8(done.stdout).unwrap();
    let [titles, row] =
        [0, 2].map(|line| table.lines().nth(line).unwrap().split('|').map(str::trim).collect::<Vec<_>>());
    assert!(titles[11] == "Memory / baseline" && row[11].parse::<f64>().unwrap() < 0.5, "{table}");

    for (peer, complaint) in [("true", "the peer wrote nothing"), ("false", "exit status: 1")] {
        let done = bench(peer);
        assert!(!done.status.success() && String::from_utf8_lossy(&done.stderr).contains(complaint), "{done:?}");
    }
}
