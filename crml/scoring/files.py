"""A predictions file, as people save it, to an Arrow table."""

import csv
import io
import json
import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crml.errors import CrmlError

MAX_ROWS = 10_000_000
MAX_BYTES = 2**30
_MAX_TITLE_LINES = 50


class Sheet(NamedTuple):
    table: pa.Table
    name: str
    row_word: str  # "line" for a CSV file, which users look up by line; else "row".
    row_numbers: NDArray[np.int64]


def plain_name(name: object) -> str:
    return "_".join(str(name).lstrip("#").casefold().replace("-", " ").split())


def _check_rows(count: int, name: str) -> None:
    if count > MAX_ROWS:
        raise CrmlError(f"{name} has over {MAX_ROWS:,} rows, the limit; keep each entry's 100 best")


def _numbered(table: pa.Table, name: str) -> Sheet:
    _check_rows(len(table), name)
    return Sheet(table, name, "row", np.arange(1, len(table) + 1))


def _find_header(lines: list[str], name: str) -> tuple[int, str, list[str]]:
    """Return the number of title lines, the delimiter and the columns' names."""
    for above, line in enumerate(lines):
        for delimiter in ",;\t|":
            names = next(csv.reader([line[:9999]], delimiter=delimiter, skipinitialspace=True), [])
            if len(names) > 1 and "id" in map(plain_name, names):
                return above, delimiter, names
    raise CrmlError(f"{name} has no header line with the column 'id'; its first line is {lines[0][:80]!r}")


def _read_csv(text: str, name: str) -> Sheet:
    import pyarrow.csv

    *head, _ = (text + "\n").split("\n", _MAX_TITLE_LINES)
    above, delimiter, names = _find_header(head, name)
    ragged: list[Any] = []
    blank_lines: list[Any] = []

    def on_ragged_row(row: Any) -> str:
        (ragged if row.text.strip(' \t"' + delimiter) else blank_lines).append(row)
        return "error" if ragged else "skip"

    places = [str(k) for k in range(len(names))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader((text + "\n").split("\n", above)[-1].encode()),
            pyarrow.csv.ReadOptions(column_names=places, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False, invalid_row_handler=on_ragged_row),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        cells = f"{ragged[0].actual_columns} cells but the header has {len(names)}"
        raise CrmlError(f"{name}, line {above + ragged[0].number}: it has {cells}: {ragged[0].text[:80]!r}") from None
    lines = np.delete(np.arange(len(table) + len(blank_lines)), [row.number - 1 for row in blank_lines]) + above + 1
    return Sheet(
        pa.table([pc.utf8_trim_whitespace(cells) for cells in table[1:].columns], names), name, "line", lines[1:]
    )


def _refuse_first_bad_line(text: str, name: str) -> None:
    """Arrow says neither where a JSON file is wrong nor, plainly, how."""
    is_text: dict[str, bool] = {}
    for number, line in enumerate(text.split("\n"), 1):
        try:
            cells = dict(json.loads(line)) if line.strip() else {}
        except (ValueError, TypeError):
            raise CrmlError(f"{name}, line {number}: it is not one JSON object: {line[:80]!r}") from None
        for column, cell in cells.items():
            if isinstance(cell, float) and not math.isfinite(cell):
                raise CrmlError(f"{name}, line {number}: {column} is {cell}; it must be a finite number")
            if cell is not None and is_text.setdefault(column, isinstance(cell, str)) != isinstance(cell, str):
                raise CrmlError(f"{name}, line {number}: {column} is {cell!r}; it is text in some lines, not in others")


def _read_json_lines(text: str, name: str) -> Sheet:
    import pyarrow.json

    if re.match(r'\s*(\[|\{\s*"[^"]*"\s*:\s*[\[{])', text):
        raise CrmlError(f"{name} is one JSON value; write JSON Lines, in pandas with orient='records', lines=True")
    try:
        return _numbered(pyarrow.json.read_json(io.BytesIO(text.encode())) if text.strip() else pa.table({}), name)
    except pa.ArrowInvalid:
        _refuse_first_bad_line(text, name)
        raise


def _read_file(path: Path) -> Sheet:
    name, suffix = str(path), path.suffix.lower()
    if path.stat().st_size > MAX_BYTES:
        raise CrmlError(f"{name} is over 1 GiB, the limit; keep each entry's 100 best rows, or save it as Parquet")
    if suffix in (".parquet", ".pq"):
        import pyarrow.parquet

        with pyarrow.parquet.ParquetFile(path) as parquet:
            _check_rows(parquet.metadata.num_rows, name)
            return _numbered(parquet.read(), name)
    text = path.read_text(encoding="utf-8-sig")
    _check_rows(text.count("\n") - _MAX_TITLE_LINES, name)
    return (_read_json_lines if suffix in (".jsonl", ".ndjson", ".json") else _read_csv)(text, name)


def read_sheet(predictions: Any) -> Sheet:
    """Read a CSV, JSON Lines or Parquet file, or take a dict of columns, a list of rows, a DataFrame or a Table."""
    is_file = isinstance(predictions, str | os.PathLike)
    name = str(predictions) if is_file else "the predictions"
    try:
        if is_file:
            return _read_file(Path(predictions).expanduser())
        if isinstance(predictions, list):
            keys = dict.fromkeys(key for row in predictions for key in row)
            predictions = {key: [row.get(key) for row in predictions] for key in keys}
        if isinstance(predictions, np.ndarray) and predictions.dtype.names:
            predictions = {key: predictions[key] for key in predictions.dtype.names}
        if isinstance(predictions, Mapping):
            rows = max((len(cells) for cells in predictions.values() if not np.isscalar(cells)), default=1)
            predictions = {key: [cells] * rows if np.isscalar(cells) else cells for key, cells in predictions.items()}
        return _numbered(pa.table(predictions), name)
    except CrmlError:
        raise
    except UnicodeDecodeError:
        raise CrmlError(f"{name} is not UTF-8 text; save it as uncompressed CSV UTF-8, .jsonl or .parquet") from None
    except (OSError, ValueError, TypeError, AttributeError, csv.Error, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise CrmlError(f"cannot read {name}: {cause}") from error
