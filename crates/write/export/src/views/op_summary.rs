//! `op_summary`: one row for each kernel and collective that ran.

use npuprof_base::intervals::Interval;
use npuprof_base::{LargeVec, Nanos, Sym};
use npuprof_capture::{Device, NO_ID, Operator, Profile, Ran, TaskKey};
use npuprof_sink::{Columns, Table, Value, Views, columns};

use super::counters::OpCounters;

pub struct OpRow<'a> {
    pub device: &'a Device,
    pub start: Nanos,
    end: Nanos,
    /// The time since the row before it on this device ended.
    wait: Nanos,
    model: u32,
    /// A kernel's place among its device's tasks, and its key. A collective has neither.
    pub(super) task: Option<(usize, TaskKey)>,
    operator: Operator,
}

/// The rows in order of device and start.
pub struct OpRows<'a> {
    profile: &'a Profile,
    /// The place of each row's device, and what ran.
    order: LargeVec<(u16, Ran)>,
    /// What stands for the kind of core in a collective's row.
    communication: Sym,
}

impl<'a> OpRows<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let mut order = LargeVec::new();
        for (device, place) in profile.devices.iter().zip(0..) {
            let mut collectives = device.comm.collectives.iter().zip(0..).peekable();
            for (task, index) in device.tasks.iter().zip(0..).filter(|(task, _)| profile.kernel(device, task).is_some())
            {
                while let Some((_, index)) = collectives.next_if(|(collective, _)| collective.start < task.start) {
                    order.push((place, Ran::Collective(index)));
                }
                order.push((place, Ran::Task(index)));
            }
            order.extend(collectives.map(|(_, index)| (place, Ran::Collective(index))));
        }
        Self { profile, order, communication: profile.strings.intern("COMMUNICATION") }
    }

    fn span(&self, (place, ran): (u16, Ran)) -> Interval {
        ran.span(&self.profile.devices[usize::from(place)])
    }

    fn row(&self, index: usize) -> OpRow<'a> {
        let ((place, ran), Interval { start, end }) = (self.order[index], self.span(self.order[index]));
        let previous = index.checked_sub(1).map(|index| self.order[index]).filter(|previous| previous.0 == place);
        let wait = previous.map_or(0, |previous| (start - self.span(previous).end).max(0));
        let device = &self.profile.devices[usize::from(place)];
        let (model, task, operator) = match ran {
            Ran::Task(index) => {
                let launch = device.launch(&device.tasks[index as usize]);
                let operator = self.profile.operator(launch).copied().unwrap_or_default();
                (launch.model, Some((index as usize, launch.key)), operator)
            }
            Ran::Collective(index) => {
                let collective = &device.comm.collectives[index as usize];
                let (name, op_type, core_name) = (collective.name, collective.op_type, self.communication);
                (collective.model, None, Operator { name, op_type, core_name, ..Operator::default() })
            }
        };
        OpRow { device, start, end, wait, model, task, operator }
    }

    pub fn into_table(self, name: &str, columns: Columns<'a, OpRow<'a>>) -> Table<'a> {
        Table::of_each(name, self.order.len(), move |index| self.row(index), columns)
    }

    /// The columns of `op_summary`.
    pub fn columns(&self) -> Columns<'a, OpRow<'a>> {
        let has_contexts = self.profile.session.devices.iter().any(|site| site.chip.has_stars());
        let graph = self.profile.host.graph.selected;
        let own = columns! { |row: &OpRow<'a>|
            let (op, key) = (&row.operator, row.task.map(|(_, key)| key));
            let iteration = graph.and_then(|_| row.device.graph.iterations.shown_at(row.start));
            let context = key.map(|key| key.context).filter(|&context| context != NO_ID);
            "Device_id": Integer = row.device.id => "The device that ran it",
            "Model Name": Text = graph => "The graph whose iterations were selected",
            "Model ID": Integer = row.model => "The graph that it is part of, or 4294967295 for none",
            "Task ID": Integer = Value::or_na(key.map(|key| key.task)) => "Its number within its stream, which wraps",
            "Stream ID": Integer = Value::or_na(key.map(|key| key.stream)) => "The stream that it ran on",
            "Infer ID": Integer = Value::or_na(iteration.map(|iteration| iteration.id)) => "The graph's iteration",
            "Op Name": Text = op.name => "The name of the kernel or the collective",
            "OP Type": Text = op.op_type => "Its type of operator",
            "OP State": Text = op.state => "Whether its shapes are static or dynamic",
            "Task Type": Text = op.core_name => "The kind of core that ran it",
            "Task Start Time(us)": Time = Value::Stamp(row.start) => "When it began on the device",
            "Task Duration(us)": Real = Value::Micros(row.end - row.start) => "How long it ran",
            "Task Wait Time(us)": Real = Value::Micros(row.wait) => "The time since the device's row before it ended",
            "Block Num": Integer = op.blocks => "The number of blocks into which its work was split",
            "Mix Block Num": Integer = Value::or_na(key.map(|_| op.mix_blocks)) => "Its blocks on the other kind of core",
            "HF32 Eligible": Text = op.hf32 => "Whether it may compute in HF32",
            "Input Shapes": Text = op.inputs.shapes => "The shape of each input",
            "Input Data Types": Text = op.inputs.data_types => "The data type of each input",
            "Input Formats": Text = op.inputs.formats => "The memory layout of each input",
            "Output Shapes": Text = op.outputs.shapes => "The shape of each output",
            "Output Data Types": Text = op.outputs.data_types => "The data type of each output",
            "Output Formats": Text = op.outputs.formats => "The memory layout of each output",
            "Context ID": Integer = Value::or_na(context) => "The sub-task, if the kernel is one",
        };
        let own = own.only(|column| match column.name.as_str() {
            "Mix Block Num" | "Context ID" => has_contexts,
            "Model Name" | "Infer ID" => graph.is_some(),
            _ => true,
        });
        // MindStudio Insight of 2025 needs `Block Num` under its old name. Every release takes the columns from the
        // first counter on for SQL names, which have no spaces, so it can only be added where there are no counters.
        let block_dim = columns! { |row: &OpRow<'a>|
            "Block Dim": Integer = row.operator.blocks => "The number of blocks again, for tools that know it by this name",
        };
        own.and(OpCounters::columns(self.profile).unwrap_or(block_dim))
    }
}

pub fn add<'a>(profile: &'a Profile, views: &mut Views<'a>) {
    views.summary(|| {
        let rows = OpRows::new(profile);
        let columns = rows.columns();
        rows.into_table("op_summary", columns)
    });
}
