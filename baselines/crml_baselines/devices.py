"""Choosing the device and its precision, and running a model on it."""

import functools
from collections.abc import Callable, Sequence

import torch
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

from crml.errors import CrmlError
from crml.system.workers import Result, in_parallel, progress_bar


def _available() -> list[str]:
    """The first is the default. MPS has never been tried, so it comes after the CPU."""
    gpus = [f"cuda:{k}" for k in range(torch.cuda.device_count())]
    names = ["cuda", *gpus, "cpu"] if gpus else ["cpu"]
    return [*names, "mps"] if torch.backends.mps.is_available() else names


def choose_device(name: str | None) -> torch.device:
    """Return the named device or, by default, CUDA if there is one and otherwise the CPU."""
    available = _available()
    if name is not None and str(name).lower() not in available:
        raise CrmlError(f"there is no device {name!r} here; choose from {', '.join(available)}")
    return torch.device(str(name or available[0]).lower())


@functools.cache
def half_type(device: torch.device) -> torch.dtype | None:
    """Return the 16-bit type that the device multiplies faster than float32, if any."""
    if device.type == "cpu":
        return torch.bfloat16 if get_host_cpu_features().get("avx512bf16") else None
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return None


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, half_type(device), enabled=half_type(device) is not None)


def full_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, enabled=False)


def describe(device: torch.device) -> str:
    if device.type == "cpu":
        threads = torch.get_num_threads()
        return f"CPU ({get_host_cpu_name()}, {threads} {'threads' if threads > 1 else 'thread'})"
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "Apple GPU"


def in_batches(
    function: Callable[[int, int], Result],
    spans: Sequence[tuple[int, int]],
    device: torch.device,
    *,
    progress: bool,
    unit: str = "entries",
    max_threads: int = 1024,
) -> list[Result]:
    """Return `function(start, stop)` for each span. Each of PyTorch's threads takes whole spans, FFTs and all."""

    def run(start: int, stop: int) -> Result:
        torch.set_num_threads(1)
        with torch.no_grad(), mixed_precision(device):
            return function(start, stop)

    threads, parts = torch.get_num_threads(), []
    try:
        with (
            in_parallel(run, spans, 1 if device.type == "mps" else min(threads, max_threads)) as results,
            progress_bar(sum(stop - start for start, stop in spans), 0, shown=progress, unit=unit) as bar,
        ):
            for (start, stop), part in zip(spans, results, strict=True):
                parts.append(part)
                bar.update(stop - start)
    finally:
        torch.set_num_threads(threads)
    return parts
