"""Entries as Arrow batches that `datasets` reads with their class names, and back again, without copying samples."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crml.dataset.columns import Column
from crml.dataset.entries import Entries
from crml.storage.png import decode_pngs, encode_pngs

_IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


def _list_lengths(column: Column) -> tuple[int, ...]:
    """Return the lengths of a cell's nested lists, outermost first. That of the signals varies, and is -1."""
    return (-1, *column.shape) if column.per_signal else column.shape


def _describe(column: Column) -> tuple[pa.DataType, dict[str, Any]]:
    """Return a column's Arrow type and its `datasets` feature."""
    if column.dtype == "image":
        return _IMAGE, {"_type": "Image"}
    arrow_type = pa.type_for_alias(column.dtype)
    feature: dict[str, Any] = {"dtype": column.dtype, "_type": "Value"}
    if column.classes:
        feature = {"names": list(column.classes), "_type": "ClassLabel"}
    # Every version of `datasets` reads "Sequence"; only the newer ones read "List".
    for length in reversed(_list_lengths(column)):
        arrow_type = pa.list_(arrow_type, length)
        feature = {"feature": feature, "length": length, "_type": "Sequence"}
    return arrow_type, feature


def arrow_schema(columns: Sequence[Column]) -> pa.Schema:
    described = {column.name: _describe(column) for column in columns}
    info = {"info": {"features": {name: feature for name, (_, feature) in described.items()}}}
    fields = [(name, arrow_type) for name, (arrow_type, _) in described.items()]
    return pa.schema(fields, metadata={"huggingface": json.dumps(info)})


def columns_of(schema: pa.Schema) -> tuple[Column, ...]:
    """The inverse of `arrow_schema`, less the meanings."""
    columns = []
    for name, feature in json.loads(schema.metadata[b"huggingface"])["info"]["features"].items():
        lengths = []
        while "feature" in feature:
            lengths.append(feature.get("length", -1))
            feature = feature["feature"]
        if -1 in lengths[1:]:
            raise ValueError(f"the column {name} has no fixed shape")
        shape = tuple(length for length in lengths if length >= 0)
        classes = tuple(feature["names"]) if "names" in feature else None
        if "_type" not in feature:
            raise ValueError(f"the column {name} holds records")
        dtype = "image" if feature["_type"] == "Image" else feature.get("dtype", "int64")
        columns.append(Column(name, dtype, "", shape, -1 in lengths, classes))
    return tuple(columns)


# These build on buffers because `pa.array` and `Array.to_numpy` import pandas, which takes longer than a shard does.
def _to_array(values: NDArray[Any], arrow_type: pa.DataType, offsets: NDArray[np.int32]) -> pa.Array:
    if pa.types.is_list(arrow_type):
        items = _to_array(values, arrow_type.value_type, offsets)
        return pa.Array.from_buffers(arrow_type, len(offsets) - 1, [None, pa.py_buffer(offsets)], children=[items])
    if pa.types.is_fixed_size_list(arrow_type):
        items = _to_array(values.reshape(-1, *values.shape[2:]), arrow_type.value_type, offsets)
        return pa.Array.from_buffers(arrow_type, len(values), [None], children=[items])
    if arrow_type == _IMAGE:
        files = encode_pngs(values)
        children = [_from_bytes(files, [files.shape[1]] * len(files), pa.binary()), pa.nulls(len(files), pa.string())]
        return pa.Array.from_buffers(arrow_type, len(files), [None], children=children)
    if pa.types.is_string(arrow_type):
        texts = [text.encode() for text in values.tolist()]
        return _from_bytes(b"".join(texts), map(len, texts), arrow_type)
    return pa.Array.from_buffers(arrow_type, len(values), [None, pa.py_buffer(np.ascontiguousarray(values))])


def _from_bytes(content: Any, lengths: Iterable[int], arrow_type: pa.DataType) -> pa.Array:
    ends = np.cumsum([0, *lengths], dtype=np.int32)
    return pa.Array.from_buffers(arrow_type, len(ends) - 1, [None, pa.py_buffer(ends), pa.py_buffer(content)])


def _numbers(array: pa.Array, dtype: str) -> NDArray[Any]:
    return np.frombuffer(array.buffers()[1] or b"", dtype)[array.offset : array.offset + len(array)]


def to_batch(entries: Entries, schema: pa.Schema) -> pa.RecordBatch:
    offsets = entries.offsets.astype(np.int32)
    arrays = [_to_array(entries.arrays[field.name], field.type, offsets) for field in schema]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def from_batch(batch: pa.RecordBatch, columns: Sequence[Column]) -> Entries:
    values, offsets = {}, None
    for column in columns:
        array = batch.column(column.name)
        if column.per_signal:
            ends = _numbers(array.offsets, "int32").astype(np.int64)
            if offsets is not None and not np.array_equal(offsets, ends - ends[0]):
                raise ValueError(f"the column {column.name} does not have one item for each signal")
            offsets = ends - ends[0]
        for _ in _list_lengths(column):
            array = array.flatten()
        if array.null_count:
            raise ValueError(f"the column {column.name} has missing values")
        if column.dtype == "image":
            files = array.field("bytes")
            limits = np.frombuffer(files.buffers()[1], np.int32)[files.offset : files.offset + len(files) + 1]
            values[column.name] = decode_pngs(np.frombuffer(files.buffers()[2], np.uint8), limits)
        elif column.dtype == "string":
            values[column.name] = np.array(array.to_pylist(), str)
        elif column.dtype == "bool":  # A user's own column. Arrow packs it into bits.
            values[column.name] = array.to_numpy(zero_copy_only=False).reshape(-1, *column.shape)
        else:
            values[column.name] = _numbers(array, column.dtype).reshape(-1, *column.shape)
        rows = offsets[-1] if column.per_signal and offsets is not None else len(batch)
        if len(array) != rows * math.prod(column.shape):
            raise ValueError(f"the column {column.name} has {len(array)} values, which does not suit {rows} items")
    return Entries(columns, values, offsets)
