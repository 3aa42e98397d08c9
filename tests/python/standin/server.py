"""The two HTTP servers, and the state that they share."""

import contextlib
import ssl
import threading
import time
import traceback
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from odps import ODPS
from odps.accounts import CloudAccount, StsAccount

from . import signing
from .protocol import HangUp, Refusal, Request, find_handler, require
from .resources import Resource
from .tables import Table, table_key

PIECE = 1 << 18  # bytes read or written at a time


class StandIn:
    """Serves while it is entered. Set an attribute to change how it behaves."""

    access_id, secret, project = "dummy_id", "dummy_secret", "proj"
    token = None  # the STS token that is demanded
    region = None  # with none, v4 signatures are refused
    quota = None  # the tunnel quota that is demanded
    batch_rows, chunk_size = 1000, 1 << 16  # of downloads
    bytes_per_second = None  # for each request
    blocks_can_be_rewritten = True  # the vendor's documents disagree
    keeps_bodies = True  # in `requests`
    polls_while_running = 1  # of each instance
    worker_python = None  # the interpreter that runs UDTFs

    def __init__(self, tls: ssl.SSLContext | None = None):
        self.tables, self.sessions, self.instances = {}, {}, {}
        self.resources, self.functions = {}, {}
        self.requests, self.crashes = [], []
        self._faults, self._lock = {}, threading.Lock()
        self._servers = [Server(self, "service", "/api", tls), Server(self, "tunnel", "", tls)]
        self.endpoint, self.tunnel_endpoint = (server.url for server in self._servers)

    def __enter__(self):
        for server in self._servers:
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        for server in self._servers:
            server.shutdown()
            server.server_close()
        assert not self.crashes, self.crashes[0]

    def reply_encoding(self, accepted):
        return accepted

    def environment(self):
        """The variables that point a client here."""
        variables = {
            "ALIBABA_CLOUD_ACCESS_KEY_ID": self.access_id,
            "ALIBABA_CLOUD_ACCESS_KEY_SECRET": self.secret,
            "ALIBABA_CLOUD_SECURITY_TOKEN": self.token,
            "ODPS_ENDPOINT": self.endpoint,
            "ODPS_REGION_NAME": self.region,
            "QUOTA_NAME": self.quota,
        }
        return {name: value for name, value in variables.items() if value}

    def pyodps(self):
        keys = self.access_id, self.secret
        account = StsAccount(*keys, self.token) if self.token else CloudAccount(*keys)
        places = {"endpoint": self.endpoint, "tunnel_endpoint": self.tunnel_endpoint, "region_name": self.region}
        return ODPS(account=account, project=self.project, logview_host=self.endpoint, overwrite_global=False, **places)

    def create(self, name, columns, partition_keys=(), schema=None):
        self.tables[table_key(self.project, schema, name)] = Table(columns, dict.fromkeys(partition_keys, "string"))
        return self.table(name, schema)

    def upload(self, name, content, schema=None):
        self.resources[table_key(self.project, schema, name)] = Resource("file", content)

    def table(self, name, schema=None):
        return self.tables.get(table_key(self.project, schema, name))

    def inject(self, step, *faults):
        """Applies each fault in turn to the next requests for `step`, a route's name. `None` lets one pass."""
        self._faults.setdefault(step, []).extend(faults)

    def unused_faults(self):
        return {step: faults for step, faults in self._faults.items() if faults}

    def seen(self, step):
        return [request for request in self.requests if request.step == step]

    def answer(self, request):
        self.requests.append(request)
        try:
            signing.check(self, request)
            handler = find_handler(request)
            with self._lock:
                fault = (self._faults.get(request.step) or [None]).pop(0)
            return fault(request, lambda: handler(self, request)) if fault else handler(self, request)
        finally:
            if not self.keeps_bodies:
                request.body = b""


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, standin, side, prefix, tls):
        super().__init__(("127.0.0.1", 0), Handler)
        self.standin, self.side, self.prefix = standin, side, prefix
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}{prefix}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(HangUp, OSError):  # either side may hang up
            super().handle()

    def serve(self):
        server, url = self.server, urlsplit(self.path)
        self.due = time.monotonic()
        query, path = dict(parse_qsl(url.query, keep_blank_values=True)), unquote(url.path).removeprefix(server.prefix)
        request = Request(server.side, self.command, path, query, self.headers, self.read_body(), uuid.uuid4().hex)
        try:
            require(url.path.startswith(server.prefix), "NoSuchObject", "wrong endpoint", 404)
            reply = server.standin.answer(request)
        except Refusal as refusal:
            reply = refusal.reply(request)
        except HangUp:
            raise
        except Exception:  # noqa: BLE001 - `__exit__` fails the test with it
            server.standin.crashes.append(traceback.format_exc())
            reply = Refusal(400, "StandInCrashed", traceback.format_exc()).reply(request)
        self.send(reply, request)

    do_GET = do_POST = do_PUT = do_DELETE = serve

    def pace(self, count):
        if rate := self.server.standin.bytes_per_second:
            self.due += count / rate
            time.sleep(max(0, self.due - time.monotonic()))

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while not chunks or chunks[-1]:
            chunks.append(self.read(int(self.rfile.readline() or b"0", 16)))
            self.rfile.readline()
        return b"".join(chunks)

    def read(self, length):
        pieces = []
        for start in range(0, length, PIECE):
            pieces.append(self.rfile.read(min(PIECE, length - start)))
            self.pace(len(pieces[-1]))
        if sum(map(len, pieces)) < length:
            raise HangUp
        return b"".join(pieces)

    def send(self, reply, request):
        self.send_response(reply.status)
        length = {"Transfer-Encoding": "chunked"} if reply.chunked else {"Content-Length": len(reply.body)}
        for name, value in {"x-odps-request-id": request.id, **length, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        body = memoryview(reply.body)[: reply.cut_at]
        for start in range(0, len(body), PIECE):
            piece = body[start : start + PIECE]
            self.pace(len(piece))
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece) if reply.chunked else piece)
        if reply.cut_at is not None:
            raise HangUp
        if reply.chunked:
            self.wfile.write(b"0\r\n\r\n")
