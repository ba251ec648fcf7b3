//! The columns of a table. Each is one declaration with its name, type, value and meaning.
//!
//! The header and the cells come from the same declaration, so a row cannot have too few cells or too many.

use std::borrow::Cow;
use std::sync::Arc;

use crate::{Rows, Value};

/// The type of a column in a database and in a Parquet file. `N/A` counts as no value in a column of numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    /// `INTEGER PRIMARY KEY`. Its values must ascend.
    Key,
    Integer,
    /// SQLite's `NUMERIC`, which keeps each value's own type. In Parquet the column gets the widest type of its values.
    Numeric,
    Real,
    Text,
    /// A point in time, as a [`Value::Stamp`].
    Time,
}

impl ColumnType {
    pub fn sql(self) -> &'static str {
        match self {
            Self::Key => "INTEGER PRIMARY KEY",
            Self::Integer => "INTEGER",
            Self::Numeric | Self::Time => "NUMERIC",
            Self::Real => "REAL",
            Self::Text => "TEXT",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub kind: ColumnType,
    /// One sentence for users, without a full stop.
    pub meaning: Cow<'static, str>,
}

impl Column {
    pub fn new(name: impl Into<String>, kind: ColumnType, meaning: impl Into<Cow<'static, str>>) -> Self {
        Self { name: name.into(), kind, meaning: meaning.into() }
    }
}

/// The last argument says whether the cells end their row, which then takes one call of the sink instead of two.
type AddCells<'a, R> = dyn Fn(&R, &mut dyn Rows, bool) + Send + Sync + 'a;

/// Columns whose values come from a row of type `R`. Declare them with [`columns!`](crate::columns).
pub struct Columns<'a, R> {
    pub(crate) list: Vec<Column>,
    /// Adds exactly one cell for each column to the open row.
    pub(crate) add_cells: Arc<AddCells<'a, R>>,
}

/// Takes the `N` cells of one row from [`columns!`](crate::columns).
#[doc(hidden)]
pub struct Cells<'r, const N: usize> {
    rows: &'r mut dyn Rows,
    ends_row: bool,
}

/// Proves that the cells were given, so that an early `return` in a declaration does not compile.
#[doc(hidden)]
pub struct Filled(());

impl<const N: usize> Cells<'_, N> {
    #[inline(always)]
    pub fn fill(self, values: &[Value; N]) -> Filled {
        add(self.rows, values, self.ends_row);
        Filled(())
    }
}

#[inline(always)]
fn add(rows: &mut dyn Rows, cells: &[Value], ends_row: bool) {
    if ends_row { rows.row(cells) } else { rows.cells(cells) }
}

impl<R> Clone for Columns<'_, R> {
    fn clone(&self) -> Self {
        Self { list: self.list.clone(), add_cells: self.add_cells.clone() }
    }
}

impl<'a, R: 'a> Columns<'a, R> {
    #[doc(hidden)]
    pub fn declare<const N: usize>(
        list: [Column; N],
        values: impl Fn(&R, Cells<N>) -> Filled + Send + Sync + 'a,
    ) -> Self {
        Self {
            list: list.into(),
            add_cells: Arc::new(move |row, rows, ends_row| _ = values(row, Cells { rows, ends_row })),
        }
    }

    /// Columns that depend on the capture. `fill` gets one cell for each, and those that it leaves alone are `N/A`.
    pub fn computed(list: Vec<Column>, fill: impl Fn(&R, &mut [Value<'a>]) + Send + Sync + 'a) -> Self {
        /// Enough for a kernel's counters, whose rows are too many to allocate for.
        const ON_STACK: usize = 48;
        let count = list.len();
        let add_cells = move |row: &R, rows: &mut dyn Rows, ends_row| {
            let cells =
                if count <= ON_STACK { &mut [Value::NA; ON_STACK][..count] } else { &mut vec![Value::NA; count][..] };
            fill(row, cells);
            add(rows, cells, ends_row);
        };
        Self { list, add_cells: Arc::new(add_cells) }
    }

    pub fn list(&self) -> &[Column] {
        &self.list
    }

    /// These columns, followed by `more`.
    pub fn and(mut self, more: Self) -> Self {
        self.list.extend(more.list);
        let (first, second) = (self.add_cells, more.add_cells);
        let add_cells = move |row: &R, rows: &mut dyn Rows, ends_row| {
            first(row, rows, false);
            second(row, rows, ends_row);
        };
        Self { list: self.list, add_cells: Arc::new(add_cells) }
    }

    /// The columns for which `is_shown` holds.
    pub fn only(mut self, is_shown: impl Fn(&Column) -> bool) -> Self {
        let shown: Vec<_> = self.list.iter().map(&is_shown).collect();
        if !shown.contains(&false) {
            return self;
        }
        self.list.retain(is_shown);
        let all = self.add_cells;
        let add_cells =
            move |row: &R, rows: &mut dyn Rows, ends_row| all(row, &mut ShownCells { rows, shown: &shown }, ends_row);
        Self { list: self.list, add_cells: Arc::new(add_cells) }
    }

    /// The same columns for rows of another type, from which `part` takes an `R`.
    pub fn through<S>(self, part: impl Fn(&S) -> R + Send + Sync + 'a) -> Columns<'a, S> {
        let add_cells = self.add_cells;
        Columns {
            list: self.list,
            add_cells: Arc::new(move |row, rows, ends_row| add_cells(&part(row), rows, ends_row)),
        }
    }

    /// Gives columns other names: each pair is a present name and the new one.
    pub fn renamed(mut self, names: &[(&str, &str)]) -> Self {
        for column in &mut self.list {
            if let Some(&(_, new)) = names.iter().find(|(present, _)| *present == column.name) {
                column.name = new.into();
            }
        }
        self
    }
}

/// Passes on the cells of the columns that are shown.
struct ShownCells<'r> {
    rows: &'r mut dyn Rows,
    /// For each column that is still to come.
    shown: &'r [bool],
}

impl Rows for ShownCells<'_> {
    fn cells(&mut self, cells: &[Value]) {
        let (shown, later) = self.shown.split_at(cells.len());
        let mut start = 0;
        for run in shown.split(|&is_shown| !is_shown) {
            if !run.is_empty() {
                self.rows.cells(&cells[start..start + run.len()]);
            }
            start += run.len() + 1;
        }
        self.shown = later;
    }

    fn end_row(&mut self) {
        self.rows.end_row();
    }
}

