//! The tunnel's envelope: chunks with a CRC32C each, and compression over all of them.
//!
//! A stream is the chunk size, each full chunk followed by its CRC, the bytes that remain, and the CRC of
//! the whole payload. The numbers are big-endian u32.

use std::io::{self, BufReader, Read, Write};

use crc32c::{crc32c, crc32c_append};
use flate2::write::ZlibEncoder;
use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};

use super::fault::{Fault, Outcome};

const CHUNK: usize = 1 << 16;
const CRC: usize = size_of::<u32>();

/// The compressions that all of the vendor's clients use with Arrow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    Plain,
    Lz4,
    Deflate,
}

impl Encoding {
    pub(super) fn name(self) -> Option<&'static str> {
        match self {
            Self::Plain => None,
            Self::Lz4 => Some("x-odps-lz4-frame"),
            Self::Deflate => Some("deflate"),
        }
    }
}

/// The checked payload of a reply whose `Content-Encoding` is `encoding`.
pub(super) fn payload(
    body: impl Read + 'static,
    encoding: Option<&str>,
) -> Outcome<impl Read + 'static> {
    let framed: Box<dyn Read> = match encoding.map(str::to_lowercase).as_deref() {
        None | Some("identity" | "") => Box::new(body),
        Some("x-odps-lz4-frame" | "x-lz4-frame") => Box::new(FrameDecoder::new(body)),
        Some("deflate") => {
            Box::new(flate2::bufread::ZlibDecoder::new(BufReader::with_capacity(CHUNK, body)))
        }
        Some(other) => {
            return Err(Fault::lasting(format!(
                "the tunnel answered in the unknown encoding `{other}`"
            )));
        }
    };
    Ok(Unframer::new(framed)?)
}

/// Yields only bytes whose CRC has passed.
struct Unframer<R> {
    framed: R,
    chunk_size: usize,
    checked: io::Cursor<Vec<u8>>,
    whole: u32,
    ended: bool,
}

impl<R: Read> Unframer<R> {
    fn new(mut framed: R) -> io::Result<Self> {
        let mut size = [0; 4];
        framed.read_exact(&mut size)?;
        match u32::from_be_bytes(size) as usize {
            0 => Err(io::Error::other("the stream's chunk size is 0")),
            chunk_size => Ok(Self {
                framed,
                chunk_size,
                checked: io::Cursor::default(),
                whole: 0,
                ended: false,
            }),
        }
    }

    fn next_chunk(&mut self) -> io::Result<()> {
        let mut piece = std::mem::take(&mut self.checked).into_inner();
        piece.clear();
        (&mut self.framed).take((self.chunk_size + CRC) as u64).read_to_end(&mut piece)?;
        let (data, stated) = piece
            .split_last_chunk()
            .ok_or_else(|| io::Error::other("the stream lacks its final CRC"))?;
        let is_last = data.len() < self.chunk_size;
        self.whole = crc32c_append(self.whole, data);
        if u32::from_be_bytes(*stated) != if is_last { self.whole } else { crc32c(data) } {
            return Err(io::Error::other("the stream fails its CRC"));
        }
        piece.truncate(piece.len() - CRC);
        (self.checked, self.ended) = (io::Cursor::new(piece), is_last);
        Ok(())
    }
}

impl<R: Read> Read for Unframer<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if !self.ended && self.checked.position() == self.checked.get_ref().len() as u64 {
            self.next_chunk()?;
        }
        self.checked.read(out)
    }
}

enum Compressor {
    Plain(Vec<u8>),
    Lz4(Box<FrameEncoder<Vec<u8>>>),
    Deflate(ZlibEncoder<Vec<u8>>),
}

/// One upload's body, built whole in memory so that it can be sent again.
pub(crate) struct Block {
    out: Compressor,
    chunk_size: usize,
    /// The length and CRC of the unfinished chunk.
    chunk: (usize, u32),
    whole: u32,
}

impl Block {
    /// Builds in `buffer`, which must be empty.
    pub(crate) fn new(encoding: Encoding, buffer: Vec<u8>) -> io::Result<Self> {
        Self::with_chunks(CHUNK, encoding, buffer)
    }

