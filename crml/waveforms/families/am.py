"""AM of speech-like noise, with one sideband or two, and with or without its carrier."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crml.recipes.keys import Key, Number
from crml.waveforms.waveform import Design, Random, Waveform

AM_DEPTH = Key(
    "am_depth",
    "signal",
    [0.7, 0.85, 1],
    Number(0.5, 1),
    "The depth of AM with a carrier, when the audio is at 3 times its RMS.",
)


def am(sidebands: str, am_depth: float | None = None) -> Design:
    """`sidebands` is "both", "upper" or "lower". Without a depth the carrier is suppressed.

    >>> from crml.randomness.sequences import Random
    >>> envelope = am("both", am_depth=0.6).make(1000, Random(0, 0, 0))[0]
    >>> round(float(3 * envelope.std() / envelope.mean()), 2)
    0.6
    """
    import scipy.fft

    from crml.waveforms.audio import PEAK, audio_bins

    def make(count: int, random: Random) -> NDArray[Any]:
        lines, size = audio_bins(count, 3.6 if sidebands == "both" else 2.1, random)
        if am_depth is not None:
            lines *= np.float32(am_depth / PEAK)
            lines[0] = 2 if sidebands == "both" else 1
        if sidebands == "both":
            planes = np.zeros((2, size), np.float32)
            planes[0] = scipy.fft.irfft(lines * np.float32(0.5), size, norm="forward")
            return planes
        return scipy.fft.ifft(lines, size, norm="forward") if sidebands == "upper" else scipy.fft.fft(lines, size)

    return Design(make, widening=1.02 if sidebands == "both" else 1.1 if am_depth else 1.05)


# The aliases are RadioML's names.
WAVEFORMS = [
    Waveform("AM-DSB", "AM", functools.partial(am, "both"), (AM_DEPTH,), aliases=("AM-DSB-WC",)),
    Waveform("AM-DSB-SC", "AM", functools.partial(am, "both")),
    Waveform("AM-USB", "AM", functools.partial(am, "upper"), aliases=("AM-SSB-SC",)),
    Waveform("AM-LSB", "AM", functools.partial(am, "lower")),
    Waveform("AM-SSB-WC", "AM", functools.partial(am, "upper"), (AM_DEPTH,)),
]
