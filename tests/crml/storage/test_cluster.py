"""A real scheduler and real worker processes, on loopback."""

import contextlib
import json
import socket
import subprocess
import sys
import time

import pytest

import crml
from tests.helpers import assert_same_entries

# Shards of 50 entries, so that there are many.
CLIENT = "import crml.storage.plan, crml.cli; crml.storage.plan.SHARD_BYTES = 2**19; crml.cli.main()"


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


class Cluster:
    def __init__(self, folder, processes):
        self.folder, self.processes, file = folder, processes, folder / "scheduler.json"
        self.scheduler = self.dask(
            "scheduler", "--port", 0, "--scheduler-file", file, "--dashboard-address", "127.0.0.1:0"
        )
        wait_for(lambda: file.exists() and file.read_text().strip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def start(self, *arguments, **options):
        process = subprocess.Popen([sys.executable, *map(str, arguments)], **options)
        self.processes.callback(process.communicate)
        self.processes.callback(process.kill)
        return process

    def dask(self, *arguments):
        command = ("-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard")
        return self.start(*command, cwd=self.folder, stderr=subprocess.DEVNULL)

    def worker(self):
        return self.dask("worker", self.address, "--nthreads", 1, "--no-nanny", "--dashboard-address", "127.0.0.1:0")

    def client(self, out):
        options = ("--entries", 6000, "--scheduler", self.address, "--out", out.name)
        return self.start("-c", CLIENT, "generate", *options, cwd=out.parent, stderr=subprocess.PIPE, text=True)


@pytest.fixture
def cluster(tmp_path):
    (tmp_path / "cluster").mkdir()
    with contextlib.ExitStack() as processes:
        yield Cluster(tmp_path / "cluster", processes)


def shards(folder):
    return len(list(folder.glob("*.arrow")))


def test_one_worker_does_all_the_work_and_the_client_none(cluster, tmp_path, monkeypatch, small_shards):
    cluster.worker()
    options = {
        "entries": 300,
        "set": {"snr_db": [0, float("inf")]},
        "seed": 2**100,
        "format": "parquet",
        "progress": False,
    }
    local = crml.generate(out=tmp_path / "local", **options)
    monkeypatch.setattr("crml.storage.writer.write_shard", None)
    remote = crml.generate(out=tmp_path / "remote", scheduler=cluster.address, **options)
    assert (remote.folder / "manifest.json").read_bytes() == (local.folder / "manifest.json").read_bytes()
    assert crml.verify(remote).entries == 300

    monkeypatch.setattr("crml.kinds.source._data_id", lambda *_: "0" * 12)  # As another version would.
    with pytest.raises(crml.CrmlError, match="same version"):
        crml.generate(out=tmp_path / "other", scheduler=cluster.address, **options)


def test_killing_the_client_then_a_worker_then_the_scheduler_loses_and_repeats_nothing(cluster, tmp_path, small_shards):
    workers, out = [cluster.worker(), cluster.worker()], tmp_path / "remote"
    client = cluster.client(out)
    wait_for(lambda: shards(out) >= 5)
    client.kill()
    client.wait()
    kept = {path: path.stat().st_mtime_ns for path in out.glob("*.arrow")}
    with pytest.raises(crml.CrmlError, match="unfinished"):
        crml.load(out)

    client = cluster.client(out)
    wait_for(lambda: shards(out) >= len(kept) + 5)
    workers[0].kill()
    assert shards(out) < 120
    assert client.wait(120) == 0
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    local = crml.generate(entries=6000, out=tmp_path / "local", progress=False)
    assert {path.name for path in out.iterdir()} == {path.name for path in local.folder.iterdir()}
    for split in local.splits:
        assert_same_entries(crml.load(out, split), crml.load(local, split))
    assert crml.verify(out).entries == 6000

    client = cluster.client(out := tmp_path / "orphan")
    wait_for(lambda: shards(out) >= 5)
    cluster.scheduler.kill()
    assert client.wait(120) == 1
    assert "error: the scheduler has gone" in client.stderr.read()


@pytest.mark.parametrize("is_listening", [False, True])
def test_a_scheduler_that_is_not_there_is_reported_before_anything_is_written(is_listening, tmp_path, monkeypatch):
    monkeypatch.setattr("crml.storage.cluster._CONNECT_SECONDS", 0.3)
    with socket.socket() as unused, pytest.raises(crml.CrmlError, match="no Dask scheduler answers"):
        unused.bind(("127.0.0.1", 0))
        if is_listening:
            unused.listen()
        crml.generate(entries=5, out=tmp_path / "a", scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    assert not (tmp_path / "a").exists()
