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

impl Compat {
    /// Renames the columns of a text file or a database table.
    pub fn apply(self, table: &mut Table) {
        const RENAMED: [(&str, &str); 2] = [("Block Num", "Block Dim"), ("Mix Block Num", "Mix Block Dim")];
        for column in &mut table.columns {
            if let Some((_, then)) = RENAMED.iter().find(|(now, _)| *now == column.name) {
                column.name = (*then).into();
            }
        }
    }
}
