//! The names that earlier releases of CANN gave to columns.

use npuprof_sink::Views;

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
    pub const VARIABLE: &str = "NPUPROF_COMPAT";

    /// The release that [`Self::VARIABLE`] names, if it is set.
    pub fn from_environment() -> Result<Option<Self>, String> {
        let name = std::env::var_os(Self::VARIABLE).filter(|name| !name.is_empty());
        let release = name.map(|name| name.to_string_lossy().parse()).transpose();
        release.map_err(|remedy| format!("invalid {}: {remedy}", Self::VARIABLE))
    }

    /// Renames the columns of the text files and the database's tables. Apply it once.
    pub fn apply(self, views: &mut Views) {
        let renamed = match self {
            Self::Cann8 => &CANN_8,
        };
        for column in views.summaries.iter_mut().chain(&mut views.database).flat_map(|table| &mut table.columns) {
            if let Some((_, then)) = renamed.iter().find(|(now, _)| *now == column.name) {
                column.name = (*then).into();
            }
        }
    }
}
