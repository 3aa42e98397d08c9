"""What TorchEasyRec calls while it trains."""

from __future__ import annotations

import json
import os
from typing import Any, Callable, Iterator, Mapping, Sequence

import featgen
from featgen import _config, _native
from featgen._recent import Recent


def set_env(key: str, value: str) -> None:
    """Sets a setting, such as USE_FARM_HASH_TO_BUCKETIZE, for the handlers that are built afterwards."""
    os.environ[key] = value


def unset_env(key: str) -> None:
    os.environ.pop(key, None)


class Status:
    """How a call went."""

    def __init__(self, error: str | None = None) -> None:
        self._error = error

    def ok(self) -> bool:
        return self._error is None

    def message(self) -> str:
        return self._error or ""

    def __repr__(self) -> str:
        return "Status()" if self.ok() else f"Status({self._error!r})"


class FgArrowHandler:
    """Computes a config's features from named columns. Each feature has as many rows as its own inputs.

    A mistake in the config raises `featgen.ConfigError`. One in the data is told by the call's status.
    `threads` may be 0, for all cores.
    """

    def __init__(self, config: _config.ConfigSource, threads: int = 1, bucketize_only: bool = False) -> None:
        directory = None if isinstance(config, Mapping) else os.path.dirname(config)
        keys = config if isinstance(config, Mapping) else json.loads(_config.load(config).json())
        # They are not among the results, so they need not be among the columns.
        keys = {key: value for key, value in keys.items() if key != "reserves"}
        self._adopt(featgen.Pipeline(keys, directory=directory, threads=threads, bucketize_only=bucketize_only))

    def _adopt(self, pipeline: featgen.Pipeline) -> None:
        self._pipeline = pipeline
        self._plans: Recent[tuple[list[str], list[Any]], tuple[_native.Plan, list[str]]] = Recent()

    def __getstate__(self) -> featgen.Pipeline:
        return self._pipeline

    def __setstate__(self, pipeline: featgen.Pipeline) -> None:
        self._adopt(pipeline)

    def process_arrow(self, columns: Mapping[str, Any]) -> tuple[dict[str, _native.Tensors], Status]:
        """From pyarrow arrays to an object for each feature, whose attributes are NumPy arrays."""
        return _with_status(self._from_arrow, columns)

    def __call__(self, columns: Mapping[str, Sequence[Any]]) -> tuple[dict[str, list[Any]], Status]:
        """From lists to lists. A weighted feature gives its ids alone."""
        return _with_status(self._from_lists, columns)

    def _from_arrow(self, columns: Mapping[str, Any]) -> dict[str, _native.Tensors]:
        import pyarrow

        names = self._pipeline.input_columns(columns)
        arrays = [columns[name] for name in names]
        arrays = [array if isinstance(array, pyarrow.Array) else _as_array(array) for array in arrays]

        def bind(key: tuple[list[str], list[Any]]) -> tuple[_native.Plan, list[str]]:
            plan = self._pipeline._engine.bind_pyarrow(pyarrow.schema(zip(*key)))
            return plan, plan.output_names()

        plan, features = self._plans.get((names, [array.type for array in arrays]), bind)
        return dict(zip(features, plan.tensors(arrays, _rows_without_inputs(columns))))

    def _from_lists(self, columns: Mapping[str, Sequence[Any]]) -> dict[str, list[Any]]:
        read = {name: list(columns[name]) for name in self._pipeline.input_columns(columns)}
        plan = self._pipeline._engine.bind_values(list(read.items()))
        results = plan.tensors(list(read.values()), _rows_without_inputs(columns))
        return {name: result.to_list() for name, result in zip(plan.output_names(), results)}

    def reset_executor(self) -> None:
        """Does nothing: threads start when they are needed, and again after a fork."""

    def user_inputs(self) -> set[str]:
        return self._columns("user")

    def item_inputs(self) -> set[str]:
        """With the inputs that name no side."""
        return self._columns("item") | self._columns(None)

    def context_inputs(self) -> set[str]:
        return self._columns("context")

    def sequence_feature_pks(self) -> dict[str, str]:
        """Each group's `sequence_pk` without its side, unless a feature reads that column."""
        read = self.user_inputs() | self.item_inputs() | self.context_inputs()
        keys = {name: str(group.get("sequence_pk", "")).split(":")[-1] for name, group in self._groups()}
        return {name: key for name, key in keys.items() if key and key not in read}

    def sequence_input_to_name(self) -> dict[str, str]:
        """For each column that a group reads as a sequence, the group's name."""
        groups = self.sequence_feature_to_name()
        return {
            source["column"]: groups[feature["name"]]
            for feature in self._pipeline._engine.features()
            for source in feature["inputs"]
            if feature["name"] in groups and source["is_sequence"] and source["side"] != "feature"
        }

    def sequence_feature_to_name(self) -> dict[str, str]:
        """For each feature of a group, the group's name."""
        members = ((name, member) for name, group in self._groups() for member in group["features"])
        return {f"{name}__{member['feature_name']}": name for name, member in members}

    def user_features(self) -> set[str]:
        """The features that are the same for a whole request: those of the user's columns and the groups' alone."""
        features, sequences = self._pipeline._engine.features(), self.sequence_input_to_name()
        readers: list[list[int]] = [[] for _ in features]
        pending = []
        for at, feature in enumerate(features):
            for source in feature["inputs"]:
                if source["feature"] is not None:
                    readers[source["feature"]].append(at)
                elif source["side"] not in ("user", "const") and source["column"] not in sequences:
                    pending.append(at)
        for_user = set(range(len(features)))
        while pending:
            at = pending.pop()
            if at in for_user:
                for_user.remove(at)
                pending += readers[at]
        return {features[at]["name"] for at in for_user}

    def _columns(self, side: str | None) -> set[str]:
        features = self._pipeline._engine.features()
        return {source["column"] for feature in features for source in feature["inputs"] if source["side"] == side}

    def _groups(self) -> Iterator[tuple[str, dict[str, Any]]]:
        entries = self._pipeline.config["features"]
        return ((entry["sequence_name"], entry) for entry in entries if {"sequence_name", "features"} <= set(entry))


def _with_status(compute: Callable[[Any], dict[str, Any]], columns: Any) -> tuple[dict[str, Any], Status]:
    try:
        return compute(columns), Status()
    except featgen.Error as error:
        return {}, Status(str(error))


def _rows_without_inputs(columns: Mapping[str, Any]) -> int:
    return len(next(iter(columns.values()))) if columns else 1


def _as_array(column: Any) -> Any:
    import pyarrow

    return column.combine_chunks() if isinstance(column, pyarrow.ChunkedArray) else pyarrow.array(column)


class Operator:
    """One feature, loaded by itself."""

    def __init__(self, feature: Mapping[str, Any]) -> None:
        # A stub that nothing reads would not be loaded.
        pipeline = featgen.Pipeline({"features": [{**feature, "stub_type": False}]}, threads=1)
        self._feature = pipeline._engine.features()[0]

    def vocab_size(self) -> int:
        """How many ids a tokenizer has, with those of its added tokens."""
        size = self._feature["vocabulary_size"]
        if size is None:
            raise featgen.Error(f"feature `{self._feature['name']}` has no tokenizer")
        return size


class FeatureFactory:
    @staticmethod
    def create(feature: Mapping[str, Any], _flag: bool = False) -> Operator:
        """Loads one feature's entry. PyFG's callers pass a second argument, which changes nothing here."""
        return Operator(feature)
