//! Sound captures: every output says what happened.

use std::collections::BTreeMap;

use npuprof_sim::{ASCEND_310B, ASCEND_310P, ASCEND_910A, ASCEND_950, Core, Job, Setup, Tensor};

use crate::export::{Export, Kernel, nanos_of, sorted};
use crate::inputs::{Input, epoch, kernels_of, run_in};
use crate::support::{Row, nanos};

fn number(row: &Row, column: &str) -> f64 {
    row[column].trim().parse().unwrap_or_else(|_| panic!("{column} is no number: {row:?}"))
}

#[test]
fn kernels_are_those_that_ran_on_every_chip() {
    // Two of the chips' counters cannot express the job's times exactly.
    let chips = [(Job::default().hardware, 0), (ASCEND_910A, 0), (ASCEND_950, 0), (ASCEND_310P, 27), (ASCEND_310B, 21)];
    for (hardware, tick) in chips {
        let (input, _) = Input::of(&Job { hardware, ranks: 2, kernels: 120, ..Job::default() });
        let shown = Export::of(&input.path).complete(&[]).kernels();
        assert_eq!(shown.len(), 120, "on {}", hardware.chip().name);
        for (shown, truth) in shown.iter().zip(&input.kernels) {
            let close = (shown.start - truth.start).abs().max((shown.duration - truth.duration).abs()) <= tick;
            let same = *truth == Kernel { start: truth.start, duration: truth.duration, ..shown.clone() };
            assert!(close && same, "on {}: {shown:?} is not {truth:?}", hardware.chip().name);
        }
    }
}

#[test]
fn op_summary_has_each_kernel_s_operator_and_counters() {
    let (input, rank) = Input::of(&Job::default());
    let rows = Export::of(&input.path).table("op_summary");
    let shapes = |tensors: &[Tensor]| {
        let shape = |tensor: &Tensor| tensor.shape.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
        format!("\"{}\"", tensors.iter().map(shape).collect::<Vec<_>>().join(";"))
    };
    for (task, operator) in rank.kernels() {
        let row = rows.iter().find(|row| nanos(&row["Task Start Time(us)"]) == rank.epoch(task.run.start)).unwrap();
        assert_eq!((&*row["OP Type"], &*row["Task Type"]), (&*operator.op_type, operator.core.name()));
        assert_eq!(row["Input Shapes"], shapes(&operator.inputs));
        assert_eq!(row["Output Shapes"], shapes(&operator.outputs));
        let Some([leading, helping]) = task.counters else { continue };
        let blocks = [operator.blocks, operator.blocks * operator.ratio].map(f64::from);
        assert_eq!([number(row, "Block Num"), number(row, "Mix Block Num")], blocks);
        let [cube, vector] = if operator.core.leads_on_vector() { [helping, leading] } else { [leading, helping] };
        assert_eq!(number(row, "aic_total_cycles"), cube.cycles as f64);
        assert_eq!(number(row, "aiv_total_cycles"), vector.cycles as f64);
        if operator.core == Core::Vector {
            let busy = vector.events[0] as f64 / vector.cycles as f64;
            assert!((number(row, "aiv_vec_ratio") - busy).abs() < 0.001, "{busy}: {row:?}");
        }
    }
}

/// Asserts that `rows` hold the count, sum, least and greatest of each name's durations.
fn assert_statistics<'a>(rows: &[Row], columns: [&str; 4], durations: impl Iterator<Item = (&'a str, i64)>) {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    durations.for_each(|(name, duration)| by_name.entry(name).or_default().push(duration));
    let truth = by_name.into_iter().map(|(name, all)| {
        let all = sorted(all);
        (name, all.len(), [all.iter().sum(), all[0], all[all.len() - 1]])
    });
    let [name, times @ ..] = columns;
    let shown =
        rows.iter().map(|row| (&*row[name], row["Count"].parse().unwrap(), times.map(|time| nanos(&row[time]))));
    assert_eq!(sorted(shown), truth.collect::<Vec<_>>());
}

#[test]
fn statistics_add_up_kernels_and_calls() {
    let (input, rank) = Input::of(&Job::default());
    let export = Export::of(&input.path);
    let kernels = rank.kernels().map(|(task, operator)| (&*operator.op_type, task.run.duration()));
    let columns = ["OP Type", "Total Time(us)", "Min Time(us)", "Max Time(us)"];
    assert_statistics(&export.table("op_statistic"), columns, kernels);

    let mut rows = export.table("api_statistic");
    rows.retain(|row| row["Level"] == "acl");
    let calls = rank.steps.iter().flat_map(|step| &step.calls).map(|call| (call.name, call.span.duration()));
    assert_statistics(&rows, ["API Name", "Time(us)", "Min(us)", "Max(us)"], calls);
}

