//! The outputs as earlier releases of CANN wrote them.

use npuprof_capture::Profile;
use npuprof_sink::Views;

use crate::views::{MixedKernelTime, task_time};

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
const CANN_8: [(&str, &str); 6] = [
    ("Block Num", "Block Dim"),
    // Where a table has the number under both names, they change places.
    ("Block Dim", "Block Num"),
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

    /// Tells the owner of a capture from CANN 8 that the tools of that release will miss columns.
    pub fn suggest_cann_8(profile: &Profile, views: &Views) {
        let mut tables = views.summaries.iter().chain(&views.database);
        let lacks_old_name = tables.any(|table| {
            let has = |column| table.position(column).is_some();
            (has("blockNum") || has("Block Num") && !has("Block Dim")) && table.has_rows()
        });
        if lacks_old_name {
            let why = "this capture comes from CANN 8 or earlier; for MindStudio Insight of 2025, add --compat cann8";
            profile.health.absent("CANN 8 column names", why);
        }
    }

    /// Changes the text files and the database's tables. Apply it once.
    pub fn apply<'a>(self, profile: &'a Profile, views: &mut Views<'a>) {
        if let Some(table) = views.summaries.iter_mut().find(|table| table.name == "task_time") {
            *table = task_time(profile, MixedKernelTime::WholeTask);
        }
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
