//! MindSpore's host events, in the order and with the names that release 2.7.1 writes.

use std::fs;

use npuprof_format::torch::{Head, HostRange};
use npuprof_sim::{Capture, Core, Operator, Setup, Time, US};
use serde_json::json;
use tempfile::TempDir;
use zerocopy::FromZeros;

use super::micros;
use crate::support::{command, finish, npuprof};

const MAIN: u32 = 100;
const FRONTEND: u32 = 101;
const DEVICE: u32 = 102;
const NONE: u64 = HostRange::NO_FLOW;

/// Two steps. In each, an eager operator passes two queues whose tasks have the same number.
fn profile() -> (TempDir, std::path::PathBuf) {
    let root = TempDir::new().unwrap();
    let folder = root.path().join("host_1_2_ascend_ms");
    let (mut capture, mut bytes) = (Capture::new(folder.join("PROF_1_2_A"), Setup::default()), Vec::new());
    for (step, at) in [("ProfilerStep#0", 1000), ("ProfilerStep#1", 2000)] {
        let events: [(&str, u32, u16, u64, Time, Time); 12] = [
            (step, MAIN, HostRange::MODULE_PYTHON, NONE, 0, 900),
            ("mindspore/nn/cell.py(1342):nn.Cell.Net.__call__", MAIN, 0, 0, 5, 60),
            ("net.py(7):construct", MAIN, 0, 0, 6, 55),
            ("mindspore/ops/primitive.py(9):__call__", MAIN, 0, 0, 8, 50),
            ("tensor.sum", MAIN, HostRange::MODULE_EAGER, NONE, 10, 40),
            ("tensor.sum", MAIN, HostRange::MODULE_EAGER, NONE, 11, 30),
            ("flow", MAIN, 0, 7, 20, 20),
            ("frontend_queue", MAIN, HostRange::MODULE_EAGER, NONE, 70, 200),
            ("SumExt", FRONTEND, HostRange::MODULE_EAGER, 7, 100, 150),
            ("flow", FRONTEND, 0, 7, 140, 140),
            ("pyboost", DEVICE, HostRange::MODULE_EAGER, 7, 200, 300),
            ("ReduceSum", DEVICE, HostRange::MODULE_EAGER, NONE, 210, 290),
        ];
        for (name, thread, module, flow, start, end) in events {
            let [start, end] = [start, end].map(|time| capture.host_ticks((at + time) * US).into());
            let (thread, is_python_call) = (u64::from(thread).into(), name.contains(".py(").into());
            let (flow, module) = (flow.into(), module.into());
            HostRange { thread, flow, start, end, module, is_python_call, ..FromZeros::new_zeroed() }
                .encode(&[(HostRange::NAME, name)], &mut bytes);
        }
        capture.thread = DEVICE;
        let operator = Operator::new("ReduceSum", Core::Vector).input(&[8, 16]);
        capture.kernel(&operator, 2, micros(at + 220, at + 230), micros(at + 240, at + 260));
    }
    capture.finish().unwrap();
    fs::create_dir(folder.join("FRAMEWORK")).unwrap();
    fs::write(folder.join("FRAMEWORK").join(HostRange::FILE), bytes).unwrap();
    let info = json!({"profiler_parameters": {}, "ms_profiler_info": {"rank_id": "3"}});
    fs::write(folder.join("profiler_info_3.json"), info.to_string()).unwrap();
    (root, folder)
}

#[test]
fn a_kernel_gets_its_step_operator_cell_and_line() {
    let (_root, folder) = profile();
    let query = "SELECT k.rank, k.step, o.name, m.path, k.file, k.line FROM kernels k \
        JOIN operators o USING (operator_id) JOIN modules m ON m.module_id = k.module_id ORDER BY k.step";
    let ran = finish(command().arg("sql").arg(&folder).args([query, "--csv"])).exits(0);
    let expected = ["3,0,ms::tensor.sum,Net,net.py,7", "3,1,ms::tensor.sum,Net,net.py,7"];
    assert_eq!(ran.stdout.lines().skip(1).collect::<Vec<_>>(), expected);
    assert_eq!(ran.stderr, "");
}

#[test]
fn the_layout_of_another_release_is_left_out_with_a_note() {
    let (_root, folder) = profile();
    fs::write(folder.join("FRAMEWORK").join(HostRange::FILE), [1; 5000]).unwrap();
    assert!(npuprof("check DIR --json", &folder).exits(0).stdout.contains("unknown-framework-file"));
}
