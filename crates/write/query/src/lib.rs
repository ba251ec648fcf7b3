//! The answers of `npuprof query`: the list of a job's models and iterations, and the documents of `--data-type`.

#![forbid(unsafe_code)]

mod flops;
mod host_usage;
mod job;
mod links;
mod listing;
mod parallelism;
mod preparation;
mod question;
mod step_trace;

use std::io::Write;
use std::path::{Path, PathBuf};

use npuprof_base::Error;
use npuprof_base::Progress;
use npuprof_sink::Staging;
use serde_json::Value;

pub use job::{Job, Warning};
pub use listing::Listing;
pub use question::{DataType, Question, Which};

/// Where answers go, below the folder that was asked about.
const FOLDER: &str = "query";

/// A JSON file's name and content.
type Document = (String, Value);

impl Question {
    /// The `data` of the status line: the answer itself, or the path of what was written below `out`.
    pub fn answer(&self, job: &Job, out: &Path) -> Result<String, Error> {
        let documents = match self.data_type {
            DataType::Cluster => return Ok(u8::from(job.is_cluster()).to_string()),
            DataType::Iterations => vec![step_trace::answer(job, self)?],
            DataType::Flops => vec![flops::answer(job, self)?],
            DataType::DataPreparation => vec![preparation::answer(job, self)?],
            DataType::ParallelAdvice => vec![parallelism::advice(job)?],
            DataType::ParallelTimes => vec![parallelism::times(job, self)?],
            DataType::HostUsage => host_usage::answer(job, self)?,
            DataType::SlowLinks | DataType::Matrix | DataType::CriticalLinks | DataType::CriticalMatrix => {
                vec![links::answer(job, self)?]
            }
        };
        Ok(write(&documents, &out.join(FOLDER), &job.progress)?.to_string_lossy().into_owned())
    }
}

/// Returns the absolute path of the document, or of the folder if there are several.
fn write(documents: &[Document], folder: &Path, progress: &Progress) -> Result<PathBuf, Error> {
    let staging = Staging::begin(folder, progress)?;
    for (name, document) in documents {
        staging
            .write(name, |mut file| progress.check().and_then(|()| file.write_all(document.to_string().as_bytes())))?;
    }
    staging.commit()?;
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
    Ok(if let [(name, _)] = documents { folder.join(name) } else { folder })
}

/// By way of text, because scaling the value first can tip one that lies just under a half.
fn round(value: f64, decimals: usize) -> f64 {
    format!("{value:.decimals$}").parse().unwrap_or(value)
}

/// 0 where there is no whole.
fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}
