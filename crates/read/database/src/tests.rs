//! A small profile, whole and with parts missing.

use npuprof_model::{Quantity, TaskKind};
use tempfile::TempDir;

use super::*;

const START: i64 = 1_736_414_119_000_000_000;

/// A folder with `profile.db`, after some more statements.
fn written(changes: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let connection = rusqlite::Connection::open(folder.path().join("profile.db")).unwrap();
    connection.execute_batch(&[include_str!("../tests/profile.sql"), changes].concat()).unwrap();
    folder
}

fn trace_in(folder: &TempDir) -> Result<Trace, Error> {
    let mut trace = Trace::new(Default::default(), Default::default(), Health::new(folder.path()));
    read(&folder.path().join("profile.db"), Needs::ALL, &mut trace)?;
    trace.finish();
    Ok(trace)
}

fn losses(trace: &Trace) -> Vec<String> {
    trace.health.report().losses().map(|finding| finding.code.clone()).collect()
}

fn lineage(trace: &Trace) -> Vec<&str> {
    let spans = trace.host.lineage(trace.devices[0].kernels[0].launched.cause.unwrap());
    spans.map(|span| &trace.strings[trace.host.kind(span).name]).collect()
}

#[test]
fn a_database_gives_all_that_it_has() {
    let folder = written("");
    assert_eq!(
        sniff(&folder.path().join("profile.db")).unwrap(),
        Some(Stated { rank: Some(5), start: Some(START + 1) })
    );
    let trace = trace_in(&folder).unwrap();
    let ([device], text) = (&trace.devices[..], |sym| &trace.strings[sym]) else { panic!("one device") };
    let op = trace.op(&device.kernels[0]);
    assert_eq!((device.id, op.op_type.map(text), op.blocks, losses(&trace).len()), (2, Some("MatMul"), 20, 0));
    assert_eq!(lineage(&trace), ["launch", "Dequeue@aclnnMm", "Enqueue", "aten::mm", "Linear_0"]);
    let operator = trace.host.kinds().iter().find(|kind| text(kind.name) == "aten::mm").unwrap();
    assert_eq!((&operator.inputs.shapes, text(operator.inputs.data_types[0])), (&op.inputs.shapes, "float"));
    assert_eq!(trace.host.stack(operator.stack.unwrap())[0].line, 12);

    let counters: Vec<_> =
        device.counters.all.iter().map(|one| format!("{} {:?}", text(one.name), one.values)).collect();
    assert_eq!(counters, ["aicore_time(us) [0.18, 0.09]", "aic_mac_ratio [0.5, 0.25]", "aiv_vec_ratio [NaN, NaN]"]);
    let send = &device.collectives[0];
    assert_eq!((send.group.map(text), send.peer, send.link_bytes), (Some(&*trace.groups[0].key), Some(1), Some(4096)));
    assert_eq!(device.tasks.iter().map(|task| task.kind).collect::<Vec<_>>(), [TaskKind::Transfer]);
    assert_eq!((device.steps[0].id, device.steps[0].window.end), (3, START + 2100));
    assert_eq!((trace.markers[0].runs[0].span.duration(), device.allocations[0].bytes), (30, 512));
    let last = |wanted| {
        device.series.iter().find(|series| series.quantity.name(&trace.strings) == wanted).unwrap().points[0].1
    };
    let names = [Quantity::Frequency.name(&trace.strings), "PyTorch reserved", "Application", "HBM 0 read (MB/s)"];
    assert_eq!(names.map(last), [1650.0, 2048.0, 4096.0, 3.0]);
}

#[test]
fn a_kernel_finds_its_operator_without_the_calls() {
    assert_eq!(lineage(&trace_in(&written("DROP TABLE CANN_API")).unwrap()), ["aten::mm", "Linear_0"]);
}

#[test]
fn a_row_without_a_time_and_an_unmerged_log_are_losses() {
    let trace = trace_in(&written("UPDATE TASK SET startNs = 'soon' WHERE rowid = 1")).unwrap();
    assert_eq!((trace.devices[0].kernels.len(), losses(&trace)), (1, vec!["bad-database-rows".into()]));

    let folder = written("PRAGMA journal_mode = WAL");
    assert_eq!(losses(&trace_in(&folder).unwrap()), [""; 0]);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1, "reading left a file behind");
    let writer = rusqlite::Connection::open(folder.path().join("profile.db")).unwrap();
    writer.execute_batch("DELETE FROM HBM").unwrap();
    assert_eq!(losses(&trace_in(&folder).unwrap()), ["unmerged-database-log"]);
}

#[test]
fn another_kind_of_file_is_refused() {
    let folder = written(&TELLING_TABLES.map(|table| format!("DROP TABLE {table};")).concat());
    let path = folder.path().join("profile.db");
    let cause = || trace_in(&folder).err().unwrap().to_string();
    assert!(sniff(&path).unwrap().is_none() && cause().contains("has no table of tasks or calls"));
    std::fs::write(&path, "text").unwrap();
    assert!(sniff(&path).unwrap().is_none() && cause().contains("no SQLite database"));
}
