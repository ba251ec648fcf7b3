//! `fusion_op` and `static_op_mem`.

use npuprof_base::Sym;
use npuprof_capture::graph::{Fusion, HostRecords, StaticMemory};
use npuprof_sink::{Table, Value, columns};

const HOST: Value = Value::Word("host");
const KILOBYTE: f64 = 1024.0;

pub fn fusion_op(graphs: &HostRecords) -> Table<'_> {
    let columns = columns! { |fusion: &Fusion|
        let [input, output, weight, workspace, total] = fusion.bytes.map(|bytes| bytes as f64 / KILOBYTE);
        "Device_id": Text = HOST => "Always `host`",
        "Model Name": Text = graphs.model_names.get(&fusion.model).copied().unwrap_or(Sym::EMPTY) => "The graph's name",
        "Model ID": Integer = fusion.model => "Its id",
        "Fusion Op": Text = fusion.name => "The fused operator",
        "Original Ops": Text = &fusion.originals => "The operators that it replaces",
        "Memory Input(KB)": Real = input => "The size of its inputs",
        "Memory Output(KB)": Real = output => "The size of its outputs",
        "Memory Weight(KB)": Real = weight => "The size of its weights",
        "Memory Workspace(KB)": Real = workspace => "The size of its workspace",
        "Memory Total(KB)": Real = total => "All its memory",
    };
    Table::of("fusion_op", &graphs.fusions, columns)
}

pub fn static_op_mem(graphs: &HostRecords) -> Table<'_> {
    let columns = columns! { |memory: &StaticMemory|
        "Device_id": Text = HOST => "Always `host`",
        "Op Name": Text = memory.operator.map_or(Value::Word("TOTAL"), Value::Sym) => "The operator, or `TOTAL` for the graph",
        "Model Name": Text = memory.parent.map_or(Value::Word("0"), Value::Sym) => "The operator that the graph belongs to, or 0",
        "Graph ID": Numeric = memory.graph => "The static graph",
        "Node Index Start": Numeric = memory.first_node => "The node from which the memory is needed",
        "Node Index End": Numeric = memory.last_node => "The node up to which it is needed",
        "Size(KB)": Real = memory.bytes as f64 / KILOBYTE => "The memory that was planned",
    };
    Table::of("static_op_mem", &graphs.static_memory, columns)
}
