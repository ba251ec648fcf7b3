//! The sound captures that targets start from.

use std::path::{Path, PathBuf};
use std::{env, fs, io, process};

use npuprof_format::layout::{find_folders, is_capture};
use npuprof_format::torch::MemoryUsage;
use npuprof_sim::comm::{CcuLoop, CcuWait, Cluster, Unfolding};
use npuprof_sim::counters::Period;
use npuprof_sim::system::{self, Load};
use npuprof_sim::torch::{self, Recorder};
use npuprof_sim::{
    ASCEND_950, Capture, Collective, Core, HARDWARE, Job, Link, MS, Operator, Setup, Span, TaskKind, Transfer, US,
};

/// Names a folder of further seeds, such as captures from hardware. They are copied, never changed.
const MORE_SEEDS: &str = "NPUPROF_FUZZ_CAPTURES";

/// Writes each seed into a temporary folder of its own. libFuzzer ends the process without a chance to remove them.
pub fn write() -> Vec<PathBuf> {
    let (root, mut folders) = (env::temp_dir().join(format!("npuprof-fuzz-{}", process::id())), Vec::new());
    let mut add = |write: &dyn Fn(&Path) -> io::Result<()>| {
        let folder = root.join(folders.len().to_string());
        write(&folder).unwrap();
        folders.push(folder);
    };
    let short = Job { kernels: 17, layers: 1, ranks: 2, ..Job::default() };
    for hardware in HARDWARE {
        add(&|folder| fs::remove_dir_all(&Job { hardware, ..short.clone() }.write(folder)?[1].path));
        add(&|folder| samples(Capture::new(folder, Setup::on(hardware))));
        add(&|folder| rarities(Capture::new(folder, Setup::on(hardware))));
    }
    add(&|folder| {
        Cluster { ranks: 2, ranks_per_server: 1, iterations: 2, ..Cluster::default() }.write(folder).map(drop)
    });
    add(&|folder| fs::remove_dir_all(torch::write(&short, folder)?[1].path.parent().unwrap()));
    add(&framework_alone);
    let is_seed = |path: &Path| is_capture(path) || npuprof_torch::is_profile(path);
    for given in env::var_os(MORE_SEEDS).iter().flat_map(|root| find_folders(root.as_ref(), &is_seed).unwrap()) {
        add(&|folder| copy(&given, folder));
    }
    folders
}

fn samples(mut capture: Capture) -> io::Result<()> {
    system::sample_device(&mut capture, Load::default(), 3);
    system::sample_host(&mut capture, Load::default(), 3);
    capture.finish().map(drop)
}

/// The sources that an eager job does not have.
fn rarities(mut capture: Capture) -> io::Result<()> {
    let (at, operator) = (|millis| Span::new(millis * MS, 100 * US), Operator::new("Sort", Core::AiCpu).input(&[8]));
    let graph = capture.load_graph(1, "model", &[operator.clone(), Operator::new("MatMul", Core::Cube)], 5, MS);
    capture.fusion("MatMul", &["MatMul", "Add"], 64, MS + 15 * US);
    capture.static_memory(1, "MatMul", 4096, MS + 15 * US);
    capture.run_graph(&graph, 1, Span::new(2 * MS, 3 * MS), &[at(3), at(4)]);
    capture.ai_cpu_kernel(graph.kernels[0].1, at(3));
    capture.dequeue("data", 2, at(3));
    capture.older_iteration(2, 1, Span::new(14 * MS, 2 * MS), (graph.kernels[0].1, at(15)));
    capture.append_device("DATA_PREPROCESS.AICPUMI", "Node:GetNext, queue size:8, Run start:70, Run end:92\n\0");
    capture.append_device("Framework.device_queue", "0 0 1 4 9\n0 1 1 2 9\n1 16 1 0 9\n");
    system::operator_memory(&mut capture, 2 * MS, "MatMul", 4096, 512, [512, 1024]);
    system::operator_memory(&mut capture, 3 * MS, "MatMul", 4096, -512, [0, 1024]);
    capture.parallel_strategy("data_parallel", 1);

    let copy =
        |millis| vec![Transfer { name: "Memcpy", peer: Some(1), link: Link::Hccs, bytes: 4096, run: at(millis) }];
    let (name, group, transfers) = ("hcom_allReduce_", "world".into(), copy(8));
    let collective = Collective { name, group, rank: 0, ranks: 2, elements: 2048, stream: 6, launch: at(6), transfers };
    let (run, streams) = (Span::new(8 * MS, 2 * MS), vec![(52, copy(9))]);
    let unfolding = Unfolding { kernel: operator, stream: 7, launch: at(7), run, collective, streams };
    capture.declare_streams(&unfolding);
    let kernel = capture.unfold(&unfolding);
    capture.turn(kernel, 1, [1, 2, 3, 4, 5, 6, 7].map(|edge| run.start + edge * US), [run.start; 3]);
    capture.dpu_kernel(0, kernel, "send", at(11));
    capture.dpu_transfers(0, &unfolding.collective);

    capture.power_info(0, &[(MS, 1500), (2 * MS, 1400)]);
    capture.periods("0_aic", &[Period { busy: [5; 6], bus: [7; 4] }; 2]);
    if capture.setup.hardware.platform == ASCEND_950.platform {
        let task = capture.task(TaskKind::new("CCU_LAUNCH", 30, 15, 0), 8, 12 * MS, at(13));
        capture.ccu_loop(task, &CcuLoop { instruction: 1, bytes: 4096, run: at(13) });
        capture.ccu_wait(task, &CcuWait { instruction: 2, start: 13 * MS, signals: vec![(1, 13 * MS + US)] });
        capture.ccu_channels(13 * MS, &[(1, [1, 2, 3])]);
        capture.trace_pipes("0_aic", 0, 4 * MS, &[(10, 1), (20, 3), (5, 0)]);
        capture.block(graph.kernels[1].1, false, 0, at(4));
        capture.count_soc(graph.kernels[1].1, 1, [9; 8]);
    }
    capture.finish().map(drop)
}

fn framework_alone(folder: &Path) -> io::Result<()> {
    let mut recorder = Recorder::new(folder, &Setup::default());
    recorder.op("aten::empty", Span::new(MS, MS));
    recorder.memory(MemoryUsage::ALLOCATE, 4096, 512, MS + US);
    recorder.memory(MemoryUsage::FREE_BLOCK, 4096, 512, 3 * MS);
    recorder.collect_garbage(Span::new(4 * MS, MS));
    recorder.finish().map(drop)
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    files_under(from).iter().try_for_each(|path| {
        let target = to.join(path.strip_prefix(from).unwrap());
        fs::create_dir_all(target.parent().unwrap())?;
        fs::write(target, fs::read(path)?)
    })
}

/// In order of path, so that a saved input means the same in every run.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}
