"""The service's endpoints for resources and functions."""

import hashlib
import re
from dataclasses import dataclass
from email.utils import formatdate
from xml.etree import ElementTree

from .protocol import Reply, as_xml, elements, require, route
from .service import PROJECT
from .tables import table_key

RESOURCES, FUNCTIONS = PROJECT + "/resources", PROJECT + "/registration/functions"
NAME = r"/(?P<name>[\w.-]+)"


@dataclass
class Resource:
    kind: str
    content: bytes


@dataclass
class Function:
    class_type: str
    resources: list  # their keys


def key_of(request, name=None):
    return table_key(request.names["project"], request.query.get("curr_schema"), name or request.names["name"])


def find(objects, key):
    require(key in objects, "NoSuchObject", f"{key[-1]} not found", 404)
    return objects[key]


def add(objects, key, new):
    require(objects.setdefault(key, new) is new, "ObjectAlreadyExists", f"{key[-1]} exists", 409)
    return Reply(status=201)


@route("service", "GET", RESOURCES + NAME, "meta", may="curr_schema")
def resource_state(standin, request):
    resource, now = find(standin.resources, key_of(request)), formatdate(usegmt=True)
    about = {"x-odps-resource-type": resource.kind, "x-odps-resource-size": len(resource.content)}
    return Reply(headers={**about, "x-odps-creation-time": now, "Last-Modified": now})


@route("service", "GET", RESOURCES + NAME, may="curr_schema")
def read_resource(standin, request):
    return Reply(find(standin.resources, key_of(request)).content)


@route("service", "POST", RESOURCES, may="curr_schema rIsPart rOpMerge")
def create_resource(standin, request):
    name, kind = request.headers["x-odps-resource-name"], request.headers["x-odps-resource-type"]
    ending = {"py": r"\.py", "archive": r"\.(zip|tgz|tar\.gz|tar|jar)", "file": ""}[kind]
    require(re.fullmatch(rf"[\w.-]+{ending}", name), "InvalidParameter", f"{name} is no name for a {kind}")
    content = request.body
    if "rOpMerge" in request.query:
        digest, parts = content.decode().split("|")
        content = b"".join(standin.resources.pop(key_of(request, part)).content for part in parts.split(","))
        require(hashlib.md5(content).hexdigest() == digest, "InvalidParameter", "the parts fail their MD5")
    return add(standin.resources, key_of(request, name), Resource(kind, content))


@route("service", "GET", FUNCTIONS + NAME, may="curr_schema")
def function_state(standin, request):
    function = find(standin.functions, key_of(request))
    return as_xml(f"<Function>{elements(Alias=request.names['name'], ClassType=function.class_type)}</Function>")


@route("service", "POST", FUNCTIONS, may="curr_schema")
def create_function(standin, request):
    given, keys = ElementTree.fromstring(request.body), []
    for listed in given.iterfind("Resources/ResourceName"):
        project, schema, name = re.fullmatch(r"(?:(\w+)(?:/schemas/(\w+))?/resources/)?(.+)", listed.text).groups()
        keys.append(table_key(project or request.names["project"], schema, name))
        find(standin.resources, keys[-1])
    return add(standin.functions, key_of(request, given.findtext("Alias")), Function(given.findtext("ClassType"), keys))
