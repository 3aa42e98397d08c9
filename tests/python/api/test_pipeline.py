"""`featgen.Pipeline` on Arrow, Polars and pandas."""

import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from featgen import BadValueError, ConfigError, Error, Pipeline
from featgen._parcel import Parcel

from .support import CLICKS, CONFIG, GEOHASH, build_geohash, config, feature, write_config

HASHED = feature("word", hash_bucket_size=100, value_dimension=1)
NUMBER = feature("number", "raw_feature")


class Foreign:
    """Another library's table."""

    def __init__(self, source):
        self.__arrow_c_stream__ = source.__arrow_c_stream__


@pytest.mark.parametrize("threads", [1, 2])
def test_a_table_gives_the_commands_result(clicks, expected, threads):
    pipeline = Pipeline.from_file(CONFIG, threads=threads)
    result = pipeline.transform(clicks)
    assert result == expected
    assert result.schema == pipeline.output_schema(clicks.schema)
    assert pipeline.transform(pa.concat_tables([clicks.slice(1, 2), clicks[:0], clicks[3:]])) == expected[1:]
    assert pipeline.transform(clicks[:0]) == expected[:0]


def test_batches_readers_and_streams(clicks, expected):
    pipeline, batch = Pipeline(CONFIG), clicks.to_batches()[0]
    assert pipeline.transform(batch[2:]) == expected.to_batches()[0][2:]
    assert pipeline.transform(batch[:0]).schema == expected.schema
    assert pipeline.transform(clicks.to_reader(2)) == expected
    assert pipeline.transform(Foreign(clicks.to_reader(2))) == expected
    assert pipeline.transform(Foreign(pa.chunked_array([batch.to_struct_array()[1:3]]))) == expected[1:3]
    with pytest.raises(TypeError, match="found list"):
        pipeline.transform([])


def test_a_failing_stream_is_reported():
    def batches():
        yield pa.record_batch({"word": ["a"]})
        raise OSError("the disk is gone")

    reader = pa.RecordBatchReader.from_batches(pa.schema({"word": pa.string()}), batches())
    with pytest.raises(Error, match="the input stream failed.*the disk is gone"):
        Pipeline(config(HASHED)).transform(Foreign(reader))


def test_polars_in_and_out(expected):
    result = Pipeline(CONFIG).transform(pl.read_parquet(CLICKS)[1:])
    assert result.equals(pl.DataFrame(expected[1:]))
    nothing = pl.DataFrame({"word": [None, None], "number": pl.Series(["1", "2"], dtype=pl.Categorical)})
    assert Pipeline(config(HASHED, NUMBER)).transform(nothing).rows() == [(1.0, None), (2.0, None)]


def test_pandas_keeps_its_index_its_reserves_and_large_ids():
    pipeline = Pipeline(config({**HASHED, "hash_bucket_size": 2**63 - 1}, reserves=["label"]))
    columns = {"word": ["abc", None], "unread": [object(), 1], "label": pd.Categorical(["x", "y"])}
    frame = pd.DataFrame(columns, index=[7, 7])
    result = pipeline.transform(frame)
    pd.testing.assert_series_equal(result["label"], frame["label"])
    exact = pipeline.transform(pa.table({"word": ["abc"], "label": ["x"]}))["word"][0].as_py()
    assert exact > 2**53
    assert list(result.columns) == ["label", "word"]
    assert result["word"].tolist() == [exact, pd.NA]


def test_a_reserve_is_not_copied_and_keeps_no_other_column_alive():
    pipeline = Pipeline(config(NUMBER, reserves=["label"]))
    gc.collect()
    before = pa.total_allocated_bytes()
    table = pa.table({"number": pa.array(range(4096), pa.float64()), "label": pa.array([1] * 4096, pa.int8())})
    result = pipeline.transform(table)
    assert result["label"].chunk(0).buffers()[1].address == table["label"].chunk(0).buffers()[1].address
    del table
    assert 4096 <= pa.total_allocated_bytes() - before < 2 * 4096
    del result
    assert pa.total_allocated_bytes() == before


def test_each_schema_has_its_own_binding():
    pipeline = Pipeline(config(HASHED, reserves=["label"]))
    for _ in range(2):
        for word in pa.array(["1"]), pa.array([1], pa.int8()), pa.array(["1"]).dictionary_encode():
            for label in pa.array([1]), pa.array([{"a": "b"}]), pa.array([[0.5]]), pa.nulls(1):
                result = pipeline.transform(pa.table({"label": label, "word": word}))
                assert result == pa.table({"label": label, "word": [95]})


def test_features_that_read_no_column_have_a_value_for_each_row():
    pipeline = Pipeline(config(feature("one", "raw_feature", "const:1")))
    for rows in pa.table({"a": [5, 6]}), pl.DataFrame({"a": [5, 6]}), pd.DataFrame({"a": [5, 6]}), {"a": [5, 6]}:
        assert pa.table(pipeline.transform(rows))["one"].to_pylist() == [1, 1]


def test_long_inputs_keep_their_order_and_an_error_names_its_row():
    pipeline, rows = Pipeline(config(NUMBER), threads=2), 100_000
    batch = pa.record_batch({"number": pa.array(range(rows))})
    assert pipeline.transform(batch)["number"] == batch["number"].cast(pa.float32())
    with pytest.raises(BadValueError, match="row 100001, column `number`: feature `number`: .*abc") as caught:
        pipeline.transform(pa.table({"number": pa.chunked_array([["1"] * rows, ["abc"]])}))
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.row, copy.column, copy.feature, str(copy)) == (rows, "number", "number", str(caught.value))


