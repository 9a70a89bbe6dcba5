"""From a class's name to its design, for the classes that are not a constellation."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from crml.waveforms import analog, digital
from crml.waveforms.catalog import FAMILY_OF, FSK_LEVELS, OFDM_SUBCARRIERS, RADAR_PULSES, SAME_AS
from crml.waveforms.design import Design, Sampled, measure
from crml.waveforms.pulse_trains import pulse_train


class Designer(NamedTuple):
    family: str
    design: Callable[..., Design]
    keys: tuple[str, ...] = ()  # The parameters that `design` takes.


def _built_in() -> dict[str, Designer]:
    partial, kinds = (
        functools.partial,
        {"FSK": ("fsk_index",), "GFSK": ("fsk_index", "gaussian_bt"), "MSK": (), "GMSK": ("gaussian_bt",)},
    )
    listed: dict[str, tuple[Any, ...]] = {
        **{
            f"{levels}{kind}": (partial(digital.fsk, levels), keys)
            for kind, keys in kinds.items()
            for levels in FSK_LEVELS
        },
        **{f"OFDM-{count}": (partial(digital.ofdm, count), ("cyclic_prefix",)) for count in OFDM_SUBCARRIERS},
        **{f"radar-{name}": (partial(pulse_train, name), ("pulse_number", "duty_cycle")) for name in RADAR_PULSES},
        "OQPSK": (digital.oqpsk, ("rolloff",)),
        "CSS": (digital.chirp_spread, ("spreading_factor",)),
        "AM-DSB": (partial(analog.am, "both"), ("am_depth",)),
        "AM-DSB-SC": (partial(analog.am, "both"),),
        "AM-USB": (partial(analog.am, "upper"),),
        "AM-LSB": (partial(analog.am, "lower"),),
        "AM-SSB-WC": (partial(analog.am, "upper"), ("am_depth",)),
        "FM": (analog.fm, ("fm_index",)),
    }
    listed |= {name: listed[other] for name, other in SAME_AS.items()}
    return {name: Designer(FAMILY_OF[name], *parts) for name, parts in listed.items()}


DESIGNERS = _built_in()


@functools.lru_cache(maxsize=8192)
def sampled(name: str, lowpass: bool, *parameters: float) -> Sampled:
    designer = DESIGNERS[name]
    return measure(name, designer.design(**dict(zip(designer.keys, parameters, strict=True))), lowpass=lowpass)


@functools.lru_cache(maxsize=1024)
def sampled_nrz(name: str, lowpass: bool, points: bytes, nrz_bt: float) -> Sampled:
    return measure(name, digital.nrz(np.frombuffer(points, np.complex64), nrz_bt), lowpass=lowpass)
