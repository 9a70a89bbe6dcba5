"""Writing predictions."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec
import pyarrow as pa

from crml.errors import CrmlError
from crml.system.outputs import check_file, write_whole
from crml_baselines.model import Columns


def _csv(table: pa.Table, sink: pa.NativeFile) -> None:
    import pyarrow.csv

    pyarrow.csv.write_csv(table, sink)


def _json_lines(table: pa.Table, sink: pa.NativeFile) -> None:
    for batch in table.to_batches(2**16):
        sink.write(msgspec.json.Encoder().encode_lines(batch.to_pylist()))


def _parquet(table: pa.Table, sink: pa.NativeFile) -> None:
    import pyarrow.parquet

    pyarrow.parquet.write_table(table, sink)


_WRITERS = {".csv": _csv, ".jsonl": _json_lines, ".parquet": _parquet}


def check_target(name: str | os.PathLike[str], *, inputs: Iterable[object], overwrite: bool) -> Path:
    """Predictions do not say which program made them, so an existing file is replaced only with `overwrite`."""
    path = check_file(name, inputs=inputs, overwrite=overwrite)
    if path.suffix.lower() not in _WRITERS:
        raise CrmlError(f"cannot write predictions to {path}; name a file that ends in {', '.join(_WRITERS)}")
    return path


def write_rows(path: Path, rows: Columns) -> None:
    sink = pa.BufferOutputStream()
    _WRITERS[path.suffix.lower()](pa.table(rows), sink)
    write_whole(path, sink.getvalue())
