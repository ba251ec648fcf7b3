//! The type of each column.

use npuprof_base::Sym;
use npuprof_sink::{ColumnType, Rows, Table, Value};
use rayon::prelude::*;

/// A column that has values of two types has the later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    Integer,
    Real,
    /// Nanoseconds since the epoch, which no float could hold.
    Time,
    Text,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub kind: Type,
}

/// The type that each column declares, or for a `Numeric` one the widest type of its values. `N/A` is no value.
pub fn schema(table: &Table) -> Vec<Field> {
    let declared = |kind| match kind {
        ColumnType::Key | ColumnType::Integer => Some(Type::Integer),
        ColumnType::Real => Some(Type::Real),
        ColumnType::Text => Some(Type::Text),
        ColumnType::Time => Some(Type::Time),
        ColumnType::Numeric => None,
    };
    let mut types: Vec<_> = table.columns.iter().map(|column| declared(column.kind)).collect();
    if types.contains(&None) {
        let survey = |(part, items): (&npuprof_sink::Part<_>, std::ops::Range<usize>)| {
            let mut seen = Seen { types: vec![None; table.columns.len()], column: 0 };
            let emit: &npuprof_sink::EmitRows = &part.emit;
            items.for_each(|item| emit(item, &mut seen));
            seen.types
        };
        for seen in table.chunks().into_par_iter().map(survey).collect::<Vec<_>>() {
            let undeclared =
                types.iter_mut().zip(seen).zip(&table.columns).filter(|(_, column)| column.kind == ColumnType::Numeric);
            undeclared.for_each(|((kind, seen), _)| *kind = seen.max(*kind));
        }
    }
    let field = |(column, kind): (&npuprof_sink::Column, Option<Type>)| Field {
        name: column.name.clone(),
        kind: kind.unwrap_or(Type::Text),
    };
    table.columns.iter().zip(types).map(field).collect()
}

struct Seen {
    types: Vec<Option<Type>>,
    column: usize,
}

impl Rows for Seen {
    fn cells(&mut self, cells: &[Value]) {
        for (cell, kind) in cells.iter().zip(self.types.iter_mut().skip(self.column)) {
            let seen = match *cell {
                Value::Null | Value::Sym(Sym::NA) | Value::Word("N/A") => None,
                Value::Uint(value) if i64::try_from(value).is_err() => Some(Type::Text),
                Value::Int(_) | Value::Uint(_) => Some(Type::Integer),
                Value::Real(_) | Value::Rounded(..) | Value::Micros(_) => Some(Type::Real),
                Value::Stamp(_) => Some(Type::Time),
                _ => Some(Type::Text),
            };
            *kind = seen.max(*kind);
        }
        self.column += cells.len();
    }

    fn end_row(&mut self) {
        self.column = 0;
    }
}
