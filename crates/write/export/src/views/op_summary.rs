//! `op_summary`: one row for each kernel and collective that ran.

use npuprof_base::Nanos;
use npuprof_base::intervals::Interval;
use npuprof_capture::{Device, NO_ID, Operator, Profile, Ran};
use npuprof_sink::{Rows, Table, Value, Views, cells};

use super::counters::OpColumns;

pub struct OpRow<'a> {
    pub device: &'a Device,
    pub ran: Ran,
    pub start: Nanos,
    pub end: Nanos,
    /// The time since the row before it on this device ended.
    pub wait: Nanos,
}

/// The rows in order of device and start.
pub struct OpRows<'a> {
    profile: &'a Profile,
    /// The place of each row's device, and what ran.
    order: Vec<(u16, Ran)>,
    counters: OpColumns,
    has_contexts: bool,
}

impl<'a> OpRows<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let mut order = Vec::new();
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
        let has_contexts = profile.session.devices.iter().any(|site| site.chip.has_stars());
        Self { profile, order, counters: OpColumns::new(profile), has_contexts }
    }

    pub fn len(&self) -> usize {
        self.order.len()
    }

    pub fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    pub fn columns(&self) -> Vec<String> {
        let all = "Device_id,Model Name,Model ID,Task ID,Stream ID,Infer ID,Op Name,OP Type,OP State,Task Type,\
            Task Start Time(us),Task Duration(us),Task Wait Time(us),Block Num,Mix Block Num,HF32 Eligible,Input Shapes,\
            Input Data Types,Input Formats,Output Shapes,Output Data Types,Output Formats,Context ID";
        let own = all.split(',').filter(|name| match *name {
            "Mix Block Num" | "Context ID" => self.has_contexts,
            "Model Name" | "Infer ID" => self.profile.host.graph.selected.is_some(),
            _ => true,
        });
        let block_dim = self.has_block_dim().then(|| "Block Dim".into());
        own.map(String::from).chain(self.counters.names()).chain(block_dim).collect()
    }

    /// MindStudio Insight of 2025 needs `Block Num` under its old name. Every release takes the columns from the first
    /// counter on for SQL names, which have no spaces, so it can only be added where there are no counters.
    pub fn has_block_dim(&self) -> bool {
        self.counters.is_empty()
    }

    fn span(&self, (place, ran): (u16, Ran)) -> Interval {
        ran.span(&self.profile.devices[usize::from(place)])
    }

    pub fn row(&self, index: usize) -> OpRow<'a> {
        let ((place, ran), Interval { start, end }) = (self.order[index], self.span(self.order[index]));
        let previous = index.checked_sub(1).map(|index| self.order[index]).filter(|previous| previous.0 == place);
        let wait = previous.map_or(0, |previous| (start - self.span(previous).end).max(0));
        OpRow { device: &self.profile.devices[usize::from(place)], ran, start, end, wait }
    }

    /// The iterations of one graph have its name and the iteration's id too.
    fn ids(&self, row: &OpRow, [model, task, stream]: [Value; 3], rows: &mut dyn Rows) {
        let Some(graph) = self.profile.host.graph.selected else {
            return rows.cells(cells![row.device.id, model, task, stream]);
        };
        let iteration = row.device.graph.iterations.shown_at(row.start).map(|iteration| iteration.id);
        rows.cells(cells![row.device.id, graph, model, task, stream, Value::or_na(iteration)]);
    }

    /// Adds a cell for each column, and leaves the row open.
    pub fn cells(&self, row: &OpRow, rows: &mut dyn Rows) {
        let device = row.device;
        let (operator, context, task) = match row.ran {
            Ran::Task(index) => {
                let launch = device.launch(&device.tasks[index as usize]);
                let op = self.profile.operator(launch).copied().unwrap_or_default();
                self.ids(row, [launch.model, launch.key.task, launch.key.stream].map(Value::from), rows);
                rows.cells(cells![op.name, op.op_type, op.state, op.core_name]);
                (op, launch.key.context, Some(index as usize))
            }
            Ran::Collective(index) => {
                let (collective, core) = (&device.comm.collectives[index as usize], Value::Word("COMMUNICATION"));
                self.ids(row, [collective.model.into(), Value::NA, Value::NA], rows);
                rows.cells(cells![collective.name, collective.op_type, Value::NA, core]);
                (Operator::default(), NO_ID, None)
            }
        };
        rows.cells(cells![
            Value::Stamp(row.start),
            Value::Micros(row.end - row.start),
            Value::Micros(row.wait),
            operator.blocks
        ]);
        if self.has_contexts {
            rows.cells(&[Value::or_na(task.map(|_| operator.mix_blocks))]);
        }
        let Operator { hf32, inputs, outputs, .. } = operator;
        rows.cells(cells![
            hf32,
            inputs.shapes,
            inputs.data_types,
            inputs.formats,
            outputs.shapes,
            outputs.data_types,
            outputs.formats
        ]);
        if self.has_contexts {
            rows.cells(&[Value::or_na((context != NO_ID).then_some(context))]);
        }
        self.counters.cells(device, task, rows);
        if self.has_block_dim() {
            rows.cells(cells![operator.blocks]);
        }
    }
}

pub fn add<'a>(profile: &'a Profile, views: &mut Views<'a>) {
    views.summary(|| {
        let all = OpRows::new(profile);
        Table::new("op_summary", all.columns()).rows(all.len(), move |index, rows| {
            all.cells(&all.row(index), rows);
            rows.end_row();
        })
    });
}