/// Declares [`Columns`]: the row, any `let`s that several values share, and `"name": Type = value => "meaning"` for
/// each column. It expands to the header and to one closure that computes all cells of a row.
///
/// ```
/// use npuprof_sink::{Table, Value, columns};
///
/// let table = Table::of("waits", [(3, 5), (8, 9)], columns! { |&(start, end): &(i64, i64)|
///     let duration = end - start;
///     "startNs": Integer = start => "When the wait began",
///     "Duration(us)": Real = Value::Micros(duration) => "How long it lasted",
/// });
/// assert_eq!(table.position("Duration(us)"), Some(1));
/// ```
#[macro_export]
macro_rules! columns {
    (|&$row:tt: &$type:ty| $($rest:tt)+) => { $crate::columns!(@declare (&$row) $type; $($rest)+) };
    (|$row:tt: &$type:ty| $($rest:tt)+) => { $crate::columns!(@declare ($row) $type; $($rest)+) };
    (
        @declare ($row:pat_param) $type:ty;
        $(let $pattern:pat = $shared:expr;)*
        $($name:literal: $kind:ident = $value:expr => $meaning:expr,)+
    ) => {
        $crate::Columns::<$type>::declare(
            [$($crate::Column::new($name, $crate::ColumnType::$kind, $meaning)),+],
            move |$row, cells| {
                $(let $pattern = $shared;)*
                cells.fill(&[$($crate::Value::from($value)),+])
            },
        )
    };
}

#[cfg(test)]
mod tests {
    use npuprof_base::Strings;

    use super::*;
    use crate::Table;

    /// The header and the rows, with a space between cells.
    fn lines(table: &Table) -> Vec<String> {
        struct Lines(Vec<Vec<String>>);
        impl Rows for Lines {
            fn cells(&mut self, cells: &[Value]) {
                let strings = Strings::default();
                self.0.last_mut().unwrap().extend(cells.iter().map(|cell| cell.text(&strings).into_owned()));
            }

            fn end_row(&mut self) {
                self.0.push(Vec::new());
            }
        }
        let mut lines = Lines(vec![table.columns.iter().map(|column| column.name.clone()).collect(), Vec::new()]);
        table.parts.iter().for_each(|part| (0..part.items).for_each(|item| (part.emit)(item, &mut lines)));
        lines.0.pop();
        lines.0.iter().map(|cells| cells.join(" ")).collect()
    }

    #[test]
    fn cells_stay_under_their_names_when_columns_are_joined_and_left_out() {
        let powers = columns! { |&n: &i64|
            let square = n * n;
            "n": Integer = n => "The number",
            "square": Integer = square => "Its square",
            "cube": Integer = square * n => "Its cube",
        };
        let list = ["double", "unset"].map(|name| Column::new(name, ColumnType::Integer, "A multiple"));
        let multiples = Columns::computed(list.into(), |&n: &i64, cells| cells[0] = (2 * n).into());
        let columns = powers.and(multiples).only(|column| column.name != "square").renamed(&[("n", "base")]);
        let table = Table::of("numbers", [(2, 'a'), (3, 'b')], columns.through(|&(n, _): &(i64, char)| n));
        assert_eq!(lines(&table), ["base cube double unset", "2 8 4 N/A", "3 27 6 N/A"]);
    }

    #[test]
    fn computed_columns_have_a_cell_each_however_many_they_are() {
        for count in [1, 48, 49] {
            let list = vec![Column::new("x", ColumnType::Integer, "A number"); count];
            let table = Table::of("wide", [()], Columns::computed(list, |_, cells| cells.fill(Value::Int(1))));
            assert_eq!(lines(&table)[1], vec!["1"; count].join(" "));
        }
    }
}
