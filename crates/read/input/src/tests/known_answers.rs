//! Real exported profiles, against figures that were computed from the same files with other tools.

use std::path::PathBuf;

use npuprof_base::Progress;
use npuprof_base::health::Status;
use npuprof_model::{Activity, Fact, Nanos, Needs, Quantity, Source, Trace};

use crate::Input;

fn load(case: &str, below: &str) -> Vec<Trace> {
    let root = PathBuf::from(std::env::var_os("NPUPROF_EXPORTS").expect("NPUPROF_EXPORTS names the exported profiles"));
    let inputs = Input::find(&root.join(case).join("input").join(below)).unwrap();
    assert_eq!(Input::mixture(&inputs), None);
    let traces: Vec<_> = inputs.iter().map(|input| input.load(Needs::ALL, &Progress::default()).unwrap()).collect();
    traces.iter().for_each(|trace| assert_eq!(trace.health.report().status, Status::Complete));
    traces
}

fn millis(nanos: Nanos) -> i64 {
    (nanos + 500_000) / 1_000_000
}

#[test]
#[ignore = "needs NPUPROF_EXPORTS"]
fn megatron_has_four_ranks_of_which_two_have_kernels() {
    let traces = load("megatron-pp2-dp2", "");
    let describe = |trace: &Trace| {
        let ([device], strings) = (&trace.devices[..], &trace.strings) else { panic!("it has several devices") };
        let time = Activity::of(device).of_step(&device.steps[0]);
        let sent = device.collectives.iter().filter(|collective| strings[collective.name].contains("batchSendRecv"));
        let roles = sent
            .clone()
            .map(|collective| trace.groups.iter().find(|group| group.key == strings[collective.group.unwrap()]));
        assert!(roles.into_iter().all(|group| group.unwrap().role == "pp"));
        assert!(
            device
                .collectives
                .iter()
                .all(|collective| device.steps[0].window.overlap(collective.span) == collective.span.duration())
        );
        let times = [time.duration_ns, time.computing_ns, sent.map(|collective| collective.span.duration()).sum()];
        (
            trace.id.rank,
            device.id,
            device.steps[0].id,
            device.kernels.len(),
            device.collectives.len(),
            times.map(millis),
        )
    };
    let expected = [
        (0, 0, 13, 2448, 15, [810, 231, 314]),
        (1, 1, 13, 0, 15, [810, 231, 323]),
        (2, 4, 13, 2564, 23, [810, 400, 73]),
        (3, 5, 13, 0, 23, [810, 401, 75]),
    ];
    assert_eq!(traces.iter().map(describe).collect::<Vec<_>>(), expected);
    assert!(traces[0].has.contains(Fact::KernelShapes) && !traces[1].has.contains(Fact::Kernels));

    let (first, device) = (&traces[0], &traces[0].devices[0]);
    let products = device
        .kernels
        .iter()
        .filter(|kernel| first.op(kernel).op_type.is_some_and(|name| &first.strings[name] == "MatMulV3"));
    assert_eq!((products.clone().count(), millis(products.map(|kernel| kernel.span.duration()).sum())), (280, 48));
    assert_eq!((device.hardware.cube_cores, device.hardware.mhz), (Some(20), Some(1650.0)));

    let series =
        traces[2].devices[0].series.iter().find(|series| matches!(series.quantity, Quantity::Allocated(_))).unwrap();
    assert_eq!((series.points.iter().map(|&(_, bytes)| bytes).fold(0.0, f64::max) / 1_048_576.0).round(), 10_818.0);
}

#[test]
#[ignore = "needs NPUPROF_EXPORTS"]
fn analysis_db_gives_what_the_text_files_give() {
    let facts = |trace: &Trace| {
        let device = &trace.devices[0];
        let mut sizes: Vec<_> = device
            .collectives
            .iter()
            .map(|collective| (trace.strings[collective.name].to_owned(), collective.link_bytes))
            .collect();
        sizes.sort();
        let links: Vec<_> = device.traffic.iter().map(|link| (link.from, link.to, link.bytes)).collect();
        (trace.id.rank, device.steps[0].stated.unwrap().computing_ns, sizes, links)
    };
    let database = load("megatron-pp2-dp2", "rank_3_ascend_pt/ASCEND_PROFILER_OUTPUT/analysis.db");
    assert_eq!(facts(&database[0]), facts(&load("megatron-pp2-dp2", "rank_3_ascend_pt")[0]));
}

#[test]
#[ignore = "needs NPUPROF_EXPORTS"]
fn one_kernel_under_msprof_and_one_under_msprof_op() {
    let describe = |case| {
        let [trace] = &load(case, "")[..] else { panic!("{case} is one run") };
        let ([kernel], device) = (&trace.devices[0].kernels[..], &trace.devices[0]) else {
            panic!("{case} has one kernel")
        };
        (
            trace.id.source,
            kernel.span.duration(),
            device.counters.blocks.len(),
            device.hardware.mhz,
            device.hardware.peak_flops,
        )
    };
    assert_eq!(describe("matmul-msprof"), (Source::Text, 7840, 0, Some(1800.0), None));
    assert_eq!(describe("gemv-opprof"), (Source::Opprof, 494_240, 60, Some(1800.0), None));
}
