"""The service's endpoints: discovery, tables, partitions and SQL instances."""

import base64
import json
import re
import uuid
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

from . import sql
from .protocol import Reply, as_xml, elements, require, route
from .tables import table_key

PROJECT = r"/projects/(?P<project>\w+)"
TABLE = PROJECT + r"/tables/(?P<table>\w+)"
INSTANCE = PROJECT + r"/instances/(?P<id>\w+)"
PAGE = 2  # partitions; small, so that every client must follow markers


@dataclass
class Instance:
    project: str
    task: str
    query: str
    settings: dict
    error: str | None = None
    polls: int = 0
    stopped: bool = False
    batches: list | None = None  # how many rows a UDTF forwarded at a time, before it was closed


def find_table(standin, request):
    key = table_key(request.names["project"], request.query.get("curr_schema"), request.names["table"])
    require(key in standin.tables, "NoSuchObject", f"Table not found - '{'.'.join(key)}'", 404)
    return standin.tables[key]


def find_instance(standin, request):
    require(request.names["id"] in standin.instances, "NoSuchObject", "no such instance", 404)
    return standin.instances[request.names["id"]]


@route("service", "GET", PROJECT + "/tunnel", "service", may="quotaName")
def discover(standin, request):
    return Reply(standin.tunnel_endpoint.split("://")[1].encode())


@route("service", "GET", TABLE, may="curr_schema")
def describe(standin, request):
    table = find_table(standin, request)
    schema = elements(Schema=json.dumps(table.describe())).replace("<Schema>", '<Schema format="Json">')
    return as_xml(f"<Table>{elements(Name=request.names['table'], Type='MANAGED_TABLE')}{schema}</Table>")


@route("service", "GET", TABLE, "partitions", may="curr_schema expectmarker marker partition")
def list_partitions(standin, request):
    table, start = find_table(standin, request), int(request.query.get("marker", 0))
    require(table.partition_keys, "InvalidParameter", "the table is not partitioned")
    page, listed = "", sorted(table.partitions)
    if "partition" in request.query:
        levels = re.findall(r"(\w+)='([^']*)'", request.query["partition"])
        keys, prefix = zip(*levels, strict=True)
        require(keys == tuple(table.partition_keys)[: len(keys)], "InvalidParameter", "not the first keys")
        listed = [values for values in listed if values[: len(prefix)] == prefix]
    for values in listed[start : start + PAGE]:
        levels = zip(table.partition_keys, values, strict=True)
        columns = "".join(f"<Column Name={quoteattr(key)} Value={quoteattr(value)}/>" for key, value in levels)
        page += f"<Partition>{columns}</Partition>"
    marker = start + PAGE if start + PAGE < len(listed) else ""
    return as_xml(f"<Partitions>{elements(Marker=marker)}{page}</Partitions>")


@route("service", "POST", PROJECT + "/instances", may="curr_schema")
def submit(standin, request):
    require(request.headers.get("Content-Type") == "application/xml", "InvalidArgument", "not XML")
    task = ElementTree.fromstring(request.body).find("Job/Tasks/SQL")
    properties = {item.findtext("Name"): item.findtext("Value") for item in task.iterfind("Config/Property")}
    settings = json.loads(properties.get("settings", "{}"))
    instance = Instance(request.names["project"], task.findtext("Name"), task.findtext("Query"), settings)
    try:
        sql.run(standin, instance)
    except sql.Failure as failure:
        instance.error = str(failure)
    name = uuid.uuid4().hex
    standin.instances[name] = instance
    return Reply(status=201, headers={"Location": f"{standin.endpoint}{request.path}/{name}"})


@route("service", "GET", INSTANCE, may="instancestatus")
def instance_state(standin, request):
    instance = find_instance(standin, request)
    instance.polls += 1
    status = "Terminated" if instance.polls > standin.polls_while_running else "Running"
    return as_xml(f"<Instance>{elements(Status=status)}</Instance>")


@route("service", "PUT", INSTANCE)
def stop_instance(standin, request):
    find_instance(standin, request).stopped = True
    return Reply()


@route("service", "GET", INSTANCE, "instanceprogress taskname")
def task_progress(standin, request):
    stage = elements(TerminatedWorkers=1, TotalWorkers=4)
    return as_xml(f'<Progress><Stage ID="M1">{stage}</Stage></Progress>')


@route("service", "POST", PROJECT + "/authorization", "sign_bearer_token")
def logview_token(standin, request):
    return as_xml(f"<Authorization>{elements(Result='dummy_bearer')}</Authorization>")


def about_task(instance, details):
    task = f'<Task Type="SQL">{elements(Name=instance.task)}{details}</Task>'
    return as_xml(f"<Instance><Tasks>{task}</Tasks></Instance>")


@route("service", "GET", INSTANCE, "taskstatus")
def task_state(standin, request):
    instance = find_instance(standin, request)
    status = "Running" if instance.polls <= standin.polls_while_running else "Failed" if instance.error else "Success"
    return about_task(instance, elements(Status=status))


@route("service", "GET", INSTANCE, "result")
def task_result(standin, request):
    instance = find_instance(standin, request)
    text = base64.b64encode((instance.error or "").encode()).decode()
    return about_task(instance, f'<Result Transform="Base64" Format="text">{text}</Result>')
