//! What the AI CPU, the CCU and DPUs do.

use npuprof_sim::comm::{CcuLoop, CcuWait, Unfolding};
use npuprof_sim::{
    ASCEND_910B, ASCEND_950, Capture, Core, Link, MS, Operator, Setup, Span, TaskId, TaskKind, Time, US,
};
use serde_json::{Value, json};

use super::{all_reduce, exchange, folder, text, transfers};
use crate::support::{Exported, export, nanos, npuprof, read_json};

const PLANES: &str = "SELECT planeId, count(*), sum(isMaster) FROM COMMUNICATION_TASK_INFO GROUP BY planeId";

/// The kernel is launched `start` / 10 after the collection began, and its master stream runs 10 µs after it starts.
fn unfolding(name: &str, start: Time, is_fused: bool) -> Unfolding {
    let control = [("Notify_Record", Link::Hccs, 0, 1), ("Notify_Wait", Link::Hccs, 0, 170)];
    let side = transfers(start + 20 * US, &[("Memcpy", Link::Hccs, 1_000_000, 50)]);
    Unfolding {
        kernel: Operator::new(name, Core::AiCpu).named(name),
        stream: 7,
        launch: Span::new(start / 10 + 5 * US, 5 * US),
        run: Span::new(start, if is_fused { 160 * US } else { 8 * US }),
        collective: all_reduce(start / 10, if is_fused { Vec::new() } else { transfers(start - 5 * US, &control) }),
        streams: vec![(52, exchange(start + 10 * US)), (53, side)],
    }
}

fn strings(out: &Exported, table: &str, column: &str) -> Vec<String> {
    text(out.select(&format!("SELECT value FROM {table} JOIN STRING_IDS ON id = {table}.{column}")))
}

#[test]
fn transfers_that_the_ai_cpu_unfolds_join_the_host_s_collective() {
    for hardware in [ASCEND_910B, ASCEND_950] {
        let folder = folder();
        let mut capture = Capture::new(folder.path().join("PROF_unfolded"), Setup::on(hardware));
        let runs = [MS, 2 * MS].map(|start| unfolding("allreduceAicpuKernel", start, false));
        capture.declare_streams(&runs[0]);
        for run in &runs {
            capture.unfold(run);
        }
        let path = capture.finish().unwrap();
        let out = export(&path);

        assert_eq!(text(out.select("SELECT endNs - startNs FROM COMMUNICATION_OP")), ["172000"; 2]);
        assert_eq!(text(out.select(PLANES)), ["0 4 4", "1 6 4", "2 2 0"]);
        assert_eq!(text(out.select("SELECT count(*) FROM COMMUNICATION_TASK_INFO GROUP BY opId")), ["6"; 2]);
        assert_eq!(text(out.select("SELECT DISTINCT streamId FROM TASK ORDER BY 1")), ["5", "7", "52", "53"]);
        assert_eq!(strings(&out, "COMMUNICATION_SCHEDULE_TASK_INFO", "name"), ["allreduceAicpuKernel"; 2]);
        npuprof("analyze DIR", &path).exits(0);
        let matrix = read_json(&path.join("analyze/communication_matrix.json"));
        assert_eq!(matrix["Total HCCL Operators"]["0-1"]["Transit Size(MB)"], 6.0);
    }
}

#[test]
fn a_fused_operator_has_a_collective_of_its_own_and_its_rounds() {
    for hardware in [ASCEND_910B, ASCEND_950] {
        let folder = folder();
        let mut capture = Capture::new(folder.path().join("PROF_fused"), Setup::on(hardware));
        let run = unfolding("MatmulAllReduceMc2AicpuKernel", MS, true);
        capture.declare_streams(&run);
        capture.kernel(
            &Operator::new("MatmulAllReduce", Core::Cube),
            2,
            Span::new(20 * US, 9 * US),
            Span::new(MS, 50 * US),
        );
        let kernel = capture.unfold(&run);
        let edges = [0, 1, 3, 6, 10, 152, 159].map(|micros| MS + micros * US);
        capture.turn(kernel, 1, edges, [MS, MS + US, MS + 50 * US]);
        let out = export(&capture.finish().unwrap());

        assert_eq!(text(out.select("SELECT endNs - startNs FROM COMMUNICATION_OP")), ["142000"]);
        assert_eq!(strings(&out, "COMMUNICATION_OP", "groupName"), ["world Aicpu"]);
        assert_eq!(text(out.select(PLANES)), ["0 3 3", "1 1 0"]);
        assert_eq!(strings(&out, "COMPUTE_TASK_INFO", "name"), ["MatmulAllReduce"]);
        let duration = |lane, name: &str| {
            let named = out.events(lane, "X").into_iter().filter(|event| event["name"] == name);
            named.map(|event| event["dur"].as_f64().unwrap()).sum::<f64>()
        };
        assert_eq!(duration("Overlap Analysis", "Communication(Not Overlapped)"), 102.0);
        assert_eq!(["TaskExecute 1", "Compute 1"].map(|name| duration("Ascend Hardware", name)), [142.0, 49.0]);
    }
}

