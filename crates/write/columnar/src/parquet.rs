//! A table as a Parquet file.

use std::fs::File;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use npuprof_base::{Progress, Strings};
use npuprof_sink::Table;
use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer, get_typed_column_writer_mut};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, Type as Node};
use rayon::prelude::*;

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
    let leaves: Vec<_> =
        fields.iter().enumerate().map(|(place, field)| leaf(field, &fields[..place])).collect::<Result<_>>()?;
    let properties = Arc::new(properties(&leaves));
    let root = Node::group_type_builder(&table.name).with_fields(leaves).build()?;
    let mut writer = SerializedFileWriter::new(file, Arc::new(root), properties.clone())?;
    let descriptions = writer.schema_descr().columns().to_vec();
    for batch in batches(table, &fields, strings) {
        progress.check()?;
        let columns = batch.into_par_iter().zip(&descriptions);
        let encoded: Vec<_> = columns.map(|(column, description)| encode(column, description, &properties)).collect();
        let mut group = writer.next_row_group()?;
        for column in encoded {
            let (pages, summary) = column?;
            group.append_column(&pages, summary)?;
        }
        group.close()?;
    }
    writer.close().map(drop)
}

fn properties(leaves: &[Arc<Node>]) -> WriterProperties {
    /// Times and counters hardly repeat. A small dictionary gives up on them early.
    const DICTIONARY_BYTES_OF_NUMBERS: usize = 16 << 10;
    let common = WriterProperties::builder().set_compression(Compression::SNAPPY);
    let adapt = |builder: WriterPropertiesBuilder, leaf: &Arc<Node>| match leaf.get_physical_type() {
        // Names come in no order, so their least and greatest would let no reader skip a page.
        Physical::BYTE_ARRAY => builder.set_column_statistics_enabled(leaf.name().into(), EnabledStatistics::None),
        _ => builder.set_column_dictionary_page_size_limit(leaf.name().into(), DICTIONARY_BYTES_OF_NUMBERS),
    };
    leaves.iter().fold(common, adapt).build()
}

/// The pages of one column of a row group. They are made in memory, so that all threads can make some.
fn encode(
    column: Column,
    description: &ColumnDescPtr,
    properties: &Arc<WriterProperties>,
) -> Result<(Bytes, ColumnCloseResult)> {
    let mut pages = TrackedWrite::new(Vec::new());
    let mut out =
        get_column_writer(description.clone(), properties.clone(), Box::new(SerializedPageWriter::new(&mut pages)));
    write_column(&mut out, column)?;
    let summary = out.close()?;
    Ok((pages.into_inner()?.into(), summary))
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

fn write_column(out: &mut ColumnWriter, Column { values, is_valid }: Column) -> Result<()> {
    fn valid<D: DataType>(
        out: &mut ColumnWriter,
        values: impl IntoIterator<Item = D::T>,
        is_valid: &[bool],
    ) -> Result<()> {
        /// Few enough to stay in a core's cache.
        const ROWS_AT_ONCE: usize = 1024;
        let (out, mut values) = (get_typed_column_writer_mut::<D>(out), values.into_iter());
        let (mut present, mut levels) = (Vec::new(), Vec::new());
        for is_valid in is_valid.chunks(ROWS_AT_ONCE) {
            present.clear();
            present.extend(is_valid.iter().zip(&mut values).filter(|(is_valid, _)| **is_valid).map(|(_, value)| value));
            levels.clear();
            levels.extend(is_valid.iter().map(|&is_valid| i16::from(is_valid)));
            out.write_batch(&present, Some(&levels), None)?;
        }
        Ok(())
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
