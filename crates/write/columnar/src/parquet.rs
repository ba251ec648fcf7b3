//! A table as a Parquet file.

use std::fs::File;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use npuprof_base::{Progress, Strings};
use npuprof_sink::Table;
use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type as Node;

use crate::{Column, Field, Type, Values, batches, schema};

pub fn write(table: &Table, strings: &Strings, progress: &Progress, file: File) -> io::Result<()> {
    // A full disk must stay recognizable.
    write_groups(table, strings, progress, file).map_err(|error| match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    })
}

fn write_groups(table: &Table, strings: &Strings, progress: &Progress, file: File) -> Result<()> {
    let fields = schema(table);
    let leaves =
        fields.iter().enumerate().map(|(place, field)| leaf(field, &fields[..place])).collect::<Result<_>>()?;
    let root = Node::group_type_builder(&table.name).with_fields(leaves).build()?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = SerializedFileWriter::new(file, Arc::new(root), Arc::new(properties))?;
    for batch in batches(table, &fields, strings) {
        progress.check()?;
        let mut group = writer.next_row_group()?;
        for column in batch {
            let Some(mut out) = group.next_column()? else { break };
            write_column(&mut out, column)?;
            out.close()?;
        }
        group.close()?;
    }
    writer.close().map(drop)
}

fn leaf(field: &Field, earlier: &[Field]) -> Result<Arc<Node>> {
    let (physical, logical) = match field.kind {
        Type::Integer => (Physical::INT64, None),
        Type::Real => (Physical::DOUBLE, None),
        Type::Time => {
            (Physical::INT64, Some(LogicalType::Timestamp { is_adjusted_to_u_t_c: true, unit: TimeUnit::NANOS }))
        }
        Type::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
    };
    // Some of the vendor's tables repeat a name, which readers of Parquet refuse.
    let name = match earlier.iter().filter(|other| other.name == field.name).count() {
        0 => field.name.clone(),
        repeats => format!("{}.{repeats}", field.name),
    };
    let builder = Node::primitive_type_builder(&name, physical).with_repetition(Repetition::OPTIONAL);
    builder.with_logical_type(logical).build().map(Arc::new)
}

fn write_column(out: &mut SerializedColumnWriter, Column { values, is_valid }: Column) -> Result<()> {
    fn valid<D: DataType>(
        out: &mut SerializedColumnWriter,
        values: impl IntoIterator<Item = D::T>,
        is_valid: &[bool],
    ) -> Result<()> {
        let present: Vec<_> =
            values.into_iter().zip(is_valid).filter(|(_, is_valid)| **is_valid).map(|(value, _)| value).collect();
        let levels: Vec<_> = is_valid.iter().map(|&is_valid| i16::from(is_valid)).collect();
        out.typed::<D>().write_batch(&present, Some(&levels), None).map(drop)
    }
    match values {
        Values::Integers(values) => valid::<Int64Type>(out, values, &is_valid),
        Values::Reals(values) => valid::<DoubleType>(out, values, &is_valid),
        Values::Texts { offsets, bytes } => {
            let bytes = Bytes::from(bytes);
            let texts = offsets.windows(2).map(|ends| ByteArray::from(bytes.slice(ends[0] as usize..ends[1] as usize)));
            valid::<ByteArrayType>(out, texts, &is_valid)
        }
    }
}
