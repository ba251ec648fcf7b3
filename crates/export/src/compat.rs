//! The names that earlier releases of CANN gave to columns.

use npuprof_sink::Table;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compat {
    Cann8,
}

impl std::str::FromStr for Compat {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        if name == "cann8" { Ok(Self::Cann8) } else { Err("the only value is cann8") }
    }
}

/// Each column's name now, and in CANN 8.
const CANN_8: [(&str, &str); 5] = [
    ("Block Num", "Block Dim"),
    ("Mix Block Num", "Mix Block Dim"),
    ("blockNum", "blockDim"),
    ("mixBlockNum", "mixBlockDim"),
    // CANN 8 has no column for the shape of a SIMT kernel's blocks, and uses its name for their number.
    ("blockDim", "simtBlockDim"),
];

impl Compat {
    /// Renames the columns of a text file or a database table. Apply it once.
    pub fn apply(self, table: &mut Table) {
        let renamed = match self {
            Self::Cann8 => &CANN_8,
        };
        for column in &mut table.columns {
            if let Some((_, then)) = renamed.iter().find(|(now, _)| *now == column.name) {
                column.name = (*then).into();
            }
        }
    }
}
