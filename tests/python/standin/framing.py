"""The tunnel's stream: record batch messages, in chunks with CRCs, compressed as a whole."""

import struct
import zlib

import lz4.frame
import pyarrow as pa
from crc32c import crc32c

from .protocol import Refusal, require

CODECS = {None: (bytes, bytes), "deflate": (lambda data: zlib.compress(data, 1), zlib.decompress)}
CODECS["x-odps-lz4-frame"] = CODECS["x-lz4-frame"] = (lz4.frame.compress, lz4.frame.decompress)
WORD = struct.Struct(">I")


def compress(data, encoding):
    return CODECS[encoding][0](data)


def decompress(data, encoding):
    require(encoding in CODECS, "InvalidArgument", f"unknown encoding {encoding}")
    try:
        return CODECS[encoding][1](data)
    except (zlib.error, RuntimeError) as error:
        raise Refusal(400, "CorruptedDataStream", str(error)) from error


def frame(payload, size):
    view, full = memoryview(payload), len(payload) // size * size
    pieces = [WORD.pack(size)]
    for start in range(0, full, size):
        pieces += [view[start : start + size], WORD.pack(crc32c(view[start : start + size]))]
    return b"".join([*pieces, view[full:], WORD.pack(crc32c(view))])


def unframe(stream):
    view = memoryview(stream)
    require(len(view) >= 8 and any(view[:4]), "CorruptedDataStream", "no chunk size")
    (size,) = WORD.unpack(view[:4])
    *chunks, last = (view[start : start + size + 4] for start in range(4, len(view) + 1, size + 4))
    require(all(WORD.pack(crc32c(c[:-4])) == c[-4:] for c in chunks), "CorruptedDataStream", "a chunk fails its CRC")
    payload = b"".join(piece[:-4] for piece in [*chunks, last])
    require(WORD.pack(crc32c(payload)) == last[-4:], "CorruptedDataStream", "the stream fails its CRC")
    return payload


def encode(rows, batch_rows):
    return b"".join(batch.serialize() for batch in rows.to_batches(batch_rows))


def decode(payload, schema):
    """Refuses a schema message, a dictionary, an end marker and buffers that do not fit the schema."""
    source, batches = pa.BufferReader(payload), []
    try:
        while source.tell() < len(payload):
            batches.append(pa.ipc.read_record_batch(pa.ipc.read_message(source), schema))
            batches[-1].validate(full=True)
    except (pa.ArrowException, OSError, EOFError) as error:
        raise Refusal(400, "MalformedDataStream", str(error)) from error
    return batches
