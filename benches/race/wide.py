"""The `wide` workload: the shape of a production job with over a thousand features.

The counts, the keys and the types are that job's. How full the cells are is a guess.
"""

from collections.abc import Callable
from functools import partial
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from common import (
    SEP,
    Columns,
    Ints,
    Json,
    Rng,
    Workload,
    distinct_ranks,
    feature,
    ids,
    join,
    numeric,
    requests,
    scramble,
    text,
    with_nulls,
    zipf,
)

Maker = Callable[[Rng, int], pa.Array]

GROUP_ROWS = 8192
ITEMS = 500_000
NOW = 1_727_654_400
SIZES = (8, 40, 400, 3000, 30, 90_000, 600, 8000, 12, 200_000, 100, 20_000)
KEYS = {"user": 8, "item": 12}
LOOKUPS, UNUSED, RAWS, PLAIN_IDS, COMBOS, OVERLAPS = 731, 300, 218, 63, 66, 20
TAG_LISTS, TAGS, MOST_TAGS = 5, 3000, 4
DIMENSION = 128
GROUP_LENGTHS = (10, 100, 20, 50, 10, 30, 20, 50)
GROUP_IDS, LONE_SEQUENCES = 19, 48
OTHER = {"user": "item", "item": "user"}
AS_ID = {"value_type": "string", "need_prefix": False, "value_dim": 0, "default_value": ""}
AS_STEP = AS_ID | {"value_dim": 1, "default_value": "0"}
AS_SUM = {"needDiscrete": False, "needKey": False, "combiner": "sum"}

# Cells. Each maker gives a column with one cell for each of n users, items or rows.


def scalar_ids(size: int, kind: pa.DataType, rng: Rng, n: int) -> pa.Array:
    return with_nulls(rng, ids(zipf(rng, n, size), size).cast(kind), 0.03)


def tag_lists(most: int, rng: Rng, n: int) -> pa.Array:
    lengths = rng.integers(1, most + 1, n)
    return with_nulls(rng, join(ids(distinct_ranks(rng, lengths, TAGS), TAGS), lengths, SEP), 0.2)


def numbers(whole: bool, rng: Rng, n: int) -> pa.Array:
    return with_nulls(rng, zipf(rng, n, 50_000, 1.2) if whole else rng.random(n).round(4), 0.2)


def vectors(rng: Rng, n: int) -> pa.Array:
    values = text(rng.normal(0, 0.3, n * DIMENSION).round(4))
    return with_nulls(rng, join(values, np.full(n, DIMENSION), ","), 0.1)


def times(span: int, rng: Rng, n: int) -> pa.Array:
    return with_nulls(rng, NOW - rng.integers(0, span, n), 0.02)


