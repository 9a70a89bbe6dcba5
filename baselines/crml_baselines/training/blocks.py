"""Blocks of examples, each enough for many steps, so that making and moving them costs a step little."""

import collections
import itertools
import time
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from crml.system.workers import check_jobs
from crml_baselines.model import GradientStage
from crml_baselines.training.feed import Feed

_MAX_THREADS = 8


class Block(NamedTuple):
    entries: int
    examples: Sequence[Tensor]  # Shuffled.
    seed: int  # For the steps' own random numbers.
    generation_seconds: float


def make_block(stage: GradientStage, feed: Feed, seed: int, start: int, stop: int) -> Block:
    """A block depends on nothing but its arguments, so a resumed run sees what an unbroken one would."""
    started = time.perf_counter()
    entries = feed.block(start, stop)
    seconds = time.perf_counter() - started
    random = np.random.default_rng([seed, start, *stage.name.encode()])
    examples = stage.prepare(entries, random)
    order = torch.from_numpy(random.permutation(len(examples[0])))
    return Block(stop - start, [tensor[order] for tensor in examples], int(random.integers(2**63)), seconds)


def blocks(
    stage: GradientStage, feed: Feed, seed: int, spans: Iterable[tuple[int, int]], *, ahead: bool
) -> Generator[Block, None, None]:
    """Yield a block for each span of entries. With `ahead`, threads make the next ones while a GPU works.

    That is for CUDA only: preparing a block may use the device, and MPS is not safe to use from several threads.
    """
    if not ahead:
        yield from (make_block(stage, feed, seed, *span) for span in spans)
        return
    threads = min(check_jobs(None), _MAX_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        futures = (pool.submit(make_block, stage, feed, seed, *span) for span in spans)
        waiting = collections.deque(itertools.islice(futures, threads))
        while waiting:
            waiting.extend(itertools.islice(futures, 1))
            yield waiting.popleft().result()
