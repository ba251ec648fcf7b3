//! The questions that the page may ask. `timeline/types.d.ts` describes their JSON.

use std::fmt::Display;

use npuprof_answers::views::VIEWS;
use npuprof_report::label_of;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Job, event, outline, search, sql, summary, window};

/// Why a question has no answer, for the user to read.
#[derive(Clone, Debug)]
pub(crate) struct Refusal(pub String);

impl<E: Display> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

/// It needs no rank read, so it comes at once.
pub(crate) fn page(job: &Job) -> String {
    let captures = job
        .inputs
        .iter()
        .map(|input| json!({ "capture": input.capture, "rank": input.rank, "label": label_of(&input.id()) }));
    let views: Vec<_> = VIEWS.iter().map(|view| view.outline()).collect();
    npuprof_page::viewer(
        &json!({ "title": job.title, "captures": captures.collect::<Value>(), "views": views }).to_string(),
    )
}

pub(crate) fn answer(job: &Job, question: &str, body: &[u8]) -> Result<String, Refusal> {
    match question {
        "outline" => call(outline::answer, job, body),
        "window" => call(window::answer, job, body),
        "event" => call(event::answer, job, body),
        "search" => call(search::answer, job, body),
        "range" => call(summary::of_range, job, body),
        "sql" => call(sql::answer, job, body),
        "summary" => Ok(summary::of_job(job).panels.clone()),
        "progress" => Ok(job.answers.ranks_summed().to_string()),
        _ => Err(Refusal(format!("There is no question called {question:?}."))),
    }
}

fn call<Q: DeserializeOwned, A: Serialize>(
    answer: fn(&Job, Q) -> Result<A, Refusal>,
    job: &Job,
    body: &[u8],
) -> Result<String, Refusal> {
    Ok(serde_json::to_string(&answer(job, serde_json::from_slice(body)?)?)?)
}
