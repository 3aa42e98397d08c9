"""Checks a request's date, token and signature."""

import base64
import hmac
import re
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from .protocol import require

AUTHORIZATION = re.compile(r"ODPS (?P<id>[^/:]+)(?:/(?P<scope>\d{8}/[\w-]+/odps/aliyun_v4_request))?:(?P<mac>\S+)")


def string_to_sign(request):
    headers = {name.lower(): value for name, value in request.headers.items()}
    lines = [request.method, *(headers.get(name, "") for name in ("content-md5", "content-type", "date"))]
    lines += [f"{name}:{value}" for name, value in sorted(headers.items()) if name.startswith("x-odps-")]
    query = "&".join(f"{name}={value}" if value else name for name, value in sorted(request.query.items()))
    return "\n".join([*lines, request.path + (f"?{query}" if query else "")])


def check(standin, request):
    given = AUTHORIZATION.fullmatch(request.headers.get("Authorization", ""))
    require(given and given["id"] == standin.access_id, "Unauthorized", "unknown access id", 401)
    token = request.headers.get("authorization-sts-token")
    require(token == standin.token, "Unauthorized", f"wrong STS token {token}", 401)
    require(request.headers.get("Date", "").endswith(" GMT"), "Unauthorized", "no date", 401)
    date = parsedate_to_datetime(request.headers["Date"])
    require(abs(datetime.now(UTC) - date) < timedelta(minutes=15), "RequestTimeTooSkewed", "stale date", 403)

    key, request.signature = standin.secret.encode(), 4 if given["scope"] else 2
    if given["scope"]:
        knows_v4 = standin.region and request.side == "service"
        require(knows_v4, "InvalidParameter", "ODPS-0410051:Invalid credentials - accessKeyId not found", 401)
        scope = given["scope"].split("/")
        require(scope[:2] == [f"{date:%Y%m%d}", standin.region], "SignatureNotMatch", "wrong day or region", 403)
        key = b"aliyun_v4" + key
        for step in scope:
            key = hmac.digest(key, step.encode(), "sha256")
    expected = base64.b64encode(hmac.digest(key, string_to_sign(request).encode(), "sha1")).decode()
    require(given["mac"] == expected, "SignatureNotMatch", "the signature is wrong", 403)