#[test]
fn each_kernel_is_linked_to_its_own_launch() {
    let (input, rank) = Input::of(&Job::default());
    let export = Export::of(&input.path);
    let truth = sorted(rank.kernels().map(|(task, _)| (rank.epoch(task.launch.start), rank.epoch(task.run.start))));
    let query = "SELECT CANN_API.startNs, TASK.startNs
        FROM TASK JOIN COMPUTE_TASK_INFO USING (globalTaskId) JOIN CANN_API USING (connectionId) ORDER BY 1";
    assert_eq!(export.select::<(i64, i64)>(query), truth);

    let events = export.timeline();
    let ends = |phase: &str| -> BTreeMap<_, _> {
        let flows = events.iter().filter(|event| event["cat"] == "HostToDevice" && event["ph"] == phase);
        flows.map(|event| (event["id"].to_string(), nanos_of(&event["ts"]))).collect()
    };
    let (from, to) = (ends("s"), ends("f"));
    let arrows = sorted(to.iter().map(|(id, &end)| (from[id], end)));
    assert_eq!(truth.iter().find(|link| arrows.binary_search(link).is_err()), None);
}

#[test]
fn time_in_which_kernels_overlap_counts_once_as_computing() {
    let (input, _) = Input::of(&Job::default());
    let (mut reached, mut busy) = (0, 0);
    for kernel in &input.kernels {
        let end = reached.max(kernel.start + kernel.duration);
        busy += end - reached.max(kernel.start);
        reached = end;
    }
    assert!(busy < input.kernels.iter().map(|kernel| kernel.duration).sum());
    let lane = Export::of(&input.path).lane("Overlap Analysis");
    let computing = lane.iter().filter(|event| event["name"] == "Computing").map(|event| nanos_of(&event["dur"]));
    assert_eq!(computing.sum::<i64>(), busy);
}

#[test]
fn copies_frequencies_and_cache_counts_are_shown() {
    let (input, rank) = Input::of(&Job::default());
    let export = Export::of(&input.path);
    assert_eq!(export.select::<(i64,)>("SELECT size FROM MEMCPY_INFO"), vec![(32 << 10,); rank.steps.len()]);

    let shown = export.select::<(i64, u32)>("SELECT timestampNs, freq FROM AICORE_FREQ");
    assert_eq!(rank.frequencies.len(), 3);
    assert!(rank.frequencies.iter().all(|&(time, mhz)| shown.contains(&(rank.epoch(time), mhz))), "{shown:?}");

    let counted = rank.kernels().filter(|(task, _)| task.l2_events.is_some());
    let truth = sorted(counted.map(|(task, operator)| (task.id.task & 0xFFFF, operator.name.to_string())));
    let rows = export.table("l2_cache");
    assert_eq!(sorted(rows.iter().map(|row| (row["Task Id"].parse().unwrap(), row["Op Name"].clone()))), truth);
}

#[test]
fn each_rank_of_a_cluster_has_its_own_kernels_and_collectives() {
    let folder = tempfile::tempdir().unwrap();
    let ranks = Job { ranks: 3, kernels: 40, ..Job::default() }.write(folder.path()).unwrap();
    let all = Export::of(folder.path());
    for rank in &ranks {
        let export = all.at(&rank.path).complete(&[]);
        assert_eq!(export.kernels(), kernels_of(rank));
        let runs = rank.steps.iter().flat_map(|step| &step.collectives).map(|collective| collective.run());
        let truth: Vec<_> = runs.map(|run| (rank.epoch(run.start), rank.epoch(run.end))).collect();
        assert_eq!(export.select::<(i64, i64)>("SELECT startNs, endNs FROM COMMUNICATION_OP ORDER BY 1"), truth);
    }
}

#[test]
fn devices_with_the_same_task_ids_and_their_own_clocks_stay_apart() {
    let input = Input::scripted(Setup::default(), |script| {
        script.kernel(0);
        script.capture.use_device(11);
        script.kernel(1);
    });
    let export = Export::of(&input.path).complete(&[]);
    assert_eq!(export.kernels(), input.kernels);
    let devices = export.select::<(i64, i64)>("SELECT deviceId, startNs FROM TASK ORDER BY 1");
    assert_eq!(devices, [(0, epoch(run_in(0).start)), (11, epoch(run_in(1).start))]);
}
