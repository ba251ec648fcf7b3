//! The views of a job's ranks as Arrow tables, behind `npuprof.open`.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::ffi::FFI_ArrowSchema;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{ArrayRef, Float64Array, Int64Array, LargeStringArray, RecordBatch, RecordBatchIterator};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType, Schema, SchemaRef};
use npuprof_answers::views::{VIEWS, View};
use npuprof_base::Progress;
use npuprof_columnar::{Column, Field, Type, Values};
use npuprof_input::Budget;
use npuprof_input::Input;
use npuprof_insight::Preparation;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::{Folder, failure, interruptibly, invalid};

/// The folders of a job, of which none is loaded.
#[pyclass(frozen, module = "npuprof._native")]
pub struct Ranks(Vec<Input>);

#[pymethods]
impl Ranks {
    #[new]
    fn new(py: Python, root: PathBuf, ranks: Option<&str>) -> PyResult<Self> {
        let ranks = ranks.map(str::parse).transpose().map_err(|remedy| invalid("ranks", remedy))?;
        interruptibly(py, |_| Input::find_ranks(&[root], ranks.as_ref()))?.map(Self).map_err(failure)
    }

    fn numbers(&self) -> Vec<u32> {
        self.0.iter().map(|input| input.rank).collect()
    }

    /// One view of all ranks, and what became of each folder. Only the ranks in work are in memory.
    fn read(&self, py: Python, view: &str) -> PyResult<(Batches, Vec<Folder>)> {
        let view = VIEWS.iter().find(|one| one.name == view).ok_or_else(|| invalid("view", "there is none such"))?;
        let fields = npuprof_columnar::schema(&view.declaration());
        let schema = Arc::new(Schema::new(fields.iter().map(arrow_field).collect::<Vec<_>>()));
        let read = interruptibly(py, |progress| {
            Budget::default().map(&self.0, Input::bytes, |input| read_rank(input, view, &fields, &schema, progress))
        })?;
        let (batches, folders): (Vec<_>, _) = read.into_iter().collect::<Result<_, _>>().map_err(failure)?;
        Ok((Batches { schema, batches: batches.concat() }, folders))
    }
}

fn read_rank(
    input: &Input,
    view: &View,
    fields: &[Field],
    schema: &SchemaRef,
    progress: &Progress,
) -> Result<(Vec<RecordBatch>, Folder), ArrowError> {
    let folder = Folder::blank(input.path.clone());
    let prepared = |mut trace| Preparation::default().apply(&mut trace).map(|()| trace);
    let load = || input.load(view.needs, progress).and_then(prepared).map_err(|error| error.to_string());
    let trace = match progress.check().map_err(|error| error.to_string()).and_then(|()| load()) {
        Ok(trace) => trace,
        Err(error) => return Ok((Vec::new(), Folder { error: Some(error), ..folder })),
    };
    let table = view.table(&trace);
    let batches = npuprof_columnar::batches(&table, fields, &trace.strings)
        .map(|columns| RecordBatch::try_new(schema.clone(), columns.into_iter().map(array).collect::<Result<_, _>>()?))
        .collect::<Result<_, _>>()?;
    Ok((batches, Folder { health: serde_json::to_string(&trace.health.report()).ok(), ..folder }))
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

#[pymethods]
impl Batches {
    fn rows(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    fn columns(&self) -> Vec<String> {
        self.schema.fields().iter().map(|field| field.name().clone()).collect()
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
