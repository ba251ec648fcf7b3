//! What MindSpore reports about a job: its queue of batches on the host, and how the model is split.

use std::collections::BTreeMap;

use npuprof_base::units::agreeing;
use npuprof_format::metadata::Document;

use crate::{Code, Reader, Site};

const UNPARSED: Code =
    Code::loss("framework-data-unreadable", "the rest was used; copy the file again, in binary mode");

/// The host's work on one batch. Times are in the framework's unit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Batch {
    pub get_time: i64,
    pub send_time: i64,
    pub total_time: i64,
    pub queued: i64,
}

pub struct HostQueue {
    /// Batches are sent to a queue on the device, from which the graph takes them itself.
    pub feeds_device: bool,
    /// By number.
    pub batches: BTreeMap<i64, Batch>,
}

impl HostQueue {
    pub(super) fn read(reader: &Reader, site: &Site) -> Option<Self> {
        let sources = [("Framework.device_queue", true), ("Framework.dataset_iterator", false)];
        let (source, feeds_device) = sources.into_iter().find(|(source, _)| site.folder.has(source))?;
        let (mut queue, text) = (Self { feeds_device, batches: BTreeMap::new() }, reader.text(site, source));
        let unparsed = text.lines().filter(|line| !line.trim().is_empty() && queue.add(line).is_none()).count() as u64;
        if unparsed > 0 {
            reader.skip(site, source, "not understood", unparsed);
            let cause = format!("{} not hold five numbers", agreeing(unparsed, "line does", "lines do"));
            reader.find(&UNPARSED, site, source, cause);
        }
        Some(queue).filter(|queue| !queue.batches.is_empty())
    }

    /// A line is `type extra batch value time`.
    fn add(&mut self, line: &str) -> Option<()> {
        let mut words = line.split_whitespace().map(|word| word.parse::<i64>().ok());
        let [kind, extra, number, value, _] =
            [words.next()??, words.next()??, words.next()??, words.next()??, words.next()??];
        let batch = self.batches.entry(number).or_default();
        let sum = match (kind, extra) {
            (0, 0) => &mut batch.get_time,
            (0, 1) => &mut batch.send_time,
            (0, 2) => &mut batch.total_time,
            (1, _) => &mut batch.queued,
            _ => return Some(()),
        };
        *sum = sum.saturating_add(value);
        Some(())
    }
}

/// How a model is split over the ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parallelism {
    StandAlone,
    Data,
    /// Operators are split, by the framework's own search or as the user said.
    Model {
        is_automatic: bool,
    },
    Pipeline,
}

impl Parallelism {
    pub(super) fn read(reader: &Reader, site: &Site) -> Option<Self> {
        const SOURCE: &str = "Framework.parallel_strategy";
        let text = site.folder.has(SOURCE).then(|| reader.text(site, SOURCE))?;
        let document = serde_json::from_str::<serde_json::Value>(text.trim_end_matches(['\0', '\n'])).ok();
        let Some(config) = document.and_then(|all| all.get("config")?.as_object().cloned()).map(Document) else {
            reader.find(&UNPARSED, site, SOURCE, "it is no JSON document with a \"config\"");
            return None;
        };
        Some(match config.text("parallelType") {
            Some("stand_alone") => Self::StandAlone,
            _ if config.number::<u32>("stage_num") > Some(1) => Self::Pipeline,
            None | Some("data_parallel") => Self::Data,
            Some(kind) => Self::Model { is_automatic: kind == "auto_parallel" },
        })
    }
}
