"""The tunnel's endpoints: download and upload sessions, in Arrow."""

import re
import uuid
from dataclasses import dataclass, field

import pyarrow as pa

from . import framing
from .protocol import Reply, as_json, require, route
from .tables import Table, table_key

TABLE = r"/projects/(?P<project>\w+)(?:/schemas/(?P<schema>\w+))?/tables/(?P<table>\w+)"
BLOCK_IDS = range(20_000)


@dataclass
class Download:
    table: Table
    partition: tuple
    rows: pa.Table
    status: str


@dataclass
class Upload:
    table: Table
    partition: tuple
    overwrite: bool
    status: str = "normal"
    blocks: dict = field(default_factory=dict)


def tunnel_route(method, needs, may=""):
    return route("tunnel", method, TABLE, needs, f"{may} partition quotaName")


def find_partition(standin, request):
    """What every request must get right, whatever else it does."""
    require(request.headers.get("x-odps-tunnel-version") == "6", "InvalidArgument", "wrong tunnel version")
    require(request.query.get("quotaName") == standin.quota, "QuotaNotExist", "wrong quota")
    key = table_key(**request.names)
    require(key in standin.tables, "NoSuchTable", "The specified table name does not exist.", 404)
    table, given = standin.tables[key], request.query.get("partition")
    require(given or not table.partition_keys, "MissingPartitionSpec", "You need to specify a partition.")
    levels = re.fullmatch(",".join(f"{key}=([^,='\"]+)" for key in table.partition_keys), given or "")
    require(levels, "InvalidPartitionSpec", f"bad partition {given}")
    return table, levels.groups()


def find_session(standin, request, kind):
    table, partition = find_partition(standin, request)
    name = request.query[f"{kind.__name__.lower()}id"]
    session = standin.sessions.get(name)
    found = isinstance(session, kind) and session.table is table and session.partition == partition
    require(found, f"NoSuch{kind.__name__}", "The specified session does not exist.", 404)
    return name, session


def start(standin, session):
    name = uuid.uuid4().hex
    standin.sessions[name] = session
    return name, session


def about_download(name, download):
    ready = download.status == "normal"
    schema = download.table.describe() if ready else {"columns": [], "partitionKeys": []}
    count = download.rows.num_rows if ready else 0
    return as_json({"DownloadID": name, "Status": download.status, "RecordCount": count, "Schema": schema})


@tunnel_route("POST", "downloads", may="asyncmode")
def open_download(standin, request):
    table, partition = find_partition(standin, request)
    require(partition in table.partitions, "NoSuchPartition", "The specified partition does not exist.", 404)
    status = "initiating" if request.query.get("asyncmode") == "true" else "normal"
    return about_download(*start(standin, Download(table, partition, table.rows(*partition), status)))


@tunnel_route("GET", "downloadid")
def download_state(standin, request):
    name, download = find_session(standin, request, Download)
    download.status = "normal"
    return about_download(name, download)


@tunnel_route("GET", "downloadid data arrow rowrange", may="columns")
def read(standin, request):
    _, download = find_session(standin, request, Download)
    rows = download.rows
    require(download.status == "normal", "StatusConflict", "The session is not ready.", 409)
    require(download.table.rows(*download.partition) is rows, "TableModified", "The table has been modified.", 409)
    first, count = row_range(request)
    require(count > 0 and first + count <= rows.num_rows, "InvalidRowRange", "The row range is not valid.")
    names = request.query["columns"].split(",") if "columns" in request.query else rows.column_names
    # The vendor's clients disagree on what any other order yields.
    require(names == [name for name in rows.column_names if name in names], "InvalidColumnSpec", f"bad columns {names}")

    offered = request.headers.get("Accept-Encoding")
    encoding = standin.reply_encoding(offered if offered in framing.CODECS else None)
    payload = framing.encode(rows.select(names).slice(first, count), standin.batch_rows)
    body = framing.compress(framing.frame(payload, standin.chunk_size), encoding)
    return Reply(body, headers={"Content-Encoding": encoding} if encoding else {}, chunked=True)


def row_range(request):
    numbers = re.fullmatch(r"\((\d+),(\d+)\)", request.query["rowrange"])
    require(numbers, "InvalidRowRange", "The row range is not valid.")
    return int(numbers[1]), int(numbers[2])


def about_upload(name, upload):
    blocks = [{"BlockID": block} for block in list(upload.blocks)]
    state = {"UploadID": name, "Status": upload.status, "UploadedBlockList": blocks, "MaxFieldSize": 8 << 20}
    return as_json({**state, "Schema": upload.table.describe()})


@tunnel_route("POST", "uploads", may="overwrite create_partition reload")
def open_upload(standin, request):
    table, partition = find_partition(standin, request)
    if request.query.get("create_partition") == "true":
        table.partitions.setdefault(partition, table.schema.empty_table())
    require(partition in table.partitions, "NoSuchPartition", "The specified partition does not exist.", 404)
    return about_upload(*start(standin, Upload(table, partition, request.query.get("overwrite") == "true")))


@tunnel_route("GET", "uploadid", may="create_partition reload")
def upload_state(standin, request):
    name, upload = find_session(standin, request, Upload)
    reply = about_upload(name, upload)
    if upload.status == "closing":  # seen once, as by a client that looks while the commit is at work
        upload.status = "closed"
    return reply


@tunnel_route("PUT", "uploadid blockid arrow")
def write(standin, request):
    _, upload = find_session(standin, request, Upload)
    block = int(request.query["blockid"])
    require(upload.status == "normal", "StatusConflict", "The session is not open.", 409)
    require(block in BLOCK_IDS, "InvalidBlockID", "The block id is out of range.")
    require(standin.blocks_can_be_rewritten or block not in upload.blocks, "BlockIdConflict", "The block exists.", 409)
    require(request.headers.get("Content-Type") == "application/octet-stream", "InvalidArgument", "wrong content type")
    payload = framing.unframe(framing.decompress(request.body, request.headers.get("Content-Encoding")))
    batches = framing.decode(payload, upload.table.schema)
    require(any(batch.num_rows for batch in batches), "MalformedDataStream", "The block is empty.")
    upload.blocks[block] = batches
    return Reply()


@tunnel_route("POST", "uploadid")
def commit(standin, request):
    name, upload = find_session(standin, request, Upload)
    require(upload.status == "normal", "StatusConflict", "The session is not open.", 409)
    table = upload.table
    earlier = [] if upload.overwrite else table.rows(*upload.partition).to_batches()
    batches = [batch for _, block in sorted(upload.blocks.items()) for batch in block]
    table.partitions[upload.partition] = pa.Table.from_batches(earlier + batches, table.schema)
    upload.status = "closed"
    reply = about_upload(name, upload)
    upload.status = "closing"
    return reply
