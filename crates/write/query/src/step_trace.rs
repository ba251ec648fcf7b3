//! Type 1: the phases of iterations, in microseconds by the host's monotonic clock.

use npuprof_base::Error;
use npuprof_capture::Nanos;
use npuprof_capture::graph::Iteration;
use serde_json::{Value, json};

use crate::ranks::DeviceRank;
use crate::{Document, QueryJob, Question, round};

pub fn answer(job: &QueryJob, question: &Question) -> Result<Document, Error> {
    let ranks = job.ranks(question.rank)?;
    let scope = job.scope(&ranks, &question.all_iterations_of_one_rank())?;
    let ranks = job.having(ranks, scope);
    let rows = ranks.iter().flat_map(|rank| scope.iterations(rank.graph).map(|iteration| row(rank, iteration)));
    Ok((scope.file("step_trace", question.rank), rows.collect()))
}

fn row(rank: &DeviceRank, iteration: &Iteration) -> Value {
    let micros = |time: Option<Nanos>| time.map_or(json!("N/A"), |nanos| json!(round(nanos as f64 / 1000.0, 2)));
    let moment = |time: Option<Nanos>| micros(time.map(|time| rank.site.clock.monotonic_at(time)));
    json!({
        "ID": rank.id,
        "Model ID": iteration.model,
        "Iteration ID": iteration.id,
        "Iteration Time": micros(Some(iteration.span.duration())),
        "FP to BP Time": micros(iteration.forward_to_backward()),
        "Iteration Interval": micros(iteration.data_gap),
        "Iteration Refresh": micros(iteration.refresh()),
        "Iteration Start": moment(Some(iteration.span.start)),
        "FP Start": moment(iteration.forward_start),
        "BP End": moment(iteration.backward_end),
        "Iteration End": moment(Some(iteration.span.end)),
    })
}
