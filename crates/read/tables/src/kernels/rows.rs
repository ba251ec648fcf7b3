//! The rows of `kernel_details.csv` and `op_summary*.csv`, which differ only in the names of their columns.

use npuprof_base::{Interner, LATEST, LargeVec};
use npuprof_model::{Fact, Interval, Nanos, Needs, Op, Strings, Sym, Tensors, Trace};
use rustc_hash::FxHashMap;

use super::counters::CounterColumns;
use crate::sheet::{BadRow, Column, Header, Row};
use crate::{Table, devices};

const COMMUNICATION: &str = "COMMUNICATION";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    /// The number of its op in the interner, and whether it carries out a collective.
    Kernel(u32, bool),
    /// Its name and type.
    Collective(Sym, Option<Sym>),
}

#[derive(Clone, Copy)]
pub struct KernelRow {
    pub work: Work,
    pub span: Interval,
    /// The time since the row before it ended.
    pub wait: Nanos,
    pub device: Option<u16>,
    pub stream: Option<u32>,
    pub task: Option<u32>,
    pub graph: Option<u32>,
    pub step: Option<u32>,
    /// Its place in each of the counters.
    pub place: u32,
}

/// The rows of all the kernel tables of a run.
#[derive(Default)]
pub struct KernelRows {
    pub rows: LargeVec<KernelRow>,
    pub counters: Vec<(String, LargeVec<f64>)>,
    /// By the cells that describe each.
    pub ops: Interner<Vec<u8>, Op>,
}

pub fn start_column(header: &Header) -> Option<Column> {
    // Before CANN 7 the column had no unit in its name, and held nanoseconds.
    header.time(&["starttime", "taskstarttime"]).or_else(|| header.column(&["taskstarttime"]))
}

struct Columns {
    start: Option<Column>,
    duration: Option<Column>,
    wait: Option<Column>,
    device: Option<Column>,
    stream: Option<Column>,
    task: Option<Column>,
    model: Option<Column>,
    step: Option<Column>,
    /// Name, type, core, blocks, and the shapes, data types and formats of inputs and outputs.
    op: [Option<Column>; 10],
    counters: CounterColumns,
}

/// The rows of one piece of a file.
#[derive(Default)]
struct Part {
    rows: Vec<KernelRow>,
    /// Row by row.
    counters: Vec<f64>,
    /// Spares most rows the interner's lock.
    known: FxHashMap<Vec<u8>, Work>,
    key: Vec<u8>,
}

impl Columns {
    fn new(header: &Header, needs: Needs) -> Self {
        let op: [&[&str]; 10] = [
            &["name", "opname"],
            &["type", "optype"],
            &["acceleratorcore", "tasktype"],
            &["blocknum", "blockdim"],
            &["inputshapes"],
            &["inputdatatypes"],
            &["inputformats"],
            &["outputshapes"],
            &["outputdatatypes"],
            &["outputformats"],
        ];
        Self {
            start: start_column(header),
            duration: header.time(&["duration", "taskduration"]),
            wait: header.time(&["waittime", "taskwaittime"]),
            device: devices::column(header),
            stream: header.column(&["streamid"]),
            task: header.column(&["taskid"]),
            model: header.column(&["modelid"]),
            step: header.column(&["stepid", "step"]),
            op: op.map(|keys| header.column(keys)),
            counters: CounterColumns::new(header, needs),
        }
    }

    fn op(&self, row: &Row, strings: &Strings) -> Result<Op, BadRow> {
        let [name, op_type, core, _, lists @ ..] = self.op.map(|column| row.text(column));
        let [shapes, data_types, formats, out_shapes, out_data_types, out_formats] =
            lists.map(Option::unwrap_or_default);
        let core = core.map(|core| core.to_ascii_uppercase());
        Ok(Op {
            name: name.map_or(Sym::NA, |name| strings.intern(&name)),
            op_type: op_type.map(|op_type| strings.intern(&op_type)),
            core: core.map(|core| strings.intern(if core == "HCCL" { COMMUNICATION } else { &core })),
            blocks: row.integer(self.op[3])?.unwrap_or(0),
            inputs: Tensors::parse(strings, &shapes, &data_types, &formats),
            outputs: Tensors::parse(strings, &out_shapes, &out_data_types, &out_formats),
        })
    }

