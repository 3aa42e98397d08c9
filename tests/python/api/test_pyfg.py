"""`pyfg`, as TorchEasyRec calls it."""

import json
import os
import pickle
from collections import OrderedDict

import numpy as np
import pyarrow as pa
import pytest

import pyfg
from featgen import ConfigError, Error

from .support import FIXTURES, config, feature, write_config

IDS = {"num_buckets": 100, "value_dim": 0, "default_value": ""}
SUM = {"expression": "a+b", "feature_name": "sum", "feature_type": "expr_feature", "variables": ["user:a", "item:b"]}


def group(*features, **keys):
    return {"sequence_name": "seq", "sequence_length": 0, "sequence_delim": ";", "features": list(features), **keys}


def results(features, **columns):
    arrays = {name: pa.array(values) for name, values in columns.items()}
    outputs, status = pyfg.FgArrowHandler(config(*features), 1).process_arrow(arrays)
    assert (status.ok(), status.message()) == (True, "")
    return outputs


def check(array, dtype, values):
    np.testing.assert_array_equal(array, np.array(values, dtype), strict=True)
    assert array.flags.writeable and array.flags.c_contiguous and array.flags.aligned


def test_binned_results():
    features = feature("many", **IDS), feature("one", **IDS | {"value_dim": 1}), feature("tag", weighted=True, **IDS)
    outputs = results(features, many=["1\x1d2", None, "3"], one=[None, 5, 6], tag=["", "4:0.5\x1d7:2", "8:1"])
    for name, values, lengths in [
        ("many", [1, 2, 3], [2, 0, 1]),
        ("one", [5, 6], [0, 1, 1]),
        ("tag", [4, 7, 8], [0, 2, 1]),
    ]:
        check(outputs[name].np_values, np.int64, values)
        check(outputs[name].np_lengths, np.int32, lengths)
    check(outputs["tag"].np_weights, np.float32, [0.5, 2, 1])
    assert not hasattr(outputs["one"], "np_weights")


def test_dense_results():
    features = [
        feature("one", "raw_feature", default_value="0.1", value_type="double"),
        feature("whole", "raw_feature", value_type="int32"),
        feature("pair", "raw_feature", value_dim=2),
    ]
    outputs = results(features, one=[0.2, None], whole=[None, 3], pair=[None, "1\x1d2"])
    check(outputs["one"].dense_values, np.float32, [[0.2], [0.1]])
    check(outputs["whole"].dense_values, np.float32, [[np.nan], [3]])
    check(outputs["pair"].dense_values, np.float32, [[np.nan, np.nan], [1, 2]])
    assert results(features, one=[], whole=[], pair=[])["pair"].dense_values.shape == (0, 2)
    ragged = results([feature("a", value_type="float", value_dim=0)], a=["1", "2\x1d3"])["a"]
    with pytest.raises(Error, match="feature `a` has vectors of 1 and of 2 values"):
        ragged.dense_values.sum()


def test_sequence_results():
    members = [
        feature("many", expression="item:a", **IDS | {"default_value": "0"}),
        feature("one", expression="item:a", **IDS | {"default_value": "0", "value_dim": 1}),
        feature("pair", "raw_feature", "item:b", value_dim=2, default_value="0"),
    ]
    outputs = results([group(*members)], seq__a=["1\x1d2;3", None], seq__b=["", "1\x1d2;3\x1d4"])
    for name, values, steps in ("seq__many", [1, 2, 3, 0], [2, 1, 1]), ("seq__one", [1, 3, 0], [1, 1, 1]):
        check(outputs[name].np_values, np.int64, values)
        check(outputs[name].np_key_lengths, np.int32, steps)
        check(outputs[name].np_lengths, np.int32, [2, 1])
    check(outputs["seq__pair"].dense_values, np.float32, [[0, 0], [1, 2], [3, 4]])
    check(outputs["seq__pair"].np_lengths, np.int32, [1, 2])


