"""docs/fg.schema.json accepts the configs that featgen accepts, and catches common mistakes."""

import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "docs/fg.schema.json").read_text(encoding="utf-8"))
VALIDATOR = Draft202012Validator(SCHEMA)
ID = {"feature_name": "f", "feature_type": "id_feature", "expression": "user:x"}
SEQ_EXPR = {**ID, "feature_type": "custom_feature", "operator_name": "SeqExpr"}


def test_it_is_a_schema():
    Draft202012Validator.check_schema(SCHEMA)


def test_every_sound_config_is_valid():
    files = (ROOT / "tests/conformance").glob("*.jsonl")
    cases = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
    configs = [case["config"] for case in cases if "expect" in case]
    assert len(configs) > 300
    for config in configs:
        VALIDATOR.validate(config)
    VALIDATOR.validate(json.loads((ROOT / "fixtures/fg.json").read_bytes()))


@pytest.mark.parametrize(
    "entry",
    [
        {**ID, "hash_bucket_size": "100", "need_prefix": "True", "expression": ["x"]},
        {**ID, "default_value": 0, "separator": None, "embedding_dim": 8},
        {**ID, "feature_type": "sequence_raw_feature", "boundaries": "1,2"},
        {**SEQ_EXPR, "operator_lib_file": "mine.so"},
        {"sequence_name": "clicks", "features": [ID]},
    ],
)
def test_loose_spellings_are_valid(entry):
    VALIDATOR.validate({"features": [entry]})


@pytest.mark.parametrize(
    "entry",
    [
        {**ID, "feature_type": "idd_feature"},
        {**ID, "feature_type": "lookup_feature"},
        {**ID, "expression": "usr:x"},
        {**ID, "expression": ["user:x", "user:y"]},
        {**ID, "hash_bucket_size": -1},
        {**ID, "need_prefix": "yes"},
        {**ID, "separator": "::"},
        {**SEQ_EXPR, "operator_lib_file": "pyfg/lib/libseq_expr.so"},
        {"sequence_name": "clicks", "features": [{"feature_name": "f"}]},
        {"features": [ID]},
    ],
)
def test_a_mistake_is_invalid(entry):
    assert not VALIDATOR.is_valid({"features": [entry]})


def test_the_top_level_is_checked():
    assert not VALIDATOR.is_valid({"features": []})
    assert not VALIDATOR.is_valid({"features": [ID], "settings": {"USE_FARM_HASH": True}})
