//! Captures of one collective, in each of the ways that it can run.

use npuprof_sim::comm::{CcuLoop, CcuWait, Unfolding};
use npuprof_sim::{Capture, Collective, Core, Link, MS, Operator, Span, TaskKind, Transfer, US};

use super::at;

/// One transfer in each millisecond from `first` on.
fn transfers(first: i64, link: Link, steps: &[(&'static str, u64)]) -> Vec<Transfer> {
    let transfer = |(&(name, bytes), millis)| Transfer { name, peer: Some(1), link, bytes, run: at(millis) };
    steps.iter().zip(first..).map(transfer).collect()
}

fn all_reduce(transfers: Vec<Transfer>) -> Collective {
    let (name, group) = ("hcom_allReduce_", "world".into());
    Collective { name, group, rank: 0, ranks: 2, elements: 2048, stream: 6, launch: at(1), transfers }
}

pub fn on_one_server(capture: &mut Capture) {
    capture.collective(&all_reduce(transfers(2, Link::Hccs, &[("Notify_Wait", 0), ("Reduce_Inline", 4096)])));
}

pub fn over_rdma(capture: &mut Capture) {
    let steps = [("RDMASend", 1 << 20), ("RDMASend", 4), ("Notify_Wait", 0)];
    capture.collective(&all_reduce(transfers(2, Link::Roce, &steps)));
}

fn unfolding(submitted: Vec<Transfer>) -> Unfolding {
    let (kernel, collective) = (Operator::new("allreduceAicpuKernel", Core::AiCpu), all_reduce(submitted));
    let streams = vec![(52, transfers(4, Link::Hccs, &[("Memcpy", 4096), ("Notify_Wait", 0)]))];
    Unfolding {
        kernel,
        stream: 7,
        launch: Span::new(MS + 90 * US, 5 * US),
        run: Span::new(3 * MS, 3 * MS),
        collective,
        streams,
    }
}

pub fn on_ai_cpu(capture: &mut Capture) {
    let unfolding = unfolding(transfers(2, Link::Hccs, &[("Notify_Record", 0)]));
    capture.declare_streams(&unfolding);
    capture.unfold(&unfolding);
}

/// Half of an operator that both computes and communicates.
pub fn fused(capture: &mut Capture) {
    let unfolding = unfolding(Vec::new());
    capture.declare_streams(&unfolding);
    let (kernel, start) = (capture.unfold(&unfolding), unfolding.run.start);
    capture.turn(kernel, 1, [1, 2, 3, 4, 5, 6, 7].map(|edge| start + edge * US), [start; 3]);
}

pub fn on_dpu(capture: &mut Capture) {
    let id = capture.next_task(7, MS);
    capture.dpu_kernel(0, id, "send", at(2));
    capture.dpu_transfers(0, &all_reduce(transfers(2, Link::Roce, &[("RDMASend", 4096)])));
}

pub fn on_ccu(capture: &mut Capture) {
    let task = capture.task(TaskKind::new("CCU_LAUNCH", 30, 15, 0), 8, MS, at(2));
    capture.ccu_loop(task, &CcuLoop { instruction: 1, bytes: 4096, run: at(2) });
    capture.ccu_wait(task, &CcuWait { instruction: 2, start: 2 * MS, signals: vec![(1, 2 * MS + US)] });
    capture.ccu_channels(2 * MS, &[(1, [1, 2, 3])]);
}
