//! Types 4 and 5: how computation and communication share each iteration, and what to change about it.

mod advice;
mod breakdown;

use npuprof_base::Error;
use npuprof_capture::graph::Parallelism;
use serde_json::{Value, json};

use self::breakdown::IterationTimes;
use crate::ranks::DeviceRank;
use crate::scope::Scope;
use crate::{Document, QueryJob, Question, Which};

type Column = (&'static str, fn(&IterationTimes) -> f64);

const COMPUTATION: Column = ("Computation Time(us)", IterationTimes::computing);
const PURE: Column = ("Pure Communication Time(us)", IterationTimes::exposed);
const OF_DATA: &[Column] = &[
    COMPUTATION,
    PURE,
    ("Communication Time(us)", IterationTimes::communicating),
    ("Communication Interval(us)", IterationTimes::gaps),
];
const OF_PIPELINE: &[Column] = &[
    COMPUTATION,
    ("Pure Communication Time(Only Receive Op Included)(us)", IterationTimes::exposed_receiving),
    ("Pure Communication Time(Receive Op Not Included)(us)", IterationTimes::exposed_otherwise),
    ("Stage Time(us)", IterationTimes::stage),
];

/// The name of a kind of parallelism, and the columns of its table.
fn describe(parallelism: Parallelism) -> (&'static str, &'static [Column]) {
    match parallelism {
        Parallelism::Data | Parallelism::StandAlone => ("Data Parallel", OF_DATA),
        Parallelism::Model { .. } => ("Model Parallel", &[COMPUTATION, PURE]),
        Parallelism::Pipeline => ("Pipeline Parallel", OF_PIPELINE),
    }
}

pub fn times(job: &QueryJob, question: &Question) -> Result<Document, Error> {
    if (question.rank, question.iteration) == (Which::All, Some(Which::All)) {
        return Err(job.error("a table is of one rank or of one iteration", "give --id or --iteration-id"));
    }
    let ranks = job.ranks(question.rank)?;
    let (mode, columns) = describe(parallelism(job, &ranks)?);
    let scope = job.scope(&ranks, &question.all_iterations_of_one_rank())?;
    let by_rank = question.rank == Which::All;
    let mut data = Vec::<Value>::new();
    for (rank, iterations) in measure(job, &job.having(ranks, scope), scope)? {
        for (iteration, times) in iterations {
            let cells = columns.iter().map(|(_, cell)| json!(crate::round(cell(&times), 3)));
            data.push([json!(if by_rank { rank } else { iteration })].into_iter().chain(cells).collect());
        }
    }
    let first = if by_rank { "Rank ID" } else { "Iteration ID" };
    let headers: Value = [first].into_iter().chain(columns.iter().map(|&(name, _)| name)).collect();
    let document = json!({ "parallel_mode": mode, "headers": headers, "data": data });
    Ok((scope.file("cluster_parallel_analysis", question.rank), document))
}

/// The advice is drawn from all ranks, and from all iterations that communicate.
pub fn advice(job: &QueryJob) -> Result<Document, Error> {
    let (ranks, scope) = (job.ranks(Which::All)?, Scope { model: Which::All, iteration: Which::All });
    let parallelism = parallelism(job, &ranks)?;
    let total = |(rank, iterations): (u32, Vec<(u32, IterationTimes)>)| {
        let communicating = iterations.into_iter().map(|(_, times)| times).filter(|times| times.collectives > 0);
        Some((rank, communicating.reduce(IterationTimes::plus)?))
    };
    let totals: Vec<_> = measure(job, &ranks, scope)?.into_iter().filter_map(total).collect();
    if totals.is_empty() {
        return Err(job.error("no iteration has a collective", "collect with --task-time=l1, over a whole iteration"));
    }
    let document = json!({ "parallel_mode": describe(parallelism).0, "suggestion": advice::of(parallelism, &totals) });
    Ok((scope.file("cluster_parallel_suggestion", Which::All), document))
}

fn parallelism(job: &QueryJob, ranks: &[DeviceRank]) -> Result<Parallelism, Error> {
    match ranks.iter().find_map(|rank| rank.graph.parallelism) {
        Some(Parallelism::StandAlone) => Err(job.error("the job ran stand-alone", "this type is for a parallel job")),
        Some(parallelism) => Ok(parallelism),
        None => Err(job.error(
            "no device has a Framework.parallel_strategy file",
            "collect with parallel_strategy=True in MindSpore's Profiler",
        )),
    }
}

/// Each rank, with the id and the times of each of its iterations.
type Measured = Vec<(u32, Vec<(u32, IterationTimes)>)>;

fn measure(job: &QueryJob, ranks: &[DeviceRank], scope: Scope) -> Result<Measured, Error> {
    let mut measured = job.load(ranks, |rank, profile, device| {
        // A step would count the graphs inside it a second time.
        let ran_graph = scope.iterations(&device.graph).any(|iteration| !iteration.is_step());
        let iterations = scope.iterations(&device.graph).filter(|iteration| iteration.is_step() != ran_graph);
        (rank.id, breakdown::of(profile, device, iterations))
    })?;
    for (rank, _) in measured.extract_if(.., |(_, all)| all.iter().all(|(_, times)| times.computing() == 0.0)) {
        job.warn(false, format!("rank {rank} has no kernel in those iterations; the others are analysed"));
    }
    match measured.is_empty() {
        true => Err(job.error("no kernel was recorded in an iteration", "collect with --task-time=on")),
        false => Ok(measured),
    }
}
