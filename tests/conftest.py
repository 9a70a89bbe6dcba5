import dataclasses
import os
import subprocess
import sys

# The tests run in parallel, and fill the cores themselves. NumPy reads this when it is imported.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
from hypothesis import settings

from crml.kinds import all_kinds

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_DISABLE_PROGRESS_BARS="1", MPLBACKEND="Agg")


@pytest.fixture
def run(tmp_path):
    """Run the real command in an empty folder."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "crml", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)

    return run


@pytest.fixture
def load_dataset(tmp_path_factory):
    """`datasets.load_dataset`, with a cache that lasts for one test."""
    import datasets

    cache = str(tmp_path_factory.mktemp("cache"))
    return lambda folder, **options: datasets.load_dataset(str(folder), cache_dir=cache, **options)


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr("crml.storage.plan.SHARD_BYTES", 2**19)


@pytest.fixture
def small_presets(monkeypatch):
    """Every preset and track has 30 entries."""
    for name, kind in all_kinds().items():
        presets = (dataclasses.replace(p, entries=30, track_entries=min(p.track_entries, 30)) for p in kind.presets)
        monkeypatch.setitem(all_kinds(), name, dataclasses.replace(kind, presets=tuple(presets)))
