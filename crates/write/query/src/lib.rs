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
mod ranks;
mod scope;
mod step_trace;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use npuprof_base::Error;
use npuprof_export::batch::ExportJob;
use npuprof_export::{DeliveryPlan, ForeignFiles};
use npuprof_input::{Captures, InputKind};
use serde_json::Value;

pub use job::{QueryJob, Warning};
pub use listing::Listing;
pub use question::{DataType, Question, Which};

/// Where answers go, below the folder that was asked about.
const FOLDER: &str = "query";
/// Hidden, because readers take every JSON file in that folder for an answer.
const HEALTH: &str = "query/.capture_health.json";

/// A JSON file's name and content.
type Document = (String, Value);

impl Question {
    /// The `data` of the status line: the answer itself, or the path of what was written below `out`.
    pub fn answer(&self, job: &QueryJob, out: &Path) -> Result<String, Error> {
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
        Ok(write(&documents, job, out)?.to_string_lossy().into_owned())
    }
}

/// Returns the absolute path of the document, or of the folder if there are several.
fn write(documents: &[Document], job: &QueryJob, out: &Path) -> Result<PathBuf, Error> {
    let readers = || job.members.iter().map(|member| &member.reader);
    let plan = DeliveryPlan {
        health_files: &[HEALTH],
        raw_data: &Vec::from_iter(readers().flat_map(|reader| Captures::raw_data(&reader.path))),
        fingerprint: None,
        foreign_files: ForeignFiles::Vendors,
    };
    plan.deliver(&ExportJob::new(&job.root, job.root.clone(), Some(out), true), &job.progress, |delivery| {
        for (name, document) in documents {
            let fill = |mut file: File| file.write_all(document.to_string().as_bytes());
            delivery.staging.write(&format!("{FOLDER}/{name}"), fill)?;
        }
        Ok(job.health())
    })?;
    let folder = out.join(FOLDER);
    let folder = folder.canonicalize().unwrap_or(folder);
    Ok(if let [(name, _)] = documents { folder.join(name) } else { folder })
}

/// Rounds by printing and parsing, because scaling the value first can tip one that lies just under a half.
fn round(value: f64, decimals: usize) -> f64 {
    format!("{value:.decimals$}").parse().unwrap_or(value)
}