def maps(number: int, size: int, rng: Rng, n: int) -> pa.Array:
    """Typed maps and `k:v` strings by turns; 20% to 80% null, the rest of 1 to 50 entries."""
    absent = rng.random(n) < 0.2 + number % 7 / 10
    lengths = rng.geometric(1 / (1.5, 2, 3, 5, 10)[number % 5], n).clip(1, min(50, size // 2))
    lengths[absent] = 0
    keys = ids(distinct_ranks(rng, lengths, size), size)
    values = zipf(rng, len(keys), 500, 1.6) + 1 if number % 3 else rng.random(len(keys)).round(4)
    if number % 2:
        entries = pc.binary_join_element_wise(keys, text(values), ":")
        return pc.if_else(absent, None, join(entries, lengths, SEP))
    offsets = np.append(0, lengths.cumsum()).astype(np.int32)
    return pa.MapArray.from_arrays(offsets, keys, values.astype(np.float32), mask=pa.array(absent))


def step_counts(length: int, rng: Rng, n: int) -> Ints:
    """A third of the users have no steps; the others fill about a third of `length`."""
    return np.where(rng.random(n) < 1 / 3, 0, rng.geometric(3 / length, n).clip(1, length))


def steps(values: pa.Array, counts: Ints) -> pa.Array:
    return pc.if_else(counts == 0, None, join(values, counts, ";"))


def lone_sequences(length: int, size: int, rng: Rng, n: int) -> pa.Array:
    counts = step_counts(length, rng, n)
    return steps(ids(zipf(rng, int(counts.sum()), size), size), counts)


def sequence_group(name: str, length: int, rng: Rng, n: int) -> Columns:
    counts = step_counts(length, rng, n)
    total = int(counts.sum())
    sizes = enumerate(islice(cycle(SIZES), GROUP_IDS))
    fields = {f"attr_{i}": ids(zipf(rng, total, size), size) for i, size in sizes}
    fields["ts"] = text(zipf(rng, total, 2_592_000, 0.7))
    return {f"{name}__{field}": steps(values, counts) for field, values in fields.items()}


# The table


def wide(_rng: Rng, _directory: Path) -> Workload:
    makers: dict[str, dict[str, Maker]] = {"user": {}, "item": {}}
    features: list[Json] = []

    def add(side: str, name: str, maker: Maker) -> str:
        makers[side][f"{side}_{name}"] = maker
        return f"{side}:{side}_{name}"

    def add_read(kind: str, side: str, name: str, maker: Maker, **keys: object) -> str:
        """A column, and a feature of the same name that reads it."""
        source = add(side, name, maker)
        features.append(feature(kind, f"{side}_{name}", expression=source, **keys))
        return source

    types = cycle((pa.string(), pa.int64(), pa.string(), pa.int32(), pa.string()))
    keys: dict[str, list[tuple[str, int]]] = {side: [] for side in KEYS}
    for side, count in KEYS.items():
        for i, size in enumerate(SIZES[:count]):
            maker = partial(scalar_ids, size, pa.string() if i % 3 else pa.int64())
            keys[side].append((add_read("id_feature", side, f"key_{i}", maker, **AS_ID), size))
    for i, side, size in zip(range(PLAIN_IDS), cycle(("user", "item", "item")), cycle(SIZES)):
        add_read("id_feature", side, f"id_{i}", partial(scalar_ids, size, next(types)), **AS_ID)
    tags = {
        side: [
            add_read("id_feature", side, f"tags_{i}", partial(tag_lists, MOST_TAGS), **AS_ID) for i in range(TAG_LISTS)
        ]
        for side in KEYS
    }
    for i, ((a, _), (b, _)) in enumerate(islice(product(*keys.values()), COMBOS)):
        features.append(feature("combo_feature", f"combo_{i}", expression=[a, b], **AS_ID))

    as_raw = {"value_type": "float", "default_value": "0"}
    for i, side in zip(range(RAWS), cycle(("user", "item", "item"))):
        add_read("raw_feature", side, f"stat_{i}", partial(numbers, i % 2 == 0), **as_raw)
    as_vector = as_raw | {"value_dim": DIMENSION, "separator": ",", "default_value": "0.0"}
    add_read("raw_feature", "item", "embedding", vectors, **as_vector)

    next_key = {side: cycle(keys[OTHER[side]]) for side in KEYS}
    for i in range(LOOKUPS + UNUSED):
        side = "user" if i // 2 % 3 else "item"
        key, size = next(next_key[side])
        table = add(side, f"kv_{i}", partial(maps, i, size))
        if i < LOOKUPS:
            features.append(numeric("lookup_feature", f"{side}_kv_{i}", map=table, key=key, **AS_SUM))

    for i, title in zip(range(OVERLAPS), cycle(tags["item"])):
        sides = {"query": add("user", f"liked_{i}", partial(tag_lists, 12)), "title": title}
        features.append(feature("overlap_feature", f"overlap_{i}", method="title_common_ratio", **sides))

    clocks = [
        add("user", "time", partial(times, 86_400)),
        add("item", "time", partial(times, 10**7)),
    ]
    age = {"expression": "max((user_time-item_time) / 3600 , 0.0)", "variables": clocks}
    features.append(numeric("expr_feature", "item_age", **age, **AS_SUM))

    for i, length, size in zip(range(LONE_SEQUENCES), cycle(GROUP_LENGTHS), cycle(SIZES)):
        shape = {"sequence_length": length, "sequence_delim": ";"}
        maker = partial(lone_sequences, length, size)
        add_read("sequence_id_feature", "user", f"recent_{i}", maker, **shape, **AS_STEP)
    groups = {f"act{i // 2}_{length}_seq": length for i, length in enumerate(GROUP_LENGTHS)}
    subs = [feature("id_feature", f"attr_{i}", expression=f"item:attr_{i}", **AS_STEP) for i in range(GROUP_IDS)]
    subs.append(numeric("raw_feature", "ts", expression="user:ts"))
    for name, length in groups.items():
        group = {"sequence_name": name, "sequence_length": length, "sequence_delim": ";"}
        features.append(group | {"sequence_pk": f"user:{name}", "features": subs})

    def row_group(rng: Rng, n: int) -> Columns:
        request, item = requests(rng, n), zipf(rng, n, ITEMS)
        users, (seen, slot) = int(request[-1]) + 1, np.unique(item, return_inverse=True)
        user = {"__user_id__": pa.array(scramble(zipf(rng, users, 20_000_000, 0.6), 10**9))}
        user |= {name: make(rng, users) for name, make in makers["user"].items()}
        for name, length in groups.items():
            user |= sequence_group(name, length, rng, users)
        return (
            {"request_id": text(scramble(request + rng.integers(10**9), 10**12))}
            | {name: values.take(request) for name, values in user.items()}
            | {"__item_id__": pa.array(scramble(item, 10**9))}
            | {name: make(rng, len(seen)).take(slot) for name, make in makers["item"].items()}
            | {"is_click": pa.array((rng.random(n) < 0.05).astype(np.int32))}
        )

    reserves = ["is_click", "__item_id__", "__user_id__", "request_id"]
    return Workload({"reserves": reserves, "features": features}, row_group, GROUP_ROWS)
