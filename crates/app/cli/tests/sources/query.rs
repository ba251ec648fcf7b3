//! `query`: the list of iterations, and the documents of `--data-type`. Slow ranks and links are tested with collectives.

use std::path::Path;

use npuprof_sim::graph::tag;
use npuprof_sim::{
    ASCEND_310P, ASCEND_910A, ASCEND_910B, Capture, Clocks, Collective, Core, Counters, Link, MS, Operator, Setup,
    Span, Transfer, US,
};
use serde_json::{Value, json};

use crate::graph::training;
use crate::support::{npuprof, read_json};

/// The document at the path in the status line.
#[track_caller]
fn answer(options: &str, dir: &Path) -> Value {
    let status = npuprof(&format!("query DIR --data-type {options}"), dir).exits(0).json();
    assert_eq!(status["status"], 0);
    read_json(Path::new(status["data"].as_str().unwrap()))
}

#[track_caller]
fn refusal(options: &str, dir: &Path) -> String {
    let status = npuprof(&format!("query DIR --data-type {options}"), dir).exits(1).json();
    assert_eq!(status["status"], 1);
    status["info"].as_str().unwrap().into()
}

/// One rank's two iterations of 20 ms. Each computes from its second millisecond on, and has collectives, given as
/// their name, start and duration. All times are in milliseconds.
fn rank(root: &Path, rank: u32, strategy: (&str, u32), computes: i64, collectives: &[(&'static str, i64, i64)]) {
    let mut capture = Capture::new(root.join(format!("PROF_{rank}")), Setup { rank: Some(rank), ..Setup::default() });
    capture.parallel_strategy(strategy.0, strategy.1);
    let graph = capture.load_graph(1, "train", &[Operator::new("MatMul", Core::Cube)], 5, MS);
    for (iteration, begins) in [(1, 30 * MS), (2, 60 * MS)] {
        capture.run_graph(&graph, iteration, Span::new(begins, 20 * MS), &[Span::new(begins + MS, computes * MS)]);
        for (&(name, start, millis), tag) in collectives.iter().zip(tag::COLLECTIVE.step_by(2)) {
            let span = Span::new(begins + start * MS, millis * MS);
            let run = Span { start: span.start + US, end: span.end - US };
            capture.trace_span(1, iteration, tag, 6, span);
            let transfers =
                vec![Transfer { name: "Memcpy", peer: Some(rank ^ 1), link: Link::Hccs, bytes: 1 << 20, run }];
            let launch = Span::new(span.start - 50 * US, 10 * US);
            capture.collective(&Collective {
                name,
                group: "world".into(),
                rank,
                ranks: 2,
                elements: 8,
                stream: 6,
                launch,
                transfers,
            });
        }
    }
    capture.finish().unwrap();
}

const ALL_REDUCE: &str = "hcom_allReduce_";

fn advice(dir: &Path) -> Vec<String> {
    serde_json::from_value(answer("parallel-advice", dir)["suggestion"].clone()).unwrap()
}

#[test]
fn every_spelling_lists_the_models_and_their_longest_iterations() {
    let dir = tempfile::tempdir().unwrap();
    training(dir.path(), ASCEND_910B).finish().unwrap();
    let table = npuprof("query DIR", dir.path()).exits(0).stdout;
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split('\t').map(str::trim).collect()).collect();
    assert_eq!((rows.len(), rows[1][2]), (4, "host"));
    assert_eq!([&rows[2][4..], &rows[3][4..]], [["1", "4", "2,3,4,1", "-1"], ["2", "1", "1", "-1"]]);
    for line in ["query -dir DIR", "--query=on --output=DIR", "--parse=on --output=DIR"] {
        assert_eq!(npuprof(line, dir.path()).exits(0).stdout, table);
    }
    let row = &npuprof("query DIR --json", dir.path()).exits(0).json()[1];
    assert_eq!(json!([row["device_id"], row["top_time_iteration"], row["rank_id"]]), json!([0, [2, 3, 4, 1], null]));
}

#[test]
fn the_list_reads_neither_the_task_log_nor_the_calls() {
    let dir = tempfile::tempdir().unwrap();
    training(dir.path(), ASCEND_910B).finish().unwrap();
    for file in ["device_0/data/stars_soc.data.0.slice_0", "host/data/aging.api_event.data.slice_0"] {
        std::fs::write(dir.path().join(file), [7; 999]).unwrap();
    }
    npuprof("check DIR", dir.path()).exits(3);
    assert_eq!(npuprof("query DIR", dir.path()).exits(0).stderr, "");
}

#[test]
fn iterations_are_of_all_ranks_or_all_of_one() {
    let dir = tempfile::tempdir().unwrap();
    (0..2).for_each(|id| rank(dir.path(), id, ("data_parallel", 1), 5, &[]));
    let ids = |options| {
        answer(options, dir.path())
            .as_array()
            .unwrap()
            .iter()
            .map(|row| json!([row["ID"], row["Iteration ID"]]))
            .collect::<Value>()
    };
    assert_eq!((ids("1"), ids("iterations --id 1")), (json!([[0, 1], [1, 1]]), json!([[1, 1], [1, 2]])));
    let row = &read_json(&dir.path().join("query/step_trace_1_1_-1.json"))[1];
    let start = (Clocks::default().host_uptime + 60 * MS) as f64 / 1000.0;
    assert_eq!(
        json!([row["Iteration Time"], row["Iteration Start"], row["FP Start"]]),
        json!([20_000.0, start, "N/A"])
    );
    assert_eq!(npuprof("query DIR --data-type 0", dir.path()).exits(0).json()["data"], "1");
    assert!(refusal("1 --id 7", dir.path()).contains("one of: 0, 1"));
    assert!(refusal("1 --iteration-id 3", dir.path()).contains("iterations: 1, 2"));
}

#[test]
fn missing_duplicated_and_damaged_ranks_are_named_and_the_rest_answer() {
    let dir = tempfile::tempdir().unwrap();
    [0, 2, 3].into_iter().for_each(|id| rank(dir.path(), id, ("data_parallel", 1), 5, &[(ALL_REDUCE, 4, 4)]));
    rank(&dir.path().join("copy"), 2, ("data_parallel", 1), 5, &[]);
    std::fs::write(dir.path().join("PROF_3/device_0/data/ts_track.data.0.slice_0"), [0; 7]).unwrap();
    let warnings = npuprof("query DIR --data-type 5", dir.path()).exits(3).stderr;
    for expected in ["rank 1 is missing", "rank 2 is duplicated", "rank 3: ", "rank 3 has no iteration 1"] {
        assert!(warnings.contains(expected), "{warnings}");
    }
    let data = &read_json(&dir.path().join("query/cluster_parallel_analysis_-1_1_1.json"))["data"];
    assert_eq!(json!([data[0][0], data[1][0], data[2]]), json!([0, 2, null]));
    assert_eq!(npuprof("query DIR --data-type 0 --allow-partial", dir.path()).exits(0).json()["data"], "0");
}

#[test]
fn flops_are_those_of_the_chosen_iteration() {
    // The last two vector events weigh less on the 310P.
    for (hardware, vector_weight) in [(ASCEND_910A, 352.0), (ASCEND_310P, 288.0), (ASCEND_910B, 352.0)] {
        let dir = tempfile::tempdir().unwrap();
        let mut capture = Capture::new(dir.path(), Setup::on(hardware));
        capture.select_counters([("ArithmeticUtilization", "0x49,0x4a,0x4b,0x4c,0x4d,0x4e,0x4f"); 2]);
        let operators = [Operator::new("MatMul", Core::Cube), Operator::new("Add", Core::Vector)];
        let graph = capture.load_graph(1, "infer", &operators, 5, MS);
        for iteration in 1..=3 {
            let (start, n) = (iteration as i64 * 10 * MS, iteration * 1000);
            let runs = [Span::new(start + MS, MS), Span::new(start + 3 * MS, MS)];
            capture.run_graph(&graph, iteration, Span::new(start, 5 * MS), &runs);
            let events = [[n, n, 0, 0, 0, 0, 0, 0, 0, 0], [0, 0, n, n, n, n, n, 0, 0, 0]];
            for (((operator, id), run), events) in graph.kernels.iter().zip(runs).zip(events) {
                let counters = Counters { cycles: u64::from(hardware.core_mhz) * 500, events };
                capture.count(operator, *id, run, &counters, &Counters::default());
            }
        }
        capture.finish().unwrap();
        let document = answer("flops --iteration-id 2", dir.path());
        let (total, details) = (&document[0]["total_fops_info"], &document[1]["details"]);
        assert_eq!(json!([total["total_op_count"], total["total_time"]]), json!([2, 1000.0]));
        assert_eq!(
            json!([details[0]["MatMul"]["fops"], details[1]["Add"]["fops"]]),
            json!([49.152, vector_weight / 500.0])
        );
    }
}

#[test]
fn the_devices_waits_are_spread_over_the_hosts_steps() {
    let dir = tempfile::tempdir().unwrap();
    let mut capture = training(dir.path(), ASCEND_910B);
    capture
        .append_device("Framework.device_queue", "0 0 1 4 9\r\n0 1 1 2 9\r\n1 16 1 0 9\r\n0 0 2 7 9\r\n1 16 2 3 9\r\n");
    capture.finish().unwrap();
    let document = answer("data-preparation", dir.path());
    assert_eq!(
        json!([document["host_total_info"]["avg_total_time"], document["host_total_info"]["empty_queue"]]),
        json!([6.5, 1])
    );
    let steps =
        json!([{ "step": 1, "duration": 90.0, "queue_size": 0 }, { "step": 2, "duration": 90.0, "queue_size": 2 }]);
    assert_eq!(document["data_list"], steps);
}

#[test]
fn data_parallelism_is_judged_by_what_computation_hides() {
    let cases: [(&[_], _, _); 3] = [
        (&[(ALL_REDUCE, 9, 4)], [2000.0, 4000.0, 0.0], "in one collective"),
        (&[(ALL_REDUCE, 3, 4), (ALL_REDUCE, 8, 4)], [1000.0, 8000.0, 1000.0], "split well"),
        (&[(ALL_REDUCE, 2, 1), (ALL_REDUCE, 10, 7)], [6000.0, 8000.0, 7000.0], "75.0%"),
    ];
    for (collectives, [exposed, all, gaps], verdict) in cases {
        let dir = tempfile::tempdir().unwrap();
        (0..2).for_each(|id| rank(dir.path(), id, ("data_parallel", 1), 10, collectives));
        assert_eq!(
            answer("5 --id -1 --iteration-id 2", dir.path())["data"][1],
            json!([1, 10_000.0, exposed, all, gaps])
        );
        assert!(advice(dir.path())[0].contains(verdict), "{:?}", advice(dir.path()));
    }
}

#[test]
fn model_parallelism_is_judged_by_the_share_of_waiting() {
    for (kind, millis, verdict) in [("semi_auto_parallel", 2, "sharded well"), ("auto_parallel", 5, "25.0%")] {
        let dir = tempfile::tempdir().unwrap();
        (0..2).for_each(|id| rank(dir.path(), id, (kind, 1), 12, &[(ALL_REDUCE, 12, millis)]));
        let (table, exposed) = (answer("parallel-times --id 0", dir.path()), (millis - 1) as f64 * 1000.0);
        assert_eq!(table["parallel_mode"], "Model Parallel");
        assert_eq!(table["data"], json!([[1, 12_000.0, exposed], [2, 12_000.0, exposed]]));
        assert!(advice(dir.path())[0].contains(verdict), "{:?}", advice(dir.path()));
    }
}

#[test]
fn a_pipeline_tells_receives_from_other_waits_and_names_uneven_stages() {
    let (dir, strategy) = (tempfile::tempdir().unwrap(), ("semi_auto_parallel", 3));
    (0..2).for_each(|id| rank(dir.path(), id, strategy, 16, &[("hcom_send_", 16, 2)]));
    assert!(advice(dir.path())[0].contains("balanced"));
    rank(dir.path(), 2, strategy, 4, &[("hcom_receive_", 4, 11), (ALL_REDUCE, 16, 1)]);
    let rows = json!([
        [0, 16_000.0, 0.0, 1000.0, 19_000.0],
        [1, 16_000.0, 0.0, 1000.0, 19_000.0],
        [2, 4000.0, 10_000.0, 1000.0, 9000.0]
    ]);
    assert_eq!(answer("5", dir.path())["data"], rows);
    let advice = advice(dir.path());
    assert!(advice.len() == 1 && advice[0].contains("22.2%") && advice[0].contains("on rank 0 to 2"), "{advice:?}");
}

#[test]
fn host_usage_needs_no_earlier_files_and_no_stated_interval() {
    let dir = tempfile::tempdir().unwrap();
    let mut capture = training(dir.path(), ASCEND_910B);
    let pid = capture.setup.pid;
    for n in 1..=2 {
        let all = format!("cpu  {} 0 10 {} 10 0 0 0 0 0", 20 * n, 80 - 20 * n);
        let stat = format!("{pid} (a b) R 1 1 1 0 -1 0 0 0 0 0 {} 10{}", 30 * n, " 0".repeat(37));
        let texts = [
            ("host_sys_cpu".into(), all.clone()),
            ("host_sys_mem".into(), format!("MemTotal: 1000 kB\nMemFree: {} kB", 1000 - 250 * n)),
            (format!("{pid}-CpuUsage"), format!("ProcessName:a b\n{stat}\n{all}")),
            (format!("{pid}-Memory"), format!("ProcessName:a b\n1024 {} 256 0 0 0 0", 256 * n)),
        ];
        for (name, text) in texts {
            let frame = format!("TimeStamp:{}\nIndex:{n}\n{text}\n\n", Clocks::default().host_uptime + n * 20 * MS);
            capture.append_host(&format!("{name}.data"), frame.as_str());
        }
    }
    capture.finish().unwrap();
    npuprof("query DIR --data-type host-usage -o DIR/out", dir.path()).exits(0);
    let [cpu, own_cpu, memory, own_memory] = ["sys_cpu", "pid_cpu", "sys_mem", "pid_mem"]
        .map(|name| read_json(&dir.path().join(format!("out/query/host_{name}_usage_0_1.json"))));
    assert_eq!(
        json!([cpu["info"]["average_user_usage"], cpu["info"]["sampling_interval"], cpu["data"][1]["idle_usage"]]),
        json!([30.0, 20, 40.0])
    );
    assert_eq!(own_cpu["data"][0], json!({ "user_usage": 75.0, "sys_usage": 25.0, "timestamp": 0.0 }));
    assert_eq!(memory["info"]["average_mem_usage"], 37.5);
    assert_eq!(own_memory["data"][1], json!({ "size": 4, "resident": 2, "shared": 1, "timestamp": 0.02 }));
}

#[test]
fn a_question_about_what_was_not_collected_names_the_option() {
    let dir = tempfile::tempdir().unwrap();
    let mut capture = Capture::new(dir.path(), Setup::default());
    capture.kernel(&Operator::new("Add", Core::Vector), 2, Span::new(MS, 10 * US), Span::new(2 * MS, 10 * US));
    capture.finish().unwrap();
    let options = [
        (2, "ArithmeticUtilization"),
        (3, "--aicpu=on"),
        (4, "parallel_strategy"),
        (6, "--task-time=l1"),
        (8, "--host-sys-usage"),
    ];
    for (data_type, option) in options {
        assert!(refusal(&data_type.to_string(), dir.path()).contains(option), "{data_type}");
    }
    assert!(npuprof("query DIR --data-type 11", dir.path()).exits(2).stderr.contains("slow-links"));
    assert!(!dir.path().join("query").exists());
}
