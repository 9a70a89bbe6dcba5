"""Packing finished runs into a few small zip files, to carry them from the machine that trained them."""

import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.baselines.plan import PREDICTIONS, kept_predictions
from benchmarks.baselines.runs import Run
from crml.system.outputs import whole_file
from crml_baselines.training.folder import CARD

ARCHIVE_BYTES = 15_000_000  # With the headers, that is under 16 MB. Weights and Parquet files hardly compress.
MAX_ARCHIVES = 3  # The weights fill two.


def _bytes(files: Sequence[Path]) -> int:
    return sum(path.stat().st_size for path in files)


def pack(runs: Sequence[Run], folder: Path) -> list[Path]:
    """Pack each trained run whole. Then add the predictions that fit, as they save `publish` half an hour on a CPU."""
    trained = [run for run in runs if run.is_trained and run.baseline.ships]
    groups = [[run.weights, *run.folder.glob(CARD), *sorted(run.folder.glob("scores-*.json"))] for run in trained]
    groups += [[path] for run in trained for path in kept_predictions(run.weights)]
    archives: list[list[Path]] = [[] for _ in range(MAX_ARCHIVES)]
    for group in groups:
        for files in archives:
            if _bytes([*files, *group]) <= ARCHIVE_BYTES:
                files += group
                break
    contents = {folder / f"baselines-{number}.zip": files for number, files in enumerate(archives, 1) if files}
    for path, files in contents.items():
        with whole_file(path) as partial, zipfile.ZipFile(partial, "w") as archive:
            for file in files:
                archive.write(file, f"{file.parent.name}/{file.name}")
    return list(contents)


def unpack(archives: Sequence[Path], out: Path) -> None:
    """Put the runs in `out`, and the predictions where `track_predictions` finds them. Checksums are checked."""
    for path in archives:
        try:
            with zipfile.ZipFile(path) as archive:
                archive.extractall(out)
        except (OSError, zipfile.BadZipFile) as error:
            raise SystemExit(f"{path} cannot be unpacked ({error}); copy it again. Nothing has changed.") from None
    if (out / PREDICTIONS.name).exists():
        shutil.copytree(out / PREDICTIONS.name, PREDICTIONS, dirs_exist_ok=True)
