"""A strict stand-in for MaxCompute's service and tunnel, on loopback.

It refuses whatever the vendor's clients would not send, and the real PyODPS is run against it to keep it honest.
A new endpoint is one function under `@route`; a new statement is one function under `@statement`.
"""

from . import faults, resources, service, sql, tunnel, udtf
from .server import StandIn

__all__ = ["StandIn", "faults", "resources", "service", "sql", "tunnel", "udtf"]
