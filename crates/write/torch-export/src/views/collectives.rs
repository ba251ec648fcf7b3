//! Collectives by step: `communication.json`, `communication_matrix.json` and their tables in `analysis.db`.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use npuprof_base::Progress;
use npuprof_comm_analysis::{Analysis, BANDWIDTH_COLUMNS, Channel, MATRIX_COLUMNS, TIME_COLUMNS, analyse};
use npuprof_sink::{Column, ColumnType, Rows, Table, Value, cells, write_in_order};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::matrix::Matrix;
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
        let table = |name, columns, more: &[&str]| {
            let mut table = Table::typed(name, columns).even_if_empty();
            table.columns.extend(more.iter().map(|&name| Column::new(name, ColumnType::Text, "")));
            table
        };
        let scopes = self.0.iter().flat_map(|step| {
            (step.scopes.iter().zip(SCOPES))
                .map(|(all, scope)| (&all[..], [Value::Word(&step.label), Value::Word(scope)]))
        });
        let each: Vec<_> = scopes.clone().flat_map(|(all, place)| all.iter().map(move |one| (one, place))).collect();
        let matrices: Vec<_> = scopes.map(|(all, place)| (Matrix::new(all), place)).collect();
        let sizes = |one: &Analysis| Channel::ALL.iter().map(|&channel| one.traffic[channel].sizes.len().max(1)).sum();
        let most_sizes = each.iter().map(|(one, _)| sizes(one)).max().unwrap_or(1);
        let most_entries = matrices.iter().map(|(matrix, _)| matrix.entries().count()).max().unwrap_or(1);
        let row = |rows: &mut dyn Rows, cells: &[Value], place: &[Value]| {
            rows.cells(cells);
            rows.row(place);
        };
        vec![
            table("CommAnalyzerTime", TIME_COLUMNS, &["step", "type"])
                .each(each.clone(), move |(one, place), rows| one.time_row(|cells| row(rows, cells, place))),
            table("CommAnalyzerBandwidth", BANDWIDTH_COLUMNS, &["step", "type"]).groups(
                each.len(),
                most_sizes,
                move |index, rows| {
                    each[index].0.bandwidth_rows(|cells| row(rows, cells, &each[index].1));
                },
            ),
            table("CommAnalyzerMatrix", MATRIX_COLUMNS, &["step", "type", "op_name"]).groups(
                matrices.len(),
                most_entries,
                move |index, rows| {
                    let (matrix, [step, scope]) = &matrices[index];
                    for (title, group, entry) in matrix.entries() {
                        let (link, volume) = (&entry.link, &entry.link.volume);
                        rows.cells(cells![title, group, link.source, link.destination, link.transport.name()]);
                        rows.cells(cells![volume.megabytes(), volume.millis(), volume.bandwidth()]);
                        rows.row(cells![*step, *scope, entry.op.unwrap_or_default()]);
                    }
                },
            ),
        ]
    }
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
