//! The columns of a kernel table that hold what the cores counted.

use npuprof_model::{Counters, Needs};

use crate::sheet::{BadRow, Column, Header, Row};

/// A counter's name as `op_summary` has it, whatever a spreadsheet's user did to its letter case and spaces.
pub fn canonical_name(written: &str) -> String {
    let written = written.replace('（', "(").replace('）', ")");
    let (stem, unit) = written.split_at(written.find('(').unwrap_or(written.len()));
    let stem = stem.trim().replace(' ', "_");
    // Only names such as `aic_GM_to_L1_datas` have capitals.
    let stem = if stem.contains("_to_") { stem } else { stem.to_ascii_lowercase() };
    stem + &unit.to_ascii_lowercase().replace("(kb)", "(KB)").replace("(gb/s)", "(GB/s)")
}

fn is_counter(name: &str) -> bool {
    const PIPES: [&str; 7] = ["vec", "mac_", "scalar_", "mte", "fixpipe_", "cube_", "icache_"];
    const ENDINGS: [&str; 5] = ["_ratio", "_cycles", "(GB/s)", "(KB)", "memory_bound"];
    ["aic_", "aiv_", "aicore_"].iter().chain(&PIPES).any(|start| name.starts_with(start))
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || name.contains("_cache_")
}

pub struct CounterColumns {
    pub names: Vec<String>,
    /// Each with whether it is of the vector cores.
    columns: Vec<(Column, bool)>,
    /// The cycles of the cube cores and of the vector cores.
    cycles: [Option<Column>; 2],
}

impl CounterColumns {
    pub fn new(header: &Header, needs: Needs) -> Self {
        let (mut names, mut columns) = (Vec::new(), Vec::new());
        for (place, name) in header.names.iter().map(|name| canonical_name(name)).enumerate() {
            if is_counter(&name) && (needs.all_counters || Counters::is_basic(&name)) && !names.contains(&name) {
                columns.push((Column { place, scale: 0 }, name.starts_with("aiv_")));
                names.push(name);
            }
        }
        let cycles = [header.column(&["aictotalcycles", "totalcycles"]), header.column(&["aivtotalcycles"])];
        Self { names, columns, cycles }
    }

    /// Adds a value for each column, also if some are bad. A kind of core that counted no cycle has none.
    pub fn read(&self, row: &Row, values: &mut Vec<f64>) -> Result<(), BadRow> {
        let mut outcome = Ok(());
        let was_used = self.cycles.map(|column| match (row.real(column), column) {
            // Thousands that are set apart by points would make a count a thousand times too small.
            (Ok(Some(cycles)), Some(column)) if cycles.fract() != 0.0 => {
                outcome = Err(row.complaint(column));
                false
            }
            (cycles, _) => !matches!(cycles, Ok(Some(0.0))),
        });
        for &(column, is_vector) in &self.columns {
            let value = if was_used[usize::from(is_vector)] { row.real(Some(column)) } else { Ok(None) };
            values.push(value.map_err(|bad| outcome = Err(bad)).ok().flatten().unwrap_or(f64::NAN));
        }
        outcome.map_err(|bad: BadRow| BadRow { cause: bad.cause + "; the kernel counts without it", is_used: true })
    }
}
