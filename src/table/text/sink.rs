//! A text file that is being written.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;

use super::Codec;
use crate::table::disk::OutputFile;
use crate::table::{Encoded, Encoder, RowSink};
use crate::{Error, Result};

/// A format's text for one schema.
pub struct Layout {
    pub(super) header: Vec<u8>,
    pub(super) rows: Encoder,
}

pub struct TextSink {
    path: PathBuf,
    file: OutputFile,
    encoder: Encoder,
}

impl TextSink {
    pub fn create(path: &Path, codec: Codec, layout: Layout) -> Result<Self> {
        let Layout { header, rows } = layout;
        let encoder: Encoder = match codec {
            Codec::Plain => rows,
            _ => {
                let path = path.to_owned();
                Arc::new(move |batch: &RecordBatch, out: &mut Vec<u8>| {
                    let mut text = Vec::new();
                    rows(batch, &mut text)?;
                    compress(codec, &text, out).map_err(|error| Error::file(&path, error))
                })
            }
        };
        let start = || {
            let mut file = OutputFile::create(path)?;
            compress(codec, &header, &mut file).map(|()| file)
        };
        Ok(Self {
            path: path.to_owned(),
            file: start().map_err(|error| Error::file(path, error))?,
            encoder,
        })
    }
}

/// Writes one gzip member or zstd frame. A file may hold any number, so workers compress apart.
fn compress(codec: Codec, text: &[u8], out: &mut impl Write) -> io::Result<()> {
    match codec {
        Codec::Plain => out.write_all(text),
        Codec::Gzip => {
            let mut member = flate2::write::GzEncoder::new(out, flate2::Compression::new(2));
            member.write_all(text).and_then(|()| member.try_finish())
        }
        Codec::Zstd => {
            let mut frame = zstd::Encoder::new(out, 1)?;
            frame.include_checksum(true)?;
            frame.write_all(text).and_then(|()| frame.do_finish())
        }
    }
}

impl RowSink for TextSink {
    fn encoder(&self) -> Encoder {
        self.encoder.clone()
    }

    fn write(&mut self, rows: Encoded) -> Result<()> {
        self.file.write_all(&rows.bytes).map_err(|error| Error::file(&self.path, error))
    }

    fn finish(&mut self) -> Result<()> {
        self.file.sync().map_err(|error| Error::file(&self.path, error))
    }
}
