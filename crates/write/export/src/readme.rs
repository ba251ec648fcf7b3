//! `README.txt`, for someone who is handed the output folder alone.

use std::collections::BTreeSet;

use npuprof_sink::Table;

const MEANINGS: [(&str, &str); 10] = [
    ("msprof_tx", "the program's own marks and ranges"),
    ("msprof", "the timeline; open it in MindStudio Insight or Perfetto"),
    ("op_summary", "one row for each kernel and collective, with its shapes and counters"),
    ("op_statistic", "kernel time by operator type"),
    ("task_time", "one row for each task that a device ran"),
    ("api_statistic", "host time by function"),
    ("communication_statistic", "time by type of collective"),
    ("step_trace", "the phases of each iteration"),
    ("fusion_op", "the operators that were fused, and their memory"),
    ("l2_cache", "L2 cache hits for each kernel"),
];

/// Lists the files of a folder, and then what each column of its tables means.
pub fn text<'a>(files: impl Iterator<Item = &'a str>, tables: &[Table]) -> String {
    let mut text =
        format!("Exported by npuprof {}. Its docs/export.md describes every file.\n\n", env!("CARGO_PKG_VERSION"));
    for file in files {
        let meaning = MEANINGS.iter().find(|(stem, _)| file.starts_with(stem));
        text += &meaning.map_or(format!("{file}\n"), |(_, meaning)| format!("{file}: {meaning}\n"));
    }
    text += "capture_health.json: what was read, what was lost, and why an output is absent\n";
    for table in tables.iter().filter(|table| table.is_written()) {
        text += &format!("\nThe columns of {}:\n", table.name);
        // A table may repeat a group of columns many times.
        let mut seen = BTreeSet::new();
        for column in table.columns.iter().filter(|column| seen.insert(&column.name)) {
            text += &format!("  {}: {}.\n", column.name, column.meaning);
        }
    }
    text
}
