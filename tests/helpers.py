import re
import subprocess
import sys

import numpy as np
import pytest

import crml
from crml.storage.manifest import read_manifest
from crml.storage.shards import checksum, read_shard, write_shard

FS = 1e6
CLEAN = {"sample_rate_hz": FS, "channel": "none", "clock_ppm": 0, "snr_db": np.inf, "max_signals": 1, "center_hz": 0}
CLEAN |= {"empty_fraction": 0, "guard": 1}


def complex_of(iq):
    iq = np.asarray(iq, np.float64)
    return iq[..., 0, :] + 1j * iq[..., 1, :]


def alone(name, n_samples=2**15, entries=1, **keys):
    """One centred signal of a class in each entry, with no noise or fading: its samples and its labels."""
    batch = crml.simulate(entries=entries, set=CLEAN | {"classes": [name], "n_samples": n_samples} | keys)
    return complex_of(batch["iq"]), batch.signals


def decibels(power):
    return 10 * np.log10(power)


def error_db(actual, expected):
    return decibels(np.mean(np.abs(actual - expected) ** 2) / np.mean(np.abs(expected) ** 2) + 1e-300)


def peak_megabytes(call, folder):
    """The peak memory of a fresh process that makes one call of crml."""
    if sys.platform != "linux":
        pytest.skip("reads the peak memory as Linux reports it")
    code = f"import crml; {call}; print(open('/proc/self/status').read())"
    status = subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True)
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1000


def snapshot(folder):
    """Every file under a folder, with its bytes and its time."""
    return {p: (p.read_bytes(), p.stat().st_mtime_ns) if p.is_file() else None for p in sorted(folder.rglob("*"))}


def assert_same_entries(actual, expected):
    assert list(actual.arrays) == list(expected.arrays)
    np.testing.assert_array_equal(actual.offsets, expected.offsets)
    for name, values in expected.arrays.items():
        np.testing.assert_array_equal(np.asarray(actual.arrays[name]), np.asarray(values), err_msg=name, strict=True)


def rewrite_shard(folder, position, change):
    """Change one shard's rows, and give it a good checksum. Return its name."""
    manifest = read_manifest(folder)
    shard = manifest.shards[position]
    path, temporary = folder / shard.file, folder / "changed"
    batches = [change(batch) for batch in read_shard(path)]
    write_shard(temporary, manifest.format, batches[0].columns, batches)
    temporary.replace(path)
    shard.bytes, shard.xxh3_128 = path.stat().st_size, checksum(path)
    (folder / "manifest.json").write_bytes(manifest.encode())
    return shard.file
