//! `kernel_details`: the rows of `op_summary` in their order, each with its step.

use npuprof_export::OpRows;
use npuprof_sink::{Rows, Table, Value, Views, cells};

use npuprof_torch::{Level, TorchProfile};

const OUTPUT: &str = "kernel_details";

const RENAMED: [(&str, &str); 6] = [
    ("Op Name", "Name"),
    ("OP Type", "Type"),
    ("Task Type", "Accelerator Core"),
    ("Task Start Time(us)", "Start Time(us)"),
    ("Task Duration(us)", "Duration(us)"),
    ("Task Wait Time(us)", "Wait Time(us)"),
];

fn is_shown_at_level_0(column: &str) -> bool {
    ["Device_id", "Block Num", "Block Dim"].contains(&column)
        || RENAMED.iter().any(|&(name, _)| name == column)
        || column.starts_with("Input ")
        || column.starts_with("Output ")
}

/// Passes on the cells of some columns.
struct Chosen<'a> {
    rows: &'a mut dyn Rows,
    is_shown: std::slice::Iter<'a, bool>,
}

impl Rows for Chosen<'_> {
    fn cells(&mut self, cells: &[Value]) {
        for (cell, _) in cells.iter().zip(&mut self.is_shown).filter(|&(_, &is_shown)| is_shown) {
            self.rows.cells(&[*cell]);
        }
    }

    fn end_row(&mut self) {
        self.rows.end_row();
    }
}

pub fn add<'a>(torch: &'a TorchProfile, views: &mut Views<'a>) {
    if super::has_device_tables(torch) {
        views.summary(|| table(torch));
    }
}

fn table(torch: &TorchProfile) -> Table<'_> {
    let (all, has_steps, is_brief) =
        (OpRows::new(&torch.profile), !torch.steps.is_empty(), torch.settings.level == Level::Zero);
    let columns = all.columns();
    let is_shown: Vec<_> = columns.iter().map(|column| !is_brief || is_shown_at_level_0(column)).collect();
    let shown = columns.iter().zip(&is_shown).filter(|&(_, &is_shown)| is_shown).map(|(column, _)| column.as_str());
    let names = shown.map(|column| RENAMED.iter().find(|&&(name, _)| name == column).map_or(column, |&(_, name)| name));
    Table::new(OUTPUT, has_steps.then_some("Step Id").into_iter().chain(names)).rows(all.len(), move |index, rows| {
        let row = all.row(index);
        if has_steps {
            rows.cells(cells![torch.step_at(row.start).map(|place| torch.steps[place].id)]);
        }
        if is_brief {
            all.cells(&row, &mut Chosen { rows, is_shown: is_shown.iter() });
        } else {
            all.cells(&row, rows);
        }
        rows.end_row();
    })
}