    fn with_chunks(chunk_size: usize, encoding: Encoding, buffer: Vec<u8>) -> io::Result<Self> {
        let lz4 = FrameInfo::new().block_size(BlockSize::Max256KB);
        let out = match encoding {
            Encoding::Plain => Compressor::Plain(buffer),
            Encoding::Lz4 => Compressor::Lz4(Box::new(FrameEncoder::with_frame_info(lz4, buffer))),
            // Level 1 of zlib-rs uses fixed codes, and then gains little over LZ4.
            Encoding::Deflate => {
                Compressor::Deflate(ZlibEncoder::new(buffer, flate2::Compression::new(2)))
            }
        };
        let mut block = Self { out, chunk_size, chunk: (0, 0), whole: 0 };
        block.put(&(chunk_size as u32).to_be_bytes())?;
        Ok(block)
    }

    pub(crate) fn append(&mut self, mut payload: &[u8]) -> io::Result<()> {
        while !payload.is_empty() {
            let (length, crc) = self.chunk;
            let (piece, rest) = payload.split_at(payload.len().min(self.chunk_size - length));
            self.put(piece)?;
            self.whole = crc32c_append(self.whole, piece);
            self.chunk = (length + piece.len(), crc32c_append(crc, piece));
            if self.chunk.0 == self.chunk_size {
                let (_, crc) = std::mem::take(&mut self.chunk);
                self.put(&crc.to_be_bytes())?;
            }
            payload = rest;
        }
        Ok(())
    }

    /// The compressed size so far.
    pub(crate) fn size(&self) -> usize {
        match &self.out {
            Compressor::Plain(bytes) => bytes.len(),
            Compressor::Lz4(encoder) => encoder.get_ref().len(),
            Compressor::Deflate(encoder) => encoder.get_ref().len(),
        }
    }

    pub(crate) fn finish(mut self) -> io::Result<Vec<u8>> {
        self.put(&self.whole.to_be_bytes())?;
        match self.out {
            Compressor::Plain(bytes) => Ok(bytes),
            Compressor::Lz4(encoder) => Ok(encoder.finish()?),
            Compressor::Deflate(encoder) => encoder.finish(),
        }
    }

    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.out {
            Compressor::Plain(out) => out.write_all(bytes),
            Compressor::Lz4(out) => out.write_all(bytes),
            Compressor::Deflate(out) => out.write_all(bytes),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(chunk_size: usize, encoding: Encoding, pieces: &[&[u8]]) -> Vec<u8> {
        let mut block = Block::with_chunks(chunk_size, encoding, Vec::new()).unwrap();
        pieces.iter().for_each(|piece| block.append(piece).unwrap());
        block.finish().unwrap()
    }

    /// The bytes that came out, and whether the stream ended well.
    fn unframe(stream: &[u8], encoding: Encoding) -> (Vec<u8>, bool) {
        let mut bytes = Vec::new();
        let reader = payload(io::Cursor::new(stream.to_vec()), encoding.name());
        let ended_well = reader.is_ok_and(|mut reader| reader.read_to_end(&mut bytes).is_ok());
        (bytes, ended_well)
    }

    #[test]
    fn frames_equal_those_of_pyodps() {
        for (text, expected) in [
            ("123456789", "00000004 31323334 f63af4ee 35363738 100fcf0b 39 e3069283"),
            ("12345678", "00000004 31323334 f63af4ee 35363738 100fcf0b 6087809a"),
        ] {
            let (head, tail) = text.as_bytes().split_at(3);
            let stream = frame(4, Encoding::Plain, &[head, tail]);
            assert_eq!(
                stream.iter().map(|byte| format!("{byte:02x}")).collect::<String>(),
                expected.replace(' ', "")
            );
            assert_eq!(unframe(&stream, Encoding::Plain), (text.into(), true));
        }
    }

    #[test]
    fn no_cut_or_flipped_bit_yields_a_wrong_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        let data: Vec<u8> = (0..200).map(|_| random.u8(1..5)).collect();
        for encoding in [Encoding::Plain, Encoding::Lz4, Encoding::Deflate] {
            let stream = frame(16, encoding, &[&data]);
            assert_eq!(unframe(&stream, encoding), (data.clone(), true));
            for at in 0..stream.len() {
                let mut flipped = stream.clone();
                flipped[at] ^= 1 << random.u8(..8);
                for damaged in [&stream[..at], &flipped] {
                    let (bytes, _) = unframe(damaged, encoding);
                    assert!(data.starts_with(&bytes), "{encoding:?} at {at}");
                }
                assert!(
                    encoding != Encoding::Plain || !unframe(&flipped, encoding).1,
                    "unnoticed at {at}"
                );
            }
        }
    }
}
