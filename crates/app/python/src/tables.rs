//! Rows as Arrow tables, for pandas, Polars and DuckDB.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi::FFI_ArrowSchema;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, LargeStringArray, RecordBatch, RecordBatchIterator};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType, Schema, SchemaRef};
use npuprof_answers::views::View;
use npuprof_columnar::{Column, Field, Type, Values};
use npuprof_model::Trace;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use serde_json::Value as Json;

use crate::failure;

/// One rank's rows of a view.
pub fn batches_of(view: &View, trace: &Trace) -> Result<Vec<RecordBatch>, ArrowError> {
    let (fields, table) = (npuprof_columnar::schema(&view.declaration()), view.table(trace));
    let schema = schema_of(&fields);
    npuprof_columnar::batches(&table, &fields, &trace.strings)
        .map(|columns| RecordBatch::try_new(schema.clone(), columns.into_iter().map(array).collect::<Result<_, _>>()?))
        .collect()
}

fn schema_of(fields: &[Field]) -> SchemaRef {
    Arc::new(Schema::new(fields.iter().map(arrow_field).collect::<Vec<_>>()))
}

fn arrow_field(field: &Field) -> arrow_schema::Field {
    let kind = match field.kind {
        Type::Integer | Type::Time => DataType::Int64,
        Type::Real => DataType::Float64,
        Type::Text => DataType::LargeUtf8,
    };
    arrow_schema::Field::new(&field.name, kind, true)
}

fn array(Column { values, is_valid }: Column) -> Result<ArrayRef, ArrowError> {
    let nulls = Some(NullBuffer::from(is_valid));
    Ok(match values {
        Values::Integers(values) => Arc::new(Int64Array::try_new(values.into(), nulls)?),
        Values::Reals(values) => Arc::new(Float64Array::try_new(values.into(), nulls)?),
        Values::Texts { offsets, bytes } => {
            Arc::new(LargeStringArray::try_new(OffsetBuffer::new(offsets.into()), Buffer::from_vec(bytes), nulls)?)
        }
    })
}

/// A table in memory. Every stream of it shares its buffers.
#[pyclass(frozen, module = "npuprof._native")]
pub struct Batches {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

impl Batches {
    /// From the batches of each rank.
    pub fn of_view(view: &View, batches: Vec<RecordBatch>) -> Self {
        Self { schema: schema_of(&npuprof_columnar::schema(&view.declaration())), batches }
    }

    /// A column holds integers, or else numbers, if all its cells do. Any other holds text.
    pub fn of_rows(columns: &[String], rows: &[Vec<Json>]) -> Result<Self, ArrowError> {
        let array = |column: usize| -> ArrayRef {
            let cells = || rows.iter().map(|row| row.get(column).filter(|cell| !cell.is_null()));
            let integer = |cell: &Json| cell.as_i64().or(cell.as_bool().map(i64::from));
            let text = |cell: &Json| cell.as_str().map_or_else(|| cell.to_string(), String::from);
            if cells().flatten().all(|cell| integer(cell).is_some()) {
                Arc::new(cells().map(|cell| integer(cell?)).collect::<Int64Array>())
            } else if cells().flatten().all(Json::is_number) {
                Arc::new(cells().map(|cell| cell?.as_f64()).collect::<Float64Array>())
            } else {
                Arc::new(cells().map(|cell| cell.map(text)).collect::<LargeStringArray>())
            }
        };
        let arrays = columns.iter().enumerate().map(|(place, name)| (name, array(place), true));
        let batch = match columns.is_empty() {
            true => RecordBatch::new_empty(Schema::empty().into()),
            false => RecordBatch::try_from_iter_with_nullable(arrays)?,
        };
        Ok(Self { schema: batch.schema(), batches: vec![batch] })
    }
}

#[pymethods]
impl Batches {
    /// From the names of the columns, and a list of rows in JSON.
    #[new]
    fn new(columns: Vec<String>, rows: &str) -> PyResult<Self> {
        Self::of_rows(&columns, &serde_json::from_str::<Vec<_>>(rows).map_err(failure)?).map_err(failure)
    }

    fn rows(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    fn columns(&self) -> Vec<String> {
        self.schema.fields().iter().map(|field| field.name().clone()).collect()
    }

    /// The first rows, as JSON.
    fn head(&self, most: usize) -> String {
        let cell = |array: &ArrayRef, row| match array.data_type() {
            _ if array.is_null(row) => Json::Null,
            DataType::Int64 => array.as_primitive::<Int64Type>().value(row).into(),
            DataType::Float64 => array.as_primitive::<Float64Type>().value(row).into(),
            _ => array.as_string::<i64>().value(row).into(),
        };
        let rows = self.batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row)));
        let cells =
            |(batch, row): (&RecordBatch, _)| batch.columns().iter().map(|array| cell(array, row)).collect::<Json>();
        rows.take(most).map(cells).collect::<Json>().to_string()
    }

    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let schema = FFI_ArrowSchema::try_from(&*self.schema).map_err(failure)?;
        PyCapsule::new_with_value(py, schema, c"arrow_schema")
    }

    /// A consumer moves the stream out of the capsule. If none does, dropping the capsule releases it.
    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let reader = RecordBatchIterator::new(self.batches.clone().into_iter().map(Ok), self.schema.clone());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), c"arrow_array_stream")
    }
}
