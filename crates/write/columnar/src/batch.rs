//! Runs of rows, turned into columns.

use npuprof_base::Strings;
use npuprof_sink::{Rows, Table, Value};
use rayon::prelude::*;

use crate::{Field, Type};

/// A usual size for a row group.
const ROWS_PER_BATCH: usize = 1 << 17;

/// One entry for each row. A null is 0 or empty.
pub enum Values {
    Integers(Vec<i64>),
    Reals(Vec<f64>),
    /// Each text lies between two neighbouring offsets.
    Texts {
        offsets: Vec<i64>,
        bytes: Vec<u8>,
    },
}

pub struct Column {
    pub values: Values,
    pub is_valid: Vec<bool>,
}

pub type Batch = Vec<Column>;

/// The rows of a table, a few batches at a time.
pub fn batches<'t>(table: &'t Table, schema: &'t [Field], strings: &'t Strings) -> impl Iterator<Item = Batch> + 't {
    let chunks = table.chunks();
    let most_rows = chunks.iter().map(|(part, items)| items.len() * part.most_per_item).max().unwrap_or(0);
    let per_batch = (ROWS_PER_BATCH / most_rows.max(1)).max(1);
    let per_wave = per_batch * rayon::current_num_threads().min(8);
    (0..chunks.len()).step_by(per_wave).flat_map(move |first| {
        let wave = chunks[first..chunks.len().min(first + per_wave)].par_chunks(per_batch).map(|chunks| {
            let items = chunks.iter().map(|(_, items)| items.len()).sum();
            let mut builder =
                Builder { columns: schema.iter().map(|field| Column::new(field, items)).collect(), strings, column: 0 };
            chunks.iter().for_each(|(part, items)| items.clone().for_each(|item| (part.emit)(item, &mut builder)));
            builder.columns
        });
        wave.filter(|batch| batch.first().is_some_and(|column| !column.is_valid.is_empty())).collect::<Vec<_>>()
    })
}

impl Column {
    fn new(field: &Field, room: usize) -> Self {
        let values = match field.kind {
            Type::Integer | Type::Time => Values::Integers(Vec::with_capacity(room)),
            Type::Real => Values::Reals(Vec::with_capacity(room)),
            Type::Text => Values::Texts { offsets: vec![0], bytes: Vec::new() },
        };
        Self { values, is_valid: Vec::with_capacity(room) }
    }

    #[inline(always)]
    fn push(&mut self, value: &Value, strings: &Strings) {
        let is_valid = match &mut self.values {
            Values::Integers(values) => {
                let integer = match *value {
                    Value::Int(value) | Value::Stamp(value) => Some(value),
                    Value::Uint(value) => value.try_into().ok(),
                    _ => None,
                };
                values.push(integer.unwrap_or(0));
                integer.is_some()
            }
            Values::Reals(values) => {
                let real = value.number().filter(|real| real.is_finite());
                values.push(real.unwrap_or(0.0));
                real.is_some()
            }
            Values::Texts { offsets, bytes } => {
                bytes.extend_from_slice(value.text(strings).as_bytes());
                offsets.push(bytes.len() as i64);
                *value != Value::Null
            }
        };
        self.is_valid.push(is_valid);
    }
}

struct Builder<'a> {
    columns: Batch,
    strings: &'a Strings,
    column: usize,
}

impl Rows for Builder<'_> {
    fn cells(&mut self, cells: &[Value]) {
        cells
            .iter()
            .zip(self.columns.iter_mut().skip(self.column))
            .for_each(|(cell, column)| column.push(cell, self.strings));
        self.column += cells.len();
    }

    fn end_row(&mut self) {
        self.columns.iter_mut().skip(self.column).for_each(|column| column.push(&Value::Null, self.strings));
        self.column = 0;
    }
}
