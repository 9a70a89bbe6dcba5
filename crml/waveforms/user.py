"""Waveforms that users write as functions, and the digest that stands for them in `data_id`."""

import hashlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from crml.errors import CrmlError, match_name
from crml.kinds.source import renderer_of
from crml.randomness import sequences
from crml.randomness.stream import Stream
from crml.recipes.keys import ClassName, Number
from crml.waveforms.catalog import ADDED, BUILT_IN
from crml.waveforms.measuring import modulator_of
from crml.waveforms.waveform import FAMILIES, Design, Packet, PacketDesign, Random, Waveform

Function = TypeVar("Function", bound=Callable[..., Any])

MAX_RECORDED_BURSTS = 4096
# Several short signals show a choice that is made once in each, and the others show what depends on the length.
_PROBE_LENGTHS = (*range(500, 516), *(2**power for power in range(6, 17)))
_PROBE_PACKETS = 16
_probes: dict[str, Callable[[], str]] = {}
_last_probed: dict[str, str] = {}


def _forget_boxes() -> None:
    modulator_of.cache_clear()
    renderer_of.cache_clear()


def _probe_random(number: int, signal: int = 0) -> Random:
    return sequences.Random(Stream(0, "probe").key("symbols"), number, signal)


def _describe(made: Sequence[NDArray[np.complex64]]) -> str:
    """Describe samples coarsely enough that machines agree on them."""
    samples = np.concatenate(made).astype(np.complex128)
    samples /= np.sqrt(np.sum(np.abs(samples) ** 2)) or 1
    return " ".join(f"{np.sum(samples * _probe_random(k, 1).normal(len(samples))):z.4f}" for k in range(2))


def _checked_packet(given: Any, what: str) -> Packet:
    samples, payload = given if isinstance(given, tuple | list) and len(given) == 2 else (given, b"")
    if not isinstance(payload, bytes | bytearray):
        raise CrmlError(f"the payload of {what} must be bytes, not {type(payload).__name__}; try bytes(...)")
    samples = np.asarray(samples)
    if samples.ndim != 1 or samples.dtype.kind not in "biufc" or not np.isfinite(samples).all():
        raise CrmlError(
            f"{what} must be finite samples in one row, or a pair of those and its payload, and has the shape "
            f"{samples.shape}, the type {samples.dtype} or a NaN"
        )
    return Packet(samples.astype(np.complex64), bytes(payload))


def _endless(name: str, family: str, function: Callable[..., Any], symbol: float, rate_hz: float) -> Waveform:
    def make(count: int, random: Random) -> NDArray[np.complex64]:
        samples = np.asarray(function(count, random), np.complex64)
        if samples.ndim != 1 or len(samples) < count or not np.isfinite(samples).all():
            raise CrmlError(
                f"{name} was asked for {count:,} finite samples, and gave the shape {samples.shape} or a NaN"
            )
        return samples

    def probe() -> str:
        return _describe([make(count, _probe_random(k))[:count] for k, count in enumerate(_PROBE_LENGTHS)])

    _probes[name] = lambda: f"{family} {symbol} {rate_hz} {probe()}"
    return Waveform(name, family, lambda: Design(make, symbol, not np.isnan(symbol), rate_hz))


def _packets(name: str, family: str, function: Callable[..., Any], symbol: float, rate_hz: float) -> Waveform:
    def make(random: Random) -> Packet:
        return _checked_packet(function(random), f"a packet of {name}")

    def probe() -> str:
        packets = [make(_probe_random(k)) for k in range(_PROBE_PACKETS)]
        return f"{[(len(own), payload) for own, payload in packets]} {_describe([own for own, _ in packets])}"

    _probes[name] = lambda: f"packet {family} {symbol} {rate_hz} {probe()}"
    return Waveform(name, family, lambda: PacketDesign(make, symbol, rate_hz), is_packet=True)