#[test]
fn the_ccu_s_loops_waits_and_channels() {
    let (folder, setup) = (folder(), Setup::on(ASCEND_950));
    let mut capture = Capture::new(folder.path().join("PROF_ccu"), setup.clone());
    capture.kernel(
        &Operator::new("Add", Core::Vector).input(&[8]),
        2,
        Span::new(20 * US, 9 * US),
        Span::new(500 * US, US),
    );
    capture.seek_task(TaskId { stream: 4, task: 70_000 });
    let id = capture.task(TaskKind::new("CCU_LAUNCH", 110, 21, 0), 4, 100 * US, Span::new(MS, 100 * US));
    capture.ccu_loop(id, &CcuLoop { instruction: 3, bytes: 1 << 20, run: Span::new(MS, 40 * US) });
    let signals = vec![(5, 2 * US), (125, 12 * US), (9, 4 * US)];
    capture.ccu_wait(id, &CcuWait { instruction: 8, start: MS + 50 * US, signals });
    capture.ccu_channels(MS, &[(5, [100, 200, 400]), (30, [900; 3]), (125, [250, 500, 1000])]);
    capture.ccu_channels(2 * MS, &[(5, [5000; 3])]);
    let out = export(&capture.finish().unwrap());

    let events = out.events("CCU", "X");
    assert_eq!(events.iter().map(|event| &event["dur"]).collect::<Vec<_>>(), [&40.0, &12.0]);
    assert_eq!(
        [&events[0]["args"]["Bandwidth (MB/s)"], &events[0]["args"]["Reduce Op Type"]],
        [&json!(25_000.0), &json!("SUM")]
    );
    let wait = json!({
        "Physic Stream Id": 4, "Task Id": 70_000, "Notify Instruction ID": 8, "Notify Rank ID": 1, "Die Id": 0, "Mask": 7,
        "Maximum Delay Channel": 125, "Maximum Channel Delay": 500,
    });
    assert_eq!(events[1]["args"], wait);
    let in_turn: Vec<_> =
        wait.as_object().unwrap().iter().flat_map(|(key, value)| [json!(key), value.clone()]).collect();
    assert_eq!(serde_json::from_str::<Vec<Value>>(&strings(&out, "CCU", "args")[1]).unwrap(), in_turn);
    assert_eq!(text(out.select("SELECT taskId FROM CCU JOIN TASK USING (globalTaskId)")), ["70000"; 2]);
    let missions = out.csv("ccu_mission");
    assert_eq!((missions.len(), nanos(&missions[0]["Instruction Start Time(us)"])), (17, setup.clocks.epoch(MS)));
    assert_eq!([&missions[15]["Notify Rank ID"], &missions[15]["Notify Duration(us)"]], ["1", "12.000"]);
    let row = &out.csv("ccu_channel")[2];
    assert_eq!(
        [&row["Channel Id"], &row["Max Bandwidth(MB/s)"], &row["Avg Bandwidth(MB/s)"]],
        ["125", "15625.0", "7812.5"]
    );
    assert_eq!(out.codes(), [""; 0]);
}

#[test]
fn a_dpu_s_kernels_and_transfers() {
    let (folder, setup) = (folder(), Setup::on(ASCEND_950));
    let mut capture = Capture::new(folder.path().join("PROF_dpu"), setup.clone());
    capture.kernel(
        &Operator::new("Add", Core::Vector).input(&[8]),
        2,
        Span::new(20 * US, 9 * US),
        Span::new(500 * US, US),
    );
    capture.dpu_kernel(1, TaskId { stream: 9, task: 77 }, "RunDpuServer", Span::new(900 * US, 300 * US));
    capture.dpu_transfers(1, &all_reduce(0, exchange(MS)));
    let out = export(&capture.finish().unwrap());

    assert_eq!(strings(&out, "DPU_TASK", "opName"), ["RunDpuServer", "Notify_Wait", "Reduce_Inline", "Notify_Wait"]);
    let first = out.select("SELECT dpuDeviceId, startNs, endNs - startNs, streamId, taskId FROM DPU_TASK LIMIT 1");
    assert_eq!(text(first), [format!("1 {} 300000 9 77", setup.clocks.epoch(900 * US))]);
    let sent = out.events("CANN", "X").into_iter().find(|event| event["name"] == "Reduce_Inline").unwrap();
    assert_eq!([&sent["args"]["Bandwidth(GB/s)"], &sent["args"]["Link Type"]], [&json!(20.0), &json!("HCCS")]);
    assert!(out.events("CANN", "M").iter().any(|event| event["args"]["labels"] == "DPU 1"));
    assert_eq!(out.codes(), [""; 0]);
}
