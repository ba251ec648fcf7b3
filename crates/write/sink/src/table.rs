//! A table, declared once for every sink.

use std::ops::Range;

use npuprof_base::Sym;

use crate::{Column, ColumnType, Columns, Part, Value};

/// Where a table's rows go.
pub trait Rows {
    /// Adds cells to the open row.
    fn cells(&mut self, cells: &[Value]);

    fn end_row(&mut self);

    /// Adds the last, or all, cells of a row.
    fn row(&mut self, cells: &[Value]) {
        self.cells(cells);
        self.end_row();
    }

    /// Adds rows of a [table of measures](Table::of_measures). Most rows of a database are such, so it has a quicker way.
    fn measures(&mut self, id: u64, names: &[Sym], values: &[f64]) {
        names.iter().zip(values).for_each(|(&name, &value)| self.row(&[id.into(), name.into(), value.into()]));
    }
}

pub type EmitRows<'a> = dyn Fn(usize, &mut dyn Rows) + Send + Sync + 'a;

pub struct Table<'a> {
    pub name: String,
    pub columns: Vec<Column>,
    pub parts: Vec<Part<EmitRows<'a>>>,
    /// The name of each database index, and the positions of its one or two integer columns.
    pub indexes: Vec<(&'static str, Vec<usize>)>,
    /// A table with no rows is otherwise not written.
    pub even_if_empty: bool,
}

impl<'a> Table<'a> {
    /// A row for each item of a borrowed or owned list.
    pub fn of<R: 'a>(
        name: impl Into<String>,
        items: impl AsRef<[R]> + Send + Sync + 'a,
        Columns { list, add_cells }: Columns<'a, R>,
    ) -> Self {
        Self::with_part(name, list, items.as_ref().len(), 1, move |index, rows| {
            add_cells(&items.as_ref()[index], rows, true);
        })
    }

    /// One row for each index below `items`.
    pub fn of_each<R: 'a>(
        name: impl Into<String>,
        items: usize,
        row_at: impl Fn(usize) -> R + Send + Sync + 'a,
        columns: Columns<'a, R>,
    ) -> Self {
        Self::of_some(name, items, move |index| Some(row_at(index)), columns)
    }

    /// One row or none for each index below `items`.
    pub fn of_some<R: 'a>(
        name: impl Into<String>,
        items: usize,
        row_at: impl Fn(usize) -> Option<R> + Send + Sync + 'a,
        Columns { list, add_cells }: Columns<'a, R>,
    ) -> Self {
        Self::with_part(name, list, items, 1, move |index, rows| {
            if let Some(row) = row_at(index) {
                add_cells(&row, rows, true);
            }
        })
    }

    /// Up to `most_per_item` rows for each index below `items`. `rows_at` passes each to its second argument.
    pub fn of_groups<R: 'a>(
        name: impl Into<String>,
        items: usize,
        most_per_item: usize,
        rows_at: impl Fn(usize, &mut dyn FnMut(R)) + Send + Sync + 'a,
        Columns { list, add_cells }: Columns<'a, R>,
    ) -> Self {
        Self::with_part(name, list, items, most_per_item, move |index, rows| {
            rows_at(index, &mut |row| {
                add_cells(&row, rows, true);
            });
        })
    }

    /// A row of an id, a name and a number for each of `names`, for some indexes below `items`.
    ///
    /// `measure` fills in the numbers and returns the id. `columns` has the name and meaning of the three.
    pub fn of_measures(
        name: impl Into<String>,
        items: usize,
        names: Vec<Sym>,
        measure: impl Fn(usize, &mut [f64]) -> Option<u64> + Send + Sync + 'a,
        columns: [(&str, &'static str); 3],
    ) -> Self {
        const ON_STACK: usize = 48;
        let kinds = [ColumnType::Integer, ColumnType::Integer, ColumnType::Numeric];
        let list =
            columns.into_iter().zip(kinds).map(|((name, meaning), kind)| Column::new(name, kind, meaning)).collect();
        let count = names.len();
        Self::with_part(name, list, items, count, move |index, rows| {
            let values = if count <= ON_STACK { &mut [0.0; ON_STACK][..count] } else { &mut vec![0.0; count][..] };
            if let Some(id) = measure(index, values) {
                rows.measures(id, &names, values);
            }
        })
    }

    /// Its rows, and then those of a table with the same columns.
    pub fn followed_by(mut self, mut other: Self) -> Self {
        assert_eq!(self.columns, other.columns, "the parts of {} have the same columns", self.name);
        self.parts.append(&mut other.parts);
        self
    }

    fn with_part(
        name: impl Into<String>,
        columns: Vec<Column>,
        items: usize,
        most_per_item: usize,
        emit: impl Fn(usize, &mut dyn Rows) + Send + Sync + 'a,
    ) -> Self {
        let part = Part::<EmitRows> { items, most_per_item, emit: Box::new(emit) };
        Self { name: name.into(), columns, parts: vec![part], indexes: Vec::new(), even_if_empty: false }
    }

    pub fn indexed(mut self, name: &'static str, columns: &[&str]) -> Self {
        let position = |&name: &&str| self.position(name).expect("an index names columns of its table");
        let columns = columns.iter().map(position).collect();
        self.indexes.push((name, columns));
        self
    }

    pub fn even_if_empty(self) -> Self {
        Self { even_if_empty: true, ..self }
    }

    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|candidate| candidate.name == column)
    }

    /// Whether it has a row. This stops at the first.
    pub fn has_rows(&self) -> bool {
        struct Seen(bool);
        impl Rows for Seen {
            fn cells(&mut self, _: &[Value]) {}

            fn end_row(&mut self) {
                self.0 = true;
            }
        }
        let mut seen = Seen(false);
        self.parts.iter().flat_map(|part| (0..part.items).map(move |item| (part, item))).any(|(part, item)| {
            (part.emit)(item, &mut seen);
            seen.0
        })
    }

    pub fn is_written(&self) -> bool {
        self.even_if_empty || self.has_rows()
    }

    /// Runs of rows that can be formatted apart, in order.
    pub fn chunks(&self) -> Vec<(&Part<EmitRows<'a>>, Range<usize>)> {
        self.parts.iter().flat_map(|part| part.chunks().map(move |items| (part, items))).collect()
    }
}
