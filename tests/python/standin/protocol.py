"""Requests, replies and the table of routes."""

import json
import re
from dataclasses import dataclass, field
from xml.sax.saxutils import escape

ROUTES = []


@dataclass
class Request:
    side: str  # "service" or "tunnel"
    method: str
    path: str
    query: dict
    headers: object
    body: bytes
    id: str
    step: str = ""  # the name of the route's function
    names: dict = field(default_factory=dict)  # the named parts of the path
    signature: int = 0  # its version


@dataclass
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    chunked: bool = False
    cut_at: int | None = None  # hang up after this many bytes of the body


class HangUp(Exception):
    """Closes the connection without a reply."""


class Refusal(Exception):
    def __init__(self, status, code, message):
        super().__init__(f"{code}: {message}")
        self.status, self.code, self.message = status, code, message

    def reply(self, request):
        if request.side == "tunnel":
            return as_json({"Code": self.code, "Message": self.message}, self.status)
        fields = elements(Code=self.code, Message=self.message, RequestId=request.id, HostId="standin")
        return as_xml(f"<Error>{fields}</Error>", self.status)


def require(condition, code, message, status=400):
    if not condition:
        raise Refusal(status, code, message)


def elements(**texts):
    return "".join(f"<{tag}>{escape(str(text))}</{tag}>" for tag, text in texts.items())


def as_xml(text, status=200):
    body = f'<?xml version="1.0" encoding="UTF-8"?>\n{text}'.encode()
    return Reply(body, status, {"Content-Type": "application/xml"})


def as_json(value, status=200):
    return Reply(json.dumps(value).encode(), status, {"Content-Type": "application/json"})


def route(side, method, path, needs="", may=""):
    """Registers `handler(standin, request)` for requests with all the parameters `needs`, and no others but `may`."""
    needed = set(needs.split())
    allowed = needed | set(may.split()) | {"curr_project"}

    def register(handler):
        ROUTES.append((side, method, re.compile(path), needed, allowed, handler))
        return handler

    return register


def find_handler(request):
    for side, method, path, needed, allowed, handler in ROUTES:
        match = path.fullmatch(request.path)
        if (side, method) == (request.side, request.method) and match and needed <= set(request.query) <= allowed:
            request.step, request.names = handler.__name__, match.groupdict()
            return handler
    raise Refusal(400, "InvalidArgument", f"no such request: {request.method} {request.path} {sorted(request.query)}")
