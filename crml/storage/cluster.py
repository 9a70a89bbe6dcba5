"""Writing shards on a Dask cluster that shares the folder. Only a recipe goes out, and only a checksum comes back."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import joblib

from crml.errors import CrmlError
from crml.kinds.source import Source
from crml.storage.manifest import Manifest, Shard, recipe_from_json
from crml.storage.writer import StagedShard, stage_shard
from crml.system.outputs import partial_path

_CONNECT_SECONDS = 10
_MEND = "the same command resumes"


class _ShardTask(NamedTuple):
    token: str  # A file in the folder. A worker that sees it shares the folder, and has a client that still waits.
    preset: str
    recipe: dict[str, Any]
    seed: int
    format: str


def _write_on_worker(task: _ShardTask, data_id: str, shard: Shard) -> tuple[Shard, str]:
    token = Path(task.token)
    if not token.exists():
        raise CrmlError(f"a worker does not see {token.parent}; mount that folder at the same path on every worker")
    source = Source(recipe_from_json(task.preset, task.recipe, " on a worker"), task.seed, shard.split)
    if source.data_id != data_id:
        raise CrmlError("a worker's crml would make other rows than this one; install the same version on all")
    batches = source.batches(shard.first_id, shard.first_id + shard.entries)
    written, partial = stage_shard(token.parent, task.format, source.columns, shard, batches, token.exists)
    if not token.exists():
        partial.unlink(missing_ok=True)
    return written, partial.name


def _backend(client: Any) -> Any:
    from joblib._dask import DaskDistributedBackend

    class Backend(DaskDistributedBackend):
        def effective_n_jobs(self, n_jobs: int) -> int:
            """With 1, joblib would do the work in the client. With 0, it would give up on workers that are to come."""
            return max(sum(client.nthreads().values()), 2)

        def submit(self, func: Any, callback: Any = None) -> Any:
            """joblib would wait for ever for a task that the scheduler has given up."""
            future = super().submit(func, callback)
            future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
            return future

    return Backend(client=client)


@contextlib.contextmanager
def _on_workers(client: Any, folder: Path, plan: Manifest, shards: Sequence[Shard]) -> Iterator[Iterator[StagedShard]]:
    from distributed import KilledWorker

    assert plan.recipe is not None
    (token := partial_path(folder).absolute()).touch()
    task = _ShardTask(str(token), plan.preset, plan.recipe, plan.read_seed(), plan.format)
    if not client.nthreads():
        logging.getLogger("crml").warning("The scheduler has no workers yet. Waiting for one.")
    tasks = (joblib.delayed(_write_on_worker)(task, plan.splits[shard.split].data_id, shard) for shard in shards)
    options = {"batch_size": 1, "pre_dispatch": 4096, "return_as": "generator_unordered"}
    try:
        yield ((shard, folder / name) for shard, name in joblib.Parallel(-1, _backend(client), **options)(tasks))
    except KilledWorker:
        raise CrmlError(f"one shard has killed several workers; give them more memory, and {_MEND}") from None
    except CancelledError:
        raise CrmlError(f"the scheduler has gone, or dropped the work; start it again, and {_MEND}") from None
    except (ImportError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise CrmlError(
            f"the cluster cannot run crml ({cause}); install it on the scheduler and the workers"
        ) from error
    finally:
        token.unlink(missing_ok=True)


async def _check_is_scheduler(address: str) -> None:
    """A client would wait for ever on the dashboard's port, and fail obscurely on a worker's."""
    from distributed import Security, rpc

    async with rpc(address, connection_args=Security().get_connection_args("client")) as remote:
        if (kind := (await remote.identity())["type"]) != "Scheduler":
            raise ValueError(f"it is a {kind}")


@contextlib.contextmanager
def cluster(address: str) -> Iterator[Callable[..., Any]]:
    """Connect to a scheduler, and yield what `write_folder` takes as `executor`."""
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise CrmlError("--scheduler needs Dask; run pip install 'dask[distributed]', also on the workers") from None
    try:
        with ThreadPoolExecutor(1) as thread:  # A notebook's own thread already runs a loop.
            thread.submit(
                lambda: asyncio.run(asyncio.wait_for(_check_is_scheduler(str(address)), _CONNECT_SECONDS))
            ).result()
        client = Client(str(address), timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, MemoryError) as error:
        cause = str(error) or "timed out"
        raise CrmlError(f"no Dask scheduler answers at {address!r} ({cause}); give it as tcp://HOST:8786") from None
    with client:
        yield functools.partial(_on_workers, client)
