//! Graphs that the runtime captured from a stream, to replay them with no further report from the host.

use npuprof_base::Sym;
use npuprof_format::Ticks;
use npuprof_format::host::{self, Additional, CapturedOperator, CapturedStream, Compact, Tensor};
use rustc_hash::FxHashMap;
use zerocopy::FromBytes;

use super::Tensors;
use super::operator::{Core, Operator};
use crate::{NO_ID, Reader, Site};

const OPERATORS: &str = "capture_op_info";

/// The ticks of a report, and its model and operator.
type Report = (Ticks, (u32, Operator));

/// Each list is in order of the ticks at which its entries were reported.
#[derive(Default)]
pub struct CapturedGraphs {
    /// By device and stream: the model that the stream then joined, or `NO_ID` if it left one.
    models: FxHashMap<(u16, u32), Vec<(Ticks, u32)>>,
    /// By device, stream and task.
    operators: FxHashMap<(u16, u32, u32), Vec<Report>>,
}

impl CapturedGraphs {
    pub fn read(reader: &Reader, site: &Site) -> Self {
        let mut graphs = Self::default();
        for record in reader.records(site, "capture_stream_info", |record: &Compact| Some(*record)) {
            let info: &CapturedStream = record.body();
            let model = if info.status.get() == 0 { info.model.get().into() } else { NO_ID };
            let changes = graphs.models.entry((info.device.get(), info.stream.get().into())).or_default();
            changes.push((record.header.ticks, model));
        }
        let (mut records, mut implausible) = (0, 0);
        for stream in site.folder.source(OPERATORS) {
            for bytes in reader.stream_bytes(site, stream) {
                let (bodies, lost) =
                    if stream.variable { host::variable_records(&bytes) } else { fixed_records(&bytes) };
                reader.garbage(site, OPERATORS, 0, lost);
                records += bodies.len() as u64;
                for (header, body) in bodies {
                    match CapturedOperator::ref_from_prefix(body).ok().filter(|(info, _)| info.is_plausible()) {
                        Some(parts) => graphs.add_operator(reader, site, header.ticks, parts, stream.unaging),
                        None => implausible += 1,
                    }
                }
            }
        }
        reader.count(site, OPERATORS, records);
        reader.reject_implausible(site, OPERATORS, implausible);
        graphs.models.values_mut().for_each(|changes| changes.sort_by_key(|change| change.0));
        graphs.operators.values_mut().for_each(|reports| reports.sort_by_key(|report| report.0));
        graphs
    }

    fn add_operator(
        &mut self,
        reader: &Reader,
        site: &Site,
        ticks: Ticks,
        (info, rest): (&CapturedOperator, &[u8]),
        is_static: bool,
    ) {
        let count = (info.tensor_count.get() as usize).min(rest.len() / size_of::<Tensor>());
        let tensors = <[Tensor]>::ref_from_prefix_with_elems(rest, count).map_or(&[][..], |(tensors, _)| tensors);
        let [inputs, outputs] = Tensors::describe(tensors, &reader.strings);
        let operator = Operator {
            name: reader.name(info.name.get()),
            op_type: reader.name(info.op_type.get()),
            core: Some(Core(info.core.get())),
            state: reader.strings.intern(if is_static { "static" } else { "dynamic" }),
            hf32: reader.strings.intern(if info.hf32.get() != 0 { "YES" } else { "NO" }),
            attributes: reader.known_name(info.attributes.get()).unwrap_or(Sym::NA),
            inputs,
            outputs,
            ..Operator::default()
        };
        let task = if site.chip.task_ids_wrap() { info.task.get() & 0xFFFF } else { info.task.get() };
        let reports = self.operators.entry((info.device.get() as u16, info.stream.get(), task)).or_default();
        reports.push((ticks, (info.model.get(), operator.with_blocks(info.blocks.get()))));
    }

    /// The graph that a stream belonged to at a time.
    pub fn model(&self, device: u16, stream: u32, ticks: Ticks) -> u32 {
        let changes = self.models.get(&(device, stream)).map_or(&[][..], Vec::as_slice);
        changes[..changes.partition_point(|change| change.0 <= ticks)].last().map_or(NO_ID, |change| change.1)
    }

    /// The model and operator of a task. If graphs reused the stream, it is the one reported nearest in time.
    pub fn operator(&self, device: u16, stream: u32, task: u32, ticks: Ticks) -> Option<&(u32, Operator)> {
        let reports = self.operators.get(&(device, stream, task))?;
        let after = reports.partition_point(|report| report.0 <= ticks);
        let neighbours = &reports[after.saturating_sub(1)..reports.len().min(after + 1)];
        neighbours.iter().min_by_key(|report| report.0.get().abs_diff(ticks.get())).map(|report| &report.1)
    }
}

fn fixed_records(bytes: &[u8]) -> (Vec<(&host::Header, &[u8])>, u64) {
    let whole = bytes.chunks_exact(size_of::<Additional>()).filter_map(|bytes| Additional::ref_from_bytes(bytes).ok());
    let marked = whole.filter(|record| record.header.magic.get() == host::MAGIC);
    let records: Vec<_> = marked.map(|record| (&record.header, &record.body[..])).collect();
    let lost = bytes.len() - records.len() * size_of::<Additional>();
    (records, lost as u64)
}