    fn work(&self, row: &Row, part: &mut Part, strings: &Strings, ops: &Interner<Vec<u8>, Op>) -> Result<Work, BadRow> {
        part.key.clear();
        for column in self.op {
            part.key.extend_from_slice(row.cell(column).unwrap_or_default());
            part.key.push(0);
        }
        if let Some(&work) = part.known.get(&part.key) {
            return Ok(work);
        }
        let op;
        let described = match ops.find(&part.key) {
            Some(number) => ops.get(number),
            None => {
                op = self.op(row, strings)?;
                &op
            }
        };
        let name = &strings[described.name];
        let is_communication = described.core.is_some_and(|core| &strings[core] == COMMUNICATION);
        let is_named_like_one = name.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("hcom"));
        if is_communication && !Op::name_communicates(name) && (is_named_like_one || row.cell(self.task).is_none()) {
            return Ok(Work::Collective(described.name, described.op_type));
        }
        let number = ops.intern(&part.key, || (part.key.clone(), described.clone()));
        let work = Work::Kernel(number, is_communication || Op::name_communicates(name));
        part.known.insert(part.key.clone(), work);
        Ok(work)
    }

    fn read(&self, row: &Row, part: &mut Part, strings: &Strings, ops: &Interner<Vec<u8>, Op>) -> Result<(), BadRow> {
        let duration = row.required_nanos(self.duration)?;
        let start = if self.start.is_some() { row.required_nanos(self.start)? } else { 0 };
        if start + duration > LATEST {
            return Err(BadRow::unused("it ends after the year 2116".into()));
        }
        let id = |column| row.integer::<u32>(column).map(|id| id.filter(|&id| id != u32::MAX));
        let parsed = KernelRow {
            span: Interval { start, end: start + duration },
            // Old exports have negative waits where kernels overlap.
            wait: row.nanos(self.wait).ok().flatten().unwrap_or(0),
            device: row.device(self.device)?,
            stream: id(self.stream)?,
            task: id(self.task)?,
            graph: id(self.model).ok().flatten(),
            step: id(self.step)?,
            work: self.work(row, part, strings, ops)?,
            place: 0,
        };
        part.rows.push(parsed);
        self.counters.read(row, &mut part.counters)
    }
}

impl KernelRows {
    pub fn read(&mut self, table: &Table, trace: &mut Trace, needs: Needs) {
        let Some(sheet) = table.sheet(&trace.health) else { return };
        if sheet.header.column(&["acceleratorcore"]).is_some() {
            trace.has.add(Fact::Framework);
        }
        let columns = Columns::new(&sheet.header, needs);
        let Self { rows, counters, ops } = self;
        let place_of = |name: &String| {
            counters.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
                counters.push((name.clone(), LargeVec::filled(f64::NAN, rows.len())));
                counters.len() - 1
            })
        };
        let places: Vec<_> = columns.counters.names.iter().map(place_of).collect();
        let merge = |part: Part| {
            let numbered = part.rows.iter().zip(rows.len() as u32..);
            rows.extend(numbered.map(|(row, place)| KernelRow { place, device: row.device.or(table.device), ..*row }));
            for (column, &place) in places.iter().enumerate() {
                counters[place].1.extend(part.counters.iter().skip(column).step_by(places.len()).copied());
            }
        };
        sheet.fold(|part, row| columns.read(row, part, &trace.strings, ops), merge);
        counters.iter_mut().for_each(|(_, values)| values.resize(rows.len(), f64::NAN));
    }
}