def _recorded(name: str, family: str, function: Callable[..., Any], symbol: float, rate_hz: float) -> Waveform:
    from crml.waveforms.recorded import MIN_SAMPLES, prepare_burst

    if np.isnan(rate_hz):
        raise CrmlError(f"the recorded bursts of {name} need their sample_rate_hz; give it")
    designs, digest = [], hashlib.sha256(f"recorded {family} {symbol} {rate_hz}".encode())
    for number, given in enumerate(function()):
        if number == MAX_RECORDED_BURSTS:
            raise CrmlError(f"{name} has over {MAX_RECORDED_BURSTS:,} recorded bursts; give fewer")
        samples, payload = _checked_packet(given, what := f"burst {number} of {name}")
        if len(samples) < MIN_SAMPLES:
            raise CrmlError(f"{what} has {len(samples)} samples; give {MIN_SAMPLES} or more")
        digest.update(f"{len(samples)} {payload!r}".encode() + samples.tobytes())
        burst, ratio = prepare_burst(samples, what)
        designs.append(PacketDesign(_always(Packet(burst, payload)), symbol * ratio, rate_hz * ratio))
    if not designs:
        raise CrmlError(f"{name} has no recorded burst; return a list of at least one")
    _probes[name] = digest.hexdigest
    return Waveform(name, family, lambda variant: designs[variant], variants=len(designs), is_packet=True)


def _always(packet: Packet) -> Callable[[Random], Packet]:
    return lambda _: packet


_KINDS = {"endless": (_endless, ("count", "random")), "packet": (_packets, ("random",)), "recorded": (_recorded, ())}


def waveform(
    name: str,
    *,
    kind: Literal["endless", "packet", "recorded"] = "endless",
    family: str = "other",
    samples_per_symbol: float | None = None,
    sample_rate_hz: float | None = None,
) -> Callable[[Function], Function]:
    """Add a waveform of your own, for recipes in this process to name. Its box is measured from its samples.

    - An endless one, `make(count, random)`, returns at least `count` complex samples of a steady signal.
    - A packet, `make(random)`, returns the samples of one whole packet, or those and its payload as bytes.
    - A recorded one, `load()`, returns a list of such packets, cut from recordings. Each emitter sends one of them.

    The power does not matter. `random` has `integers`, `uniform`, `normal` and `bytes`, and `of_emitter` for what stays
    the same from burst to burst. With `samples_per_symbol` the rows get a symbol rate. With `sample_rate_hz` it is sent
    at its own speed, unless the recipe gives a symbol rate or a bandwidth.

    >>> import crml
    >>> @crml.waveform("doorbell", kind="packet", family="ASK", samples_per_symbol=20, sample_rate_hz=100e3)
    ... def doorbell(random):
    ...     code = b"\\xa5" + random.of_emitter.bytes(2) + b"\\x01"
    ...     return np.repeat(np.unpackbits(np.frombuffer(code, np.uint8)), 20), code
    >>> entry = crml.simulate(recipe={"emitter": {"doorbell": {}}})[0]
    >>> entry["symbol_rate_hz"].round(), len(entry["payload"][0])
    (array([5000.]), 8)
    """
    if ClassName(tuple(BUILT_IN)).check(name, "a waveform's name") in BUILT_IN:
        raise CrmlError(f"{name} is one of crml's own classes; choose another name")
    (build, arguments), family = _KINDS[match_name(kind, _KINDS, "kind")], match_name(family, FAMILIES, "family")
    symbol = np.nan if samples_per_symbol is None else Number(1, 1e6).check(samples_per_symbol, "samples_per_symbol")
    rate_hz = np.nan if sample_rate_hz is None else Number(1, 1e12).check(sample_rate_hz, "sample_rate_hz")

    def register(function: Function) -> Function:
        try:
            inspect.signature(function).bind(*arguments)
        except TypeError:
            raise CrmlError(
                f'with kind="{kind}", the function of {name} must take ({", ".join(arguments)}); change it, or its kind'
            ) from None
        ADDED[name] = build(name, family, function, symbol, rate_hz)
        _forget_boxes()
        return function

    return register


def digest_of(names: Sequence[str]) -> str:
    """Return a digest of what these waveforms return now. A function can change with a global that it reads."""
    probed = {name: _probes[name]() for name in names if name in ADDED}
    if any(_last_probed.get(name, text) != text for name, text in probed.items()):
        _forget_boxes()
    _last_probed.update(probed)
    return hashlib.sha256(repr(sorted(probed.items())).encode()).hexdigest()[:16]
