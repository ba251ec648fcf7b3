//! Type 3: how long one rank waited for its input data, on the host and on the device.

use npuprof_base::Error;
use npuprof_capture::graph::{Batch, Dequeue, HostQueue};
use serde_json::{Map, Value, json};

use crate::{Document, QueryJob, Question, round};

pub fn answer(job: &QueryJob, question: &Question) -> Result<Document, Error> {
    let rank = job.one_rank(question.rank)?;
    let (queue, waits) = (rank.graph.host_queue.as_ref(), &rank.graph.ai_cpu.dequeues);
    let mut document = Map::new();
    document.extend(queue.into_iter().flat_map(on_host));
    if !waits.is_empty() && queue.is_none_or(|queue| queue.feeds_device) {
        document.extend(on_device(waits, queue.map_or(waits.len(), |queue| queue.batches.len())));
    }
    if document.is_empty() {
        let remedy = "collect with --aicpu=on, or with data_process=True in MindSpore's Profiler";
        return Err(job.error(format!("rank {} has no record of a queue of input data", rank.id), remedy));
    }
    Ok((format!("data_preparation_{}.json", rank.id), document.into()))
}

fn on_host(HostQueue { feeds_device, batches }: &HostQueue) -> [(String, Value); 2] {
    let mean = |time: fn(&Batch) -> f64| round(batches.values().map(time).sum::<f64>() / batches.len() as f64, 3);
    let total = json!({
        "step_count": batches.len(),
        "empty_queue": batches.values().filter(|batch| batch.queued == 0).count(),
        "avg_get_time": mean(|batch| batch.get_time as f64),
        "avg_send_time": mean(|batch| batch.send_time as f64),
        "avg_total_time": mean(|batch| batch.get_time as f64 + batch.send_time as f64),
        "mode": u8::from(*feeds_device),
    });
    let step = |(step, Batch { get_time, send_time, total_time, queued }): (&i64, &Batch)| json!({ "step": step, "get_time": get_time, "send_time": send_time, "total_time": total_time, "queue_size": queued });
    [("host_total_info".into(), total), ("host_data_list".into(), batches.iter().map(step).collect())]
}

/// The waits are spread evenly over the steps.
fn on_device(waits: &[Dequeue], steps: usize) -> [(String, Value); 2] {
    let duration = |waits: &[Dequeue]| -> f64 {
        waits.iter().map(|wait| wait.end_micros.saturating_sub(wait.start_micros) as f64).sum()
    };
    let by_step = waits.chunks(waits.len().div_ceil(steps));
    let total = json!({
        "step_count": steps,
        "empty_queue": by_step.clone().filter(|waits| waits[0].queued == 0).count(),
        "total_time": duration(waits),
        "avg_time": round(duration(waits) / steps as f64, 3),
    });
    let step = |(waits, step): (&[Dequeue], u64)| json!({ "step": step, "duration": duration(waits), "queue_size": waits[0].queued });
    [("total_info".into(), total), ("data_list".into(), by_step.zip(1..).map(step).collect())]
}
