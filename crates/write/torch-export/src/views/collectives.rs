//! Collectives by step: `communication.json`, `communication_matrix.json` and their tables in `analysis.db`.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use npuprof_base::Progress;
use npuprof_comm_analysis::{Analysis, Channel, LinkRow, analyse, bandwidth_columns, link_columns, time_columns};
use npuprof_sink::{Columns, Table, columns, write_in_order};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::matrix::{Entry, Matrix};
use npuprof_torch::TorchProfile;

/// Between two ranks, or among a group.
const SCOPES: [&str; 2] = ["p2p", "collective"];

struct StepCollectives {
    /// `step7`, or `step` for the whole of a profile without steps.
    label: String,
    /// By scope, in order of start.
    scopes: [Vec<Analysis>; 2],
}

/// It has no steps if HCCL described no collective.
#[derive(Default)]
pub struct Collectives(Vec<StepCollectives>);

fn scope_of(name: &str) -> usize {
    let begins = |prefix: &str| name.get(..prefix.len()).is_some_and(|head| head.eq_ignore_ascii_case(prefix));
    usize::from(!["hcom_send", "hcom_receive", "hcom_batchsendrecv"].into_iter().any(begins))
}

impl Collectives {
    pub fn new(torch: &TorchProfile) -> Self {
        let devices = torch.profile.devices.iter().filter(|_| super::has_device_tables(torch));
        let all: Vec<_> = devices.flat_map(|device| analyse(&torch.profile, device)).collect();
        if all.is_empty() {
            return Self::default();
        }
        let labels = torch.steps.iter().map(|step| format!("step{}", step.id));
        let labels = labels.chain(torch.steps.is_empty().then(|| "step".into()));
        let mut steps: Vec<_> = labels.map(|label| StepCollectives { label, scopes: Default::default() }).collect();
        for analysis in all {
            if let Some(place) = if steps.len() == 1 { Some(0) } else { torch.step_at(analysis.times.start) } {
                steps[place].scopes[scope_of(&analysis.name)].push(analysis);
            }
        }
        Self(steps)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn write_times(&self, file: &File, progress: &Progress) -> io::Result<()> {
        write_steps(file, self.0.iter().collect(), progress, WithTotal)
    }

    pub fn write_matrix(&self, file: &File, progress: &Progress) -> io::Result<()> {
        let busy = self.0.iter().filter(|step| step.scopes.iter().any(|scope| !scope.is_empty()));
        write_steps(file, busy.collect(), progress, Matrix::new)
    }

    pub fn tables(&self) -> Vec<Table<'_>> {
        if self.is_empty() {
            return Vec::new();
        }
        let scopes = self.0.iter().flat_map(|step| {
            (step.scopes.iter().zip(SCOPES)).map(|(all, scope)| (&all[..], StepScope { step: &step.label, scope }))
        });
        let each: Vec<_> = scopes.clone().flat_map(|(all, place)| all.iter().map(move |one| (one, place))).collect();
        let (count, most_sizes) = (each.len(), each.iter().map(|(one, _)| one.bandwidth_rows().count()).max());
        let times = Table::of("CommAnalyzerTime", each.clone(), time_columns().through(own_part).and(step_columns()));
        let sizes = move |index: usize, add_row: &mut dyn FnMut(_)| {
            let (one, place) = each[index];
            one.bandwidth_rows().for_each(|row| add_row((row, place)));
        };
        let columns = bandwidth_columns().through(own_part).and(step_columns());
        let bandwidths =
            Table::of_groups("CommAnalyzerBandwidth", count, most_sizes.unwrap_or(0).max(1), sizes, columns);
        [times, bandwidths, matrix_table(scopes)].map(Table::even_if_empty).into()
    }
}

/// Where in the documents a row's collective is filed.
#[derive(Clone, Copy)]
struct StepScope<'a> {
    step: &'a str,
    scope: &'a str,
}

fn own_part<R: Copy>(&(row, _): &(R, StepScope)) -> R {
    row
}

fn step_columns<'a, R: 'a>() -> Columns<'a, (R, StepScope<'a>)> {
    columns! { |(_, place): &(R, StepScope<'a>)|
        "step": Text = place.step => "The step in which it began",
        "type": Text = place.scope => "`p2p` between two ranks, or else `collective`",
    }
}

fn matrix_table<'a>(scopes: impl Iterator<Item = (&'a [Analysis], StepScope<'a>)>) -> Table<'a> {
    type MatrixRow<'a> = ((Arc<str>, &'a str, Entry<'a>), StepScope<'a>);
    let rows = scopes.flat_map(|(all, place)| Matrix::new(all).into_entries().map(move |entry| (entry, place)));
    let link = link_columns(|((title, group, entry), _): &MatrixRow| LinkRow { name: title, group, link: &entry.link });
    let op = columns! { |((.., entry), _): &MatrixRow<'a>|
        "op_name": Text = entry.op.unwrap_or_default() => "The collective that stands for the class, or nothing for a sum",
    };
    Table::of("CommAnalyzerMatrix", rows.collect::<Vec<_>>(), link.and(step_columns()).and(op))
}

/// Writes an object of steps, each an object of what `view` makes of its scopes.
fn write_steps<'a, V: Serialize>(
    file: &File,
    steps: Vec<&'a StepCollectives>,
    progress: &Progress,
    view: impl Fn(&'a [Analysis]) -> V + Sync,
) -> io::Result<()> {
    file.write_all_at(b"{", 0)?;
    let end = write_in_order(file, 1, &steps, progress, |step, out| {
        out.extend_from_slice(format!("\"{}\":", step.label).as_bytes());
        let scopes = SCOPES.into_iter().zip(&step.scopes).map(|(scope, all)| (scope, view(all)));
        serde_json::Serializer::new(&mut *out).collect_map(scopes).expect("JSON can be written to memory");
        out.push(b',');
    })?;
    // In place of the last comma.
    file.write_all_at(b"}", (end - 1).max(1))
}

/// Each collective under `NAME@GROUP`, and their sum.
struct WithTotal<'a>(&'a [Analysis]);

impl Serialize for WithTotal<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let mut map = serializer.serialize_map(None)?;
        self.0.iter().try_for_each(|one| map.serialize_entry(&format_args!("{}@{}", one.name, one.group), one))?;
        if !self.0.is_empty() {
            map.serialize_entry("Total Op Info", &total(self.0))?;
        }
        map.end()
    }
}

/// A sum has no start, and torch_npu leaves its bandwidths to the reader.
fn total(all: &[Analysis]) -> serde_json::Value {
    let mut total = json!(Analysis::total(all));
    if let Some(times) = total["Communication Time Info"].as_object_mut() {
        times.shift_remove("Start Timestamp(us)");
    }
    for channel in Channel::ALL {
        if let Some(load) = total["Communication Bandwidth Info"][channel.name()].as_object_mut() {
            load.retain(|key, _| !matches!(key.as_str(), "Bandwidth(GB/s)" | "Large Packet Ratio"));
        }
    }
    total
}
