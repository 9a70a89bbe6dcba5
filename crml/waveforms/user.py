"""Waveforms that users write as functions, and the digest that stands for them in `data_id`."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from crml.errors import CrmlError, match_name
from crml.kinds.source import renderer_of
from crml.randomness.sequences import Random
from crml.randomness.stream import Stream
from crml.recipes.keys import ClassName, Number
from crml.waveforms.catalog import FAMILIES, FAMILY_OF
from crml.waveforms.design import Design
from crml.waveforms.designs import DESIGNERS, Designer, sampled

Maker = TypeVar("Maker", bound=Callable[[int, Random], Any])

# Several short signals show a choice that is made once in each, and the long one shows what only comes late.
_PROBE_LENGTHS = (*range(500, 516), 2**15)
_last_probes: dict[str, str] = {}


def _forget_boxes() -> None:
    sampled.cache_clear()
    renderer_of.cache_clear()


def waveform(name: str, *, family: str = "other", samples_per_symbol: float | None = None) -> Callable[[Maker], Maker]:
    """Add a class of your own, for recipes in this process to list in `classes`.

    The decorated `make(count, random)` returns at least `count` complex samples of a steady signal, at any power. Its
    band takes 0.05 to 0.66 of their rate, and its box is measured from them. `random` has `integers`,
    `uniform` and `normal`. With `samples_per_symbol`, at that rate, its rows get a symbol rate.
    """
    if ClassName(tuple(FAMILY_OF)).check(name, "a waveform's name") in FAMILY_OF:
        raise CrmlError(f"{name} is one of crml's own classes; choose another name")
    family = match_name(family, FAMILIES, "family")
    symbol = np.nan if samples_per_symbol is None else Number(1, 1e6).check(samples_per_symbol, "samples_per_symbol")

    def register(function: Maker) -> Maker:
        def make(count: int, random: Random) -> NDArray[np.complex64]:
            samples = np.asarray(function(count, random), np.complex64)
            if samples.ndim != 1 or len(samples) < count or not np.isfinite(samples).all():
                raise CrmlError(
                    f"{name} was asked for {count:,} finite samples, and gave the shape {samples.shape} or a NaN"
                )
            return samples

        DESIGNERS[name] = Designer(
            family, lambda: Design(make, symbol, follows_symbol_rate=samples_per_symbol is not None)
        )
        _forget_boxes()
        return function

    return register


def _probe(designer: Designer) -> str:
    """Describe what a function returns for fixed random numbers, coarsely enough that machines agree on it."""
    design, key = designer.design(), Stream(0, "probe").key("symbols")
    made = [design.make(count, Random(key, k, 0))[:count] for k, count in enumerate(_PROBE_LENGTHS)]
    samples = np.concatenate(made).astype(np.complex128)
    samples /= np.sqrt(np.sum(np.abs(samples) ** 2)) or 1
    projections = [np.sum(samples * Random(key, k, 1).normal(len(samples))) for k in range(2)]
    return f"{designer.family} {design.symbol} " + " ".join(f"{value:z.4f}" for value in projections)


def digest_of(names: Sequence[str]) -> str:
    """Return a digest of what these waveforms return now. A function can change with a global that it reads."""
    probes = {name: _probe(DESIGNERS[name]) for name in names if name in DESIGNERS}
    if any(_last_probes.get(name, probe) != probe for name, probe in probes.items()):
        _forget_boxes()
    _last_probes.update(probes)
    return hashlib.sha256(repr(sorted(probes.items())).encode()).hexdigest()[:16]
