//! `kernel_details`: the rows of `op_summary` in their order, each with its step.

use npuprof_export::views::{OpRow, OpRows};
use npuprof_sink::{Table, Views, columns};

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

pub fn add<'a>(torch: &'a TorchProfile, views: &mut Views<'a>) {
    if super::has_device_tables(torch) {
        views.summary(|| table(torch));
    }
}

fn table(torch: &TorchProfile) -> Table<'_> {
    let (rows, is_brief) = (OpRows::new(&torch.profile), torch.settings.level == Level::Zero);
    let columns = rows.columns().only(|column| !is_brief || is_shown_at_level_0(&column.name)).renamed(&RENAMED);
    // Newer builds of torch_npu have it at level 0 too. It comes last, so that older ones' columns keep their places.
    let mix_blocks = || rows.columns().only(|column| column.name == "Mix Block Num");
    let columns = if is_brief { columns.and(mix_blocks()) } else { columns };
    let step = columns! { |row: &OpRow|
        "Step Id": Integer = torch.step_at(row.start).map(|place| torch.steps[place].id) => "The step in which it began",
    };
    rows.into_table(OUTPUT, if torch.steps.is_empty() { columns } else { step.and(columns) })
}
