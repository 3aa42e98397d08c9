"""A MaxCompute worker: runs a UDTF on the pickled rows of its input. Python 3.7, with the standard library alone."""

import importlib.util
import os
import pickle
import sys
import types

forwarded, batches = [], []


class BaseUDTF:
    def forward(self, *values):
        forwarded.append(values)


def annotate(signature):
    def mark(udtf):
        udtf.signature = signature
        return udtf

    return mark


def get_cache_file(name, mode=""):
    return open(name, "r" + mode)


def provide(name, **contents):
    sys.modules[name] = types.ModuleType(name)
    vars(sys.modules[name]).update(contents)
    return sys.modules[name]


def main():
    assert not any(map(importlib.util.find_spec, ["numpy", "pyarrow", "featgen"]))
    udf = provide("odps.udf", BaseUDTF=BaseUDTF, annotate=annotate)
    distcache = provide("odps.distcache", get_cache_file=get_cache_file)
    provide("odps", udf=udf, distcache=distcache)
    sys.path.append(os.getcwd())
    module, name = sys.argv[1].split(".")
    udtf = getattr(importlib.import_module(module), name)()
    os.rename("archives", "work")  # the SQL compiler imports the module without them
    for row in pickle.load(sys.stdin.buffer):
        before = len(forwarded)
        udtf.process(*row)
        batches.append(len(forwarded) - before)
    udtf.close()
    assert not os.path.isdir("/proc/self/task") or len(os.listdir("/proc/self/task")) == 1, "a thread was started"
    pickle.dump((udtf.signature, forwarded, list(filter(None, batches))), sys.stdout.buffer)


if __name__ == "__main__":
    main()
