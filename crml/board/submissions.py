"""Adding a submission."""

import hashlib
import io
import os
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from crml.api.scoring import read_rows
from crml.api.truth import track_truth
from crml.board.pages import leaderboard
from crml.board.records import FOLDER, Record, read_records, track_version
from crml.board.scores import with_scores
from crml.errors import CrmlError
from crml.kinds import all_kinds
from crml.scoring.truth import Truth
from crml.storage.reader import finished_manifest
from crml.system.outputs import check_file, whole_file, write_whole

MAX_KEPT_BYTES = 25_000_000


def _sealed_truth(track: str, sealed: Path) -> Truth:
    manifest = finished_manifest(sealed)
    truth = track_truth(track, manifest.read_seed())
    split = manifest.splits.get("test")
    if not (manifest.seed_is_random and split and (split.data_id, split.entries) == (truth.data_id, len(truth.labels))):
        options = f"--preset {truth.preset.name} --entries {len(truth.labels)} --splits test --seed random"
        raise CrmlError(f"{sealed} is not a sealed round of {truth.preset.name}; make one with crml generate {options}")
    return truth


def submit(
    predictions: Any,
    *,
    track: str,
    name: str,
    who: str,
    what: str,
    link: str,
    parameters: int,
    training_data: str,
    training_time: str,
    device: str,
    sealed: str | os.PathLike[str] | None = None,
    weights: str | os.PathLike[str] | None = None,
    command: str | None = None,
    overwrite: bool = False,
    folder: str | os.PathLike[str] = FOLDER,
) -> Path:
    """Check and score predictions, add their row to the leaderboard and rewrite its pages. Return the row's file.

    With `sealed`, the folder of a sealed round, the row is verified, and publishes that round's seed. With `weights`
    and `command` it is a bundled baseline's, whose predictions are kept only if it is verified.

    >>> import crml, tempfile
    >>> data_id = crml.simulate("crml23-ideal", split="test")[0]["data_id"]
    >>> guess = {"id": 0, "center_hz": 30e3, "bandwidth_hz": 15e3, "score": 1, "data_id": data_id}
    >>> about = {"name": "One box", "who": "My lab", "what": "A guess", "link": "https://example.org", "parameters": 0}
    >>> training = {"training_data": "none", "training_time": "none", "device": "none"}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     print(crml.submit([guess], track="crml23-ideal", folder=folder, **about, **training).name)
    one-box-self-reported.json
    """
    root = Path(folder)
    others = read_records(root)
    truth = track_truth(track) if sealed is None else _sealed_truth(track, Path(sealed))
    fields = {"name": name, "who": who, "what": what, "link": link, "parameters": parameters, "command": command}
    fields |= {"training_data": training_data, "training_time": training_time, "device": device}
    fields |= {"track": truth.preset.name, "generator_version": track_version(track)}
    fields |= {"sealed_seed": None if sealed is None else str(truth.seed)}
    fields |= {"weights_sha256": None if weights is None else hashlib.sha256(Path(weights).read_bytes()).hexdigest()}
    try:
        record = msgspec.convert(fields, Record)
    except msgspec.ValidationError as error:
        raise CrmlError(str(error)) from None
    path = root / record.path
    if path.exists() and not overwrite:
        taken = next(other.name for other in others if other.path == record.path)
        raise CrmlError(f"{path} already holds the row {taken!r}; choose another --name, or --overwrite to replace it")
    row_file, kept_file = (
        check_file(name, inputs=[predictions, weights], overwrite=overwrite)
        for name in (path, path.with_suffix(".parquet"))
    )
    if reused := [
        other for other in others if sealed and other.sealed_seed == record.sealed_seed and other.track != record.track
    ]:
        raise CrmlError(f"that seed already sealed a round of {reused[0].track}; each track needs a new one")

    read, rows = read_rows(predictions, truth)
    if not len(read):
        raise CrmlError(f"{read.name} has no rows")
    if not read.names_its_data:
        mend = (
            "copy it from the track's rows, as tracks share their ids"
            if sealed is None
            else "use the blind export's ids"
        )
        raise CrmlError(f"{read.name} has plain ids and no column 'data_id'; {mend}")
    all_kinds()[truth.recipe.kind].scorer().check_submission(rows, truth, read.name)
    record, kept = with_scores(record, rows, truth), io.BytesIO()
    if record.keeps_predictions:
        pq.write_table(pa.table({**rows, "data_id": np.full(len(read), truth.data_id)}), kept, compression="zstd")
        if kept.tell() > MAX_KEPT_BYTES:
            raise CrmlError(
                f"the predictions take {kept.tell() / 1e6:.0f} MB and the limit is 25; drop the lowest scores"
            )

    with whole_file(row_file) as partial:
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(record)) + b"\n")
        if record.keeps_predictions:
            write_whole(kept_file, kept.getvalue())
    if not record.keeps_predictions:
        path.with_suffix(".parquet").unlink(missing_ok=True)
    leaderboard(folder=root)
    return path
