//! Parquet, with a row for each decision.

use std::fs::File;
use std::io;
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;

use crate::Writer;
use crate::episode::Episode;

/// The key in the file's metadata that has the version of its columns, and that version.
const FORMAT: (&str, &str) = ("sandlot_export_format", "1");
/// Rows are written once their observations have this many bytes.
const GROUP_BYTES: usize = 16 << 20;

/// In the order of [`Columns`].
const SCHEMA: &str = "message decision {
    optional int64 episode;
    optional int64 seed;
    optional int64 decision;
    optional int64 slot;
    optional binary player (STRING);
    optional binary ask (STRING);
    optional binary observation (STRING);
    optional binary action (STRING);
    optional binary fallback (STRING);
    optional double score;
}";

pub struct Table<'a> {
    file: SerializedFileWriter<&'a File>,
    rows: Columns,
    bytes: usize,
}

#[derive(Default)]
struct Columns {
    numbers: [Column<Int64Type>; 4],
    texts: [Column<ByteArrayType>; 5],
    score: Column<DoubleType>,
}

struct Column<T: DataType> {
    /// Those that are not null.
    values: Vec<T::T>,
    /// For each row, 1 if it has a value.
    levels: Vec<i16>,
}

impl<T: DataType> Default for Column<T> {
    fn default() -> Self {
        Self {
            values: Vec::new(),
            levels: Vec::new(),
        }
    }
}

impl<T: DataType> Column<T> {
    fn push(&mut self, value: Option<T::T>) {
        self.levels.push(value.is_some().into());
        self.values.extend(value);
    }

    fn write(self, group: &mut SerializedRowGroupWriter<&File>) -> Result<()> {
        let next = group.next_column()?;
        let mut column = next.ok_or(ParquetError::General("a column is missing".to_owned()))?;
        let writer = column.typed::<T>();
        writer.write_batch(&self.values, Some(&self.levels), None)?;
        column.close()
    }
}

/// A full disk must still be known for one.
fn as_io(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |io| *io),
        other => io::Error::other(other),
    }
}

impl<'a> Table<'a> {
    pub fn new(file: &'a File) -> io::Result<Self> {
        let version = KeyValue::new(FORMAT.0.to_owned(), FORMAT.1.to_owned());
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_key_value_metadata(Some(vec![version]))
            .build();
        let schema = Arc::new(parse_message_type(SCHEMA).map_err(as_io)?);
        Ok(Self {
            file: SerializedFileWriter::new(file, schema, Arc::new(properties)).map_err(as_io)?,
            rows: Columns::default(),
            bytes: 0,
        })
    }

    fn write_rows(&mut self) -> Result<()> {
        let rows = std::mem::take(&mut self.rows);
        self.bytes = 0;
        if rows.score.levels.is_empty() {
            return Ok(());
        }
        let mut group = self.file.next_row_group()?;
        for column in rows.numbers {
            column.write(&mut group)?;
        }
        for column in rows.texts {
            column.write(&mut group)?;
        }
        rows.score.write(&mut group)?;
        group.close().map(drop)
    }
}

impl Writer for Table<'_> {
    fn add(&mut self, episode: &Episode) -> io::Result<()> {
        for (index, decision) in episode.decisions.iter().enumerate() {
            let numbers = [
                episode.record.episode.try_into().ok(),
                episode.record.seed.and_then(|seed| seed.try_into().ok()),
                index.try_into().ok(),
                decision.slot.and_then(|slot| slot.try_into().ok()),
            ];
            let texts = [
                episode.player(decision.slot),
                decision.ask.as_deref(),
                decision.observation.as_deref(),
                decision.action.as_deref(),
                decision.fallback.as_deref(),
            ];
            for (column, number) in self.rows.numbers.iter_mut().zip(numbers) {
                column.push(number);
            }
            for (column, text) in self.rows.texts.iter_mut().zip(texts) {
                column.push(text.map(Into::into));
                self.bytes += text.map_or(0, str::len);
            }
            self.rows.score.push(episode.score(decision.slot));
        }
        if self.bytes >= GROUP_BYTES {
            self.write_rows().map_err(as_io)?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.write_rows().map_err(as_io)?;
        self.file.close().map(drop).map_err(as_io)
    }
}