def test_results_share_memory_with_nothing():
    handler, columns = pyfg.FgArrowHandler(config(feature("a", "raw_feature")), 1), {"a": pa.array([1], pa.float32())}
    first = handler.process_arrow(columns)[0]["a"].dense_values
    first += 1
    assert (handler.process_arrow(columns)[0]["a"].dense_values.item(), first.item()) == (1, 2)


def test_each_feature_has_as_many_rows_as_its_inputs():
    features = [SUM, feature("a", "raw_feature"), feature("c", "raw_feature", "item:c")]
    for a, b in ([10], [1, 2, 3]), ([1, 2, 3], [10]):
        outputs = results(features, a=a, b=b, c=[0] * 5)
        check(outputs["sum"].dense_values, np.float32, [[11], [12], [13]])
        assert [len(outputs[name].dense_values) for name in "ac"] == [len(a), 5]
    assert results(features, a=[1], b=[], c=[])["sum"].dense_values.shape == (0, 1)
    outputs, status = pyfg.FgArrowHandler(config(SUM), 1).process_arrow({"a": pa.array([1, 2]), "b": pa.array([0] * 3)})
    assert (outputs, status.ok()) == ({}, False)
    assert status.message().startswith("feature `sum`: `a` has 2 rows and `b` has 3 rows")


def test_one_row_is_repeated_along_sequences_by_an_official_operator():
    ages = {
        **feature("age", "custom_feature", ["user:cur_time", "item:clk_time"], default_value="0", value_type="float"),
        "operator_name": "SeqExpr",
        "operator_lib_file": os.path.join(os.path.dirname(pyfg.__file__), "lib/libseq_expr.so"),
        "formula": "cur_time - clk_time",
        "is_sequence": True,
    }
    result = results([group(ages, sequence_delim="|")], cur_time=["10"], seq__clk_time=["2|3", "4"])["seq__age"]
    check(result.dense_values, np.float32, [[8], [7], [6]])
    check(result.np_lengths, np.int32, [2, 1])


def test_columns_may_be_unknown_chunked_or_of_changing_types():
    handler = pyfg.FgArrowHandler(config(feature("a", **IDS), reserves=["absent"]), 0)
    for column in pa.array([7, 8, 9])[1:], pa.chunked_array([["8"], ["9"]]), pa.array([[8], [9]]):
        outputs, _ = handler.process_arrow({"label": pa.array([{"x": 1}]), "a": column})
        check(outputs["a"].np_values, np.int64, [8, 9])
        handler.reset_executor()
    assert handler
    assert pickle.loads(pickle.dumps(handler))({"a": ["1"]})[0] == {"a": [[1]]}


def test_a_config_may_be_a_file(tmp_path):
    (tmp_path / "words.txt").write_text("x\ny\n")
    path = write_config(tmp_path, feature("a", vocab_file="words.txt", default_bucketize_value=0), reserves=["b"])
    assert pyfg.FgArrowHandler(path, 1)({"a": ["y"]})[0] == {"a": [[1]]}


def test_mistakes_in_the_data_are_in_the_status():
    handler = pyfg.FgArrowHandler(config(feature("a", "raw_feature")), 1)
    for columns, words in ({"a": ["1", "x"]}, "row 2, column `a`"), ({"b": ["1"]}, "no column `a`"):
        for _, status in handler(columns), handler.process_arrow({name: pa.array(columns[name]) for name in columns}):
            assert not status.ok()
            assert words in status.message()
    uneven = {"a": pa.array([b"\xe4"]).view(pa.string()), "b": pa.array([1, 2])}
    assert "not UTF-8" in pyfg.FgArrowHandler(config(SUM), 1).process_arrow(uneven)[1].message()
    with pytest.raises(ConfigError):
        pyfg.FgArrowHandler(config(feature("a", "no_feature")), 1)


