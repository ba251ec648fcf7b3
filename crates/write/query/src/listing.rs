//! The plain query: the models and iterations that each device has.

use std::cmp::Reverse;
use std::fmt;
use std::path::Path;

use npuprof_capture::graph::Iterations;
use npuprof_capture::{NO_ID, Site};
use npuprof_format::metadata::Document;
use serde_json::{Value, json};

use crate::QueryJob;
use crate::job::Member;

const HEADERS: [&str; 8] = [
    "Job Info",
    "Device ID",
    "Dir Name",
    "Collection Time",
    "Model ID",
    "Iteration Number",
    "Top Time Iteration",
    "Rank ID",
];
const LONGEST: usize = 5;

struct Model {
    id: u32,
    /// The id of its last iteration.
    iterations: u32,
    /// Longest first.
    longest: Vec<u32>,
}

struct Row {
    job: String,
    device: Option<u16>,
    folder: String,
    collected: String,
    model: Option<Model>,
    rank: Option<u32>,
}

/// It displays as a table.
pub struct Listing(Vec<Row>);

impl Listing {
    /// A capture has a row for its host too. A parent of captures lists ranks, and their steps only if they ran no graph.
    pub fn of(job: &QueryJob) -> Self {
        let mut rows = Vec::new();
        for Member { reader, graphs } in &job.members {
            let (session, is_root) = (&reader.session, reader.path == job.root);
            let host = session.host.as_ref().filter(|_| is_root || session.devices.is_empty());
            rows.extend(host.map(|site| Row::new(site, &job.root, None)));
            for (site, graph) in session.devices.iter().zip(graphs) {
                let mut models = graph.iterations.models();
                if !is_root && models.len() > 1 {
                    models.remove(&NO_ID);
                }
                rows.extend(models.is_empty().then(|| Row::new(site, &job.root, None)));
                rows.extend(
                    models.iter().map(|&id| Row::new(site, &job.root, Some(Model::new(&graph.iterations, id)))),
                );
            }
        }
        if job.members.len() > 1 {
            rows.sort_by_key(|row| row.rank);
        }
        Self(rows)
    }

    pub fn json(&self) -> Value {
        let object = |Row { job, device, folder, collected, model, rank }: &Row| {
            json!({
                "job_info": job,
                "device_id": device,
                "dir_name": folder,
                "collection_time": collected,
                "model_id": model.as_ref().map(|model| model.id),
                "iteration_number": model.as_ref().map(|model| model.iterations),
                "top_time_iteration": model.as_ref().map_or(&[][..], |model| &model.longest),
                "rank_id": rank,
            })
        };
        self.0.iter().map(object).collect()
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let lines: Vec<_> = [HEADERS.map(String::from)].into_iter().chain(self.0.iter().map(Row::cells)).collect();
        let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
        let widths: [usize; 8] = std::array::from_fn(width);
        let pad = |(cell, width): (&String, usize)| cell.clone() + &" ".repeat(width - cell.chars().count());
        let text = |line: &[String; 8]| line.iter().zip(widths).map(pad).collect::<Vec<_>>().join("\t");
        out.write_str(&lines.iter().map(|line| text(line).trim_end().to_owned()).collect::<Vec<_>>().join("\n"))
    }
}

impl Model {
    fn new(iterations: &Iterations, id: u32) -> Self {
        let mut all: Vec<_> = iterations.of(id).map(|it| (Reverse(it.span.duration()), it.id)).collect();
        all.sort_unstable();
        let ids = all.iter().map(|&(_, id)| id);
        Self { id, iterations: ids.clone().max().unwrap_or(0), longest: ids.take(LONGEST).collect() }
    }
}

impl Row {
    fn new(site: &Site, root: &Path, model: Option<Model>) -> Self {
        let path = &site.folder.path;
        Self {
            job: site.info.text("jobInfo").unwrap_or("N/A").into(),
            device: site.folder.device,
            folder: path.strip_prefix(root).unwrap_or(path).to_string_lossy().into_owned(),
            collected: collection_time(site),
            model,
            rank: site.rank(),
        }
    }

    fn cells(&self) -> [String; 8] {
        let model = |cell: fn(&Model) -> String| self.model.as_ref().map_or("N/A".into(), cell);
        let cells = [
            self.job.clone(),
            self.device.map(|id| id.to_string()).unwrap_or_default(),
            self.folder.clone(),
            self.collected.clone(),
            model(|model| model.id.to_string()),
            model(|model| model.iterations.to_string()),
            model(|model| model.longest.iter().map(u32::to_string).collect::<Vec<_>>().join(",")),
            self.rank.map_or(-1, i64::from).to_string(),
        ];
        cells.map(|cell| cell.replace(char::is_control, " "))
    }
}

/// As the collector wrote it, in its own time zone; or else in ours.
fn collection_time(site: &Site) -> String {
    let name = site.folder.device.map_or("start_info".into(), |id| format!("start_info.{id}"));
    let start = Document::read(&site.folder.path.join(name)).unwrap_or_default();
    start.text("collectionDateBegin").map(String::from).unwrap_or_else(|| {
        let time = jiff::Timestamp::from_nanosecond(site.start.into()).unwrap_or_default();
        time.to_zoned(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S%.6f").to_string()
    })
}
