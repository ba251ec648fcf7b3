//! `fusion_op` and `static_op_mem`.

use npuprof_base::Sym;
use npuprof_capture::graph::{Fusion, HostRecords, StaticMemory};
use npuprof_sink::{Table, Value, cells};

const HOST: Value = Value::Word("host");
const KILOBYTE: f64 = 1024.0;

pub fn fusion_op(graphs: &HostRecords) -> Table<'_> {
    let columns = "Device_id,Model Name,Model ID,Fusion Op,Original Ops,Memory Input(KB),Memory Output(KB),\
        Memory Weight(KB),Memory Workspace(KB),Memory Total(KB)";
    Table::new("fusion_op", columns.split(',')).each(&graphs.fusions, |fusion: &Fusion, rows| {
        let model_name = graphs.model_names.get(&fusion.model).copied().unwrap_or(Sym::EMPTY);
        rows.cells(cells![HOST, model_name, fusion.model, fusion.name, &fusion.originals]);
        rows.row(&fusion.bytes.map(|bytes| Value::Real(bytes as f64 / KILOBYTE)));
    })
}

pub fn static_op_mem(graphs: &HostRecords) -> Table<'_> {
    let columns = "Device_id,Op Name,Model Name,Graph ID,Node Index Start,Node Index End,Size(KB)";
    Table::new("static_op_mem", columns.split(',')).each(&graphs.static_memory, |memory: &StaticMemory, rows| {
        let operator = memory.operator.map_or(Value::Word("TOTAL"), Value::Sym);
        rows.cells(cells![HOST, operator, memory.parent.map_or(Value::Word("0"), Value::Sym), memory.graph]);
        rows.row(cells![memory.first_node, memory.last_node, memory.bytes as f64 / KILOBYTE]);
    })
}