def nested(text):
    """The same three rows in every layout that holds text."""
    ends = [0, 1, 2, 3]
    yield from (text, text.cast(pa.large_string()), pa.FixedSizeListArray.from_arrays(text, 1))
    yield text.view(pa.binary()).cast(pa.binary_view()).view(pa.string_view())
    yield from (kind.from_arrays(ends, text) for kind in (pa.ListArray, pa.LargeListArray))
    yield from (kind.from_arrays(ends[:3], [1] * 3, text) for kind in (pa.ListViewArray, pa.LargeListViewArray))
    yield pa.MapArray.from_arrays(ends, text, [0.5] * 3)


@pytest.mark.parametrize("cells", [["衣".encode("gbk"), b""], ["裙".encode()[:2], "裙".encode()[2:]]])
def test_text_that_is_not_utf8_is_refused(cells):
    text = pa.array(["连".encode(), *cells]).view(pa.string())
    pipeline = Pipeline(config(feature("a", weighted=True)), threads=2)
    for column in nested(text):
        assert pipeline.transform(pa.table({"a": column[:1]}))["a"].to_pylist()[0][0][0] == "连"
        with pytest.raises(Error, match="row 2, column `a`: the text is not UTF-8"):
            pipeline.transform(pa.table({"a": column}))
    with pytest.raises(Error, match="the dictionary of column `a`"):
        pipeline.transform(pa.table({"a": pa.DictionaryArray.from_arrays([0, 0, 0], text)}))
    with pytest.raises(Error, match="row 20002, column `a`"):
        pipeline.transform(pa.table({"a": pa.chunked_array([pa.array([""] * 20_000), text])}))
    masked = pa.Array.from_buffers(pa.string(), 3, [pa.py_buffer(b"\1"), *text.buffers()[1:]])
    assert len(pipeline.transform(pa.table({"a": masked}))) == 3


def test_errors_have_the_commands_messages(featgen, tmp_path):
    path = write_config(tmp_path, {**HASHED, "hash_bucket_size": -1}, feature("b", "id_featur"))
    with pytest.raises(ConfigError) as caught:
        Pipeline(path)
    assert [problem["feature"] for problem in caught.value.problems] == ["word", "b"]
    command = featgen("run", "--config", path, "--input", CLICKS, "--output", "out.csv", status=1)
    assert command.stderr == f"error: {caught.value}\n"
    with pytest.raises(ConfigError, match="no column `word`"):
        Pipeline(config(HASHED)).output_schema(pa.schema({"ward": pa.string()}))
    with pytest.raises(Error, match="absent.json: No such file"):
        Pipeline.from_file(tmp_path / "absent.json")
    with pytest.raises(ValueError, match="threads"):
        Pipeline(config(HASHED), threads=-1)


def test_options_are_the_commands_flags():
    both, table = config(HASHED, NUMBER), pa.table({"word": ["abc"], "number": [2]})
    assert Pipeline(both, features="w*", bucketize=False).transform(table).to_pydict() == {"word": ["abc"]}
    assert Pipeline(both, bucketize_only=True).transform(table).to_pydict() == {"number": [2], "word": [33]}
    assert Pipeline(both, output_merged_str=True).transform(table).num_columns == 1


def test_warnings_are_pythons():
    listed = feature("word", "sequence_id_feature", sequence_fields=["word", "ward"], default_value="0")
    with pytest.warns(UserWarning, match="`ward` is not one of the inputs"):
        assert len(Pipeline(config(listed)).warnings) == 1


def test_a_pickle_carries_files_libraries_and_settings(tmp_path, monkeypatch):
    (tmp_path / "words.txt").write_text("a\nabc\n")
    build_geohash(tmp_path)
    listed = feature("listed", expression="user:word", vocab_file="words.txt", default_bucketize_value=0)
    monkeypatch.setenv("USE_FARM_HASH_TO_BUCKETIZE", "true")
    pickled = pickle.dumps(Pipeline(config(HASHED, listed, GEOHASH), directory=tmp_path))
    monkeypatch.setenv("USE_FARM_HASH_TO_BUCKETIZE", "false")
    for file in tmp_path.iterdir():
        file.unlink()
    pipeline = pickle.loads(pickled)
    assert sorted(pipeline.files) == ["libgeohash.so", "words.txt"]
    result = pipeline.transform({"word": ["abc"], "lat": [57.64911], "lng": [10.40744]})
    assert result == {"cell": ["u4pru"], "listed": [[1]], "word": [2640714258260161385 % 100]}


def test_threads_share_a_pipeline(clicks, expected):
    pipeline = Pipeline(CONFIG, threads=2)
    with ThreadPoolExecutor(4) as pool:
        assert all(result == expected for result in pool.map(pipeline.transform, [clicks] * 16))


def test_a_worker_loads_each_pipeline_once():
    def delivered(*features):
        return pickle.loads(pickle.dumps(Parcel(Pipeline(config(*features))))).open()

    assert delivered(HASHED) is delivered(HASHED)
    assert delivered(NUMBER).config == config(NUMBER)