@pytest.mark.parametrize(
    "entry, default",
    [
        (feature("a", "raw_feature", default_value="0.5"), 0.5),
        (feature("a", "raw_feature", default_value="", boundaries=[1]), None),
        (feature("a", "raw_feature", default_value="0\x1d2", value_dim=2, boundaries=[1]), [0, 1]),
        (feature("a", **IDS), []),
        (feature("a", **IDS, weighted=True), []),
        (feature("a", default_value="x", value_dim=1, vocab_dict=OrderedDict(x=3), default_bucketize_value=1), 3),
    ],
)
def test_lists_of_none_give_the_encoded_default(entry, default):
    outputs, status = pyfg.FgArrowHandler(config(entry), 1)({"a": [None]})
    assert (outputs, status.ok()) == ({"a": [default]}, True)


def test_bucketize_only_reads_columns_named_after_features():
    handler = pyfg.FgArrowHandler(config(SUM | {"boundaries": [1, 2]}), 2, bucketize_only=True)
    check(handler.process_arrow({"sum": pa.array([0.5, 2])})[0]["sum"].np_values, np.int64, [0, 2])


def test_name_queries():
    members = [
        feature("id", expression="item:id", default_value="0"),
        {**SUM, "variables": ["context:a", "item:b"], "default_value": "0"},
    ]
    features = [
        feature("age", "raw_feature", stub_type=True),
        feature("price", "raw_feature", "item:price"),
        feature("of_user", "combo_feature", ["feature:age", "const:1"]),
        feature("of_item", "combo_feature", ["feature:of_user", "feature:price"]),
        feature("tags", "sequence_id_feature", "item:tags", default_value="0"),
        group(*members, sequence_pk="user:clicks"),
    ]
    handler = pyfg.FgArrowHandler(config(*features), 1)
    assert handler.user_inputs() == {"age"}
    assert handler.item_inputs() == {"price", "tags", "seq__id", "seq__b"}
    assert handler.context_inputs() == {"a"}
    assert handler.sequence_feature_pks() == {"seq": "clicks"}
    assert handler.sequence_input_to_name() == {"seq__id": "seq", "seq__b": "seq"}
    assert handler.sequence_feature_to_name() == {"seq__id": "seq", "seq__sum": "seq"}
    assert handler.user_features() == {"age", "of_user", "seq__id"}
    read = handler.user_inputs() | handler.item_inputs() | handler.context_inputs()
    outputs, _ = handler({name: [None] for name in read})
    assert set(outputs) == {"price", "of_user", "of_item", "tags", "seq__id", "seq__sum"}
    assert (
        pyfg.FgArrowHandler(config(features[0], group(*members, sequence_pk="user:age"))).sequence_feature_pks() == {}
    )


def test_vocab_size_counts_added_tokens(tmp_path):
    tokenizer = json.loads((FIXTURES / "tokenizers/byte_bpe.json").read_text())
    size = len(tokenizer["model"]["vocab"].keys() | {token["content"] for token in tokenizer["added_tokens"]})
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    tokenizer["added_tokens"].append({"id": size, "content": "<added here>", **flags})
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    keys = {"vocab_file": tmp_path / "tokenizer.json", "default_value": "0", "output_type": "word_id"}
    entry = feature("a", "sequence_tokenize_feature", "feature:nowhere", stub_type=True, **keys)
    assert pyfg.FeatureFactory.create(entry, False).vocab_size() == size + 1
    with pytest.raises(Error, match="no tokenizer"):
        pyfg.FeatureFactory.create(feature("a"), False).vocab_size()


def test_set_env_holds_for_handlers_built_afterwards():
    def handler():
        return pyfg.FgArrowHandler(config(feature("a", hash_bucket_size=100, value_dim=1)), 1)

    pyfg.set_env("USE_FARM_HASH_TO_BUCKETIZE", "true")
    try:
        farm = handler()
    finally:
        pyfg.unset_env("USE_FARM_HASH_TO_BUCKETIZE")
    assert [each({"a": ["abc"]})[0]["a"] for each in (farm, handler())] == [[85], [33]]
