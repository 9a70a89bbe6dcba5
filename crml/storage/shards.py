"""Writing and reading one shard."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import xxhash

from crml.dataset.columns import Column
from crml.dataset.entries import Entries
from crml.storage.arrow import arrow_schema, columns_of, from_batch, to_batch

UNREADABLE = (pa.ArrowException, OSError, ValueError, KeyError, TypeError)  # What reading a damaged shard can raise.


def write_shard(path: Path, format: str, columns: Sequence[Column], batches: Iterable[Entries]) -> None:
    """Write an Arrow IPC stream, or Parquet with a row group for each batch."""
    schema = arrow_schema(columns)
    with pa.OSFile(str(path), "wb") as sink:
        if format == "arrow":
            writer = pa.ipc.new_stream(sink, schema)
        else:
            import pyarrow.parquet as pq

            # Samples are noise: they have no repeats to exploit, and their statistics tell a reader nothing.
            scalars = [column.name for column in columns if not column.shape and not column.per_signal]
            options = {"use_dictionary": scalars, "write_statistics": scalars, "compression": "none"}
            writer = pq.ParquetWriter(sink, schema, write_page_index=True, **options)
        with writer:
            for entries in batches:
                writer.write_batch(to_batch(entries, schema))


def read_shard(path: Path, *, labels_only: bool = False) -> Iterator[Entries]:
    """Yield a shard's batches: views of the mapped file for Arrow, decoded copies for Parquet."""

    def wanted(schema: pa.Schema) -> list[Column]:
        return [column for column in columns_of(schema) if not (labels_only and column.holds_samples)]

    with pa.memory_map(str(path)) as file:
        if path.suffix == ".arrow":
            batches = pa.ipc.open_stream(file)
            columns = wanted(batches.schema)
        else:
            import pyarrow.parquet as pq

            parquet = pq.ParquetFile(file)
            columns = wanted(parquet.schema_arrow)
            groups = (parquet.read_row_group(k, [c.name for c in columns]) for k in range(parquet.num_row_groups))
            batches = (batch for group in groups for batch in group.to_batches())
        for batch in batches:
            yield from_batch(batch, columns)


def checksum(path: Path) -> str:
    """Return the file's XXH3-128, as `xxh128sum` prints it."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
