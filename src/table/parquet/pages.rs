//! The bytes of a column chunk, metered so that a reader is stopped before it takes too much.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use parquet::column::page::PageReader;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

/// What is read at once for a page header. Most are far shorter.
const HEADER_BYTES: usize = 256;

/// Counts the decompressed size of the pages that one batch loads.
#[derive(Debug, Default)]
pub struct Meter {
    limit: usize,
    loaded: AtomicUsize,
}

impl Meter {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, loaded: AtomicUsize::new(0) })
    }

    /// Starts the next batch, and tells whether the last was stopped.
    pub fn restart(&self) -> bool {
        self.loaded.swap(0, Relaxed) > self.limit
    }
}

/// Serves one column chunk to the crate's page reader.
pub struct PageBytes {
    file: Arc<File>,
    end: u64,
    meter: Arc<Meter>,
    /// The decompressed size that the last header declared.
    next_page: AtomicUsize,
}

impl PageBytes {
    pub fn new(file: &Arc<File>, chunk: &ColumnChunkMetaData, meter: &Arc<Meter>) -> Arc<Self> {
        let (start, len) = chunk.byte_range();
        let (file, meter) = (file.clone(), meter.clone());
        Arc::new(Self { file, end: start + len, meter, next_page: AtomicUsize::new(0) })
    }
}

impl Length for PageBytes {
    fn len(&self) -> u64 {
        self.end
    }
}

impl ChunkReader for PageBytes {
    type T = BufReader<At>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        let at = At { file: self.file.clone(), offset: start };
        let mut header = BufReader::with_capacity(HEADER_BYTES, at);
        let size = declared_size(io::BufRead::fill_buf(&mut header)?);
        self.next_page.store(size.unwrap_or(0), Relaxed);
        Ok(header)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        let size = self.next_page.load(Relaxed).max(length);
        if self.meter.loaded.fetch_add(size, Relaxed) + size > self.meter.limit {
            return Err(ParquetError::General("a batch is too large".to_owned()));
        }
        let mut bytes = Vec::with_capacity(length);
        while bytes.len() < length {
            let offset = start + bytes.len() as u64;
            let spare = rustix::buffer::spare_capacity(&mut bytes);
            match rustix::io::pread(&*self.file, spare, offset) {
                Ok(0) => return Err(ParquetError::EOF("a page ends past the file".to_owned())),
                Ok(_) | Err(rustix::io::Errno::INTR) => {}
                Err(cause) => return Err(io::Error::from(cause).into()),
            }
        }
        bytes.truncate(length);
        Ok(bytes.into())
    }
}

/// Reads from an offset without moving the file's own position, which readers share.
pub struct At {
    file: Arc<File>,
    offset: u64,
}

impl Read for At {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}

/// A page header begins with two Thrift integers: the page's type and its decompressed size. The
/// crate tells that size only once it has allocated it.
fn declared_size(header: &[u8]) -> Option<usize> {
    const NEXT_I32: u8 = 0x15;
    let [NEXT_I32, _, NEXT_I32, varint @ ..] = header else { return None };
    let last = varint.iter().take(5).position(|byte| byte & 0x80 == 0)?;
    let zigzag = varint[..=last].iter().rfold(0, |high, byte| high << 7 | usize::from(byte & 0x7f));
    Some(zigzag >> 1)
}

/// The decompressed sizes of a chunk's dictionary and of its largest data page, from the headers.
pub fn largest_pages(
    file: &Arc<File>,
    chunk: &ColumnChunkMetaData,
    rows: usize,
) -> Result<(usize, usize)> {
    let bytes = PageBytes::new(file, chunk, &Meter::new(0));
    let mut pages = SerializedPageReader::new(bytes.clone(), chunk, rows, None)?;
    let (mut dictionary, mut largest) = (0, 0);
    while let Some(page) = pages.peek_next_page()? {
        let size = if page.is_dict { &mut dictionary } else { &mut largest };
        *size = bytes.next_page.load(Relaxed).max(*size);
        pages.skip_next_page()?;
    }
    Ok((dictionary, largest))
}
