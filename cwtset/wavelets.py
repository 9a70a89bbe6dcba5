"""Continuous wavelets: their samples at any scale, their true centre frequencies, and the scales that would alias."""

import functools
import math
import re
from collections.abc import Callable

import numpy as np
import pywt
from numpy.typing import NDArray

from crml.errors import CrmlError

ALIASED_ENERGY = 1e-4
_NUMBER = r"(\d+\.?\d*|\.\d+)"
_NAMES = rf"(gaus|cgau)[1-8]|mexh|morl{_NUMBER}?|(cmor|shan|fbsp[1-9]\d?-){_NUMBER}-{_NUMBER}"


class Wavelet:
    """A PyWavelets wavelet, or `morlW`: the real Morlet `exp(-t^2 / 2) cos(W t)`. Time is in units of the scale.

    >>> round(Wavelet("morl").center_frequency * 2 * math.pi, 4), round(Wavelet("mexh").center_frequency, 4)
    (5.0, 0.2251)
    """

    def __init__(self, name: str) -> None:
        self.name = name
        numbers = [float(number) for number in re.findall(_NUMBER, name)]
        if not re.fullmatch(_NAMES, name):
            raise CrmlError(
                f"unknown wavelet {name!r}; choose from cmorB-C (as in cmor2.0-1.0), shanB-C, fbspM-B-C, morl, "
                "morlW (as in morl30), mexh, gaus1 to gaus8 and cgau1 to cgau8"
            )
        if not all(0.01 <= number <= 1000 for number in numbers):
            raise CrmlError(f"the numbers in the wavelet {name!r} must be from 0.01 to 1000")
        self._morlet_radians = numbers[0] if name.startswith("morl") and numbers else None
        if self._morlet_radians and self._morlet_radians < 3:
            raise CrmlError(f"the wavelet {name!r} does not oscillate; give a real Morlet a w0 of 3 or more")
        has_carrier = name.startswith(("cmor", "shan", "fbsp"))

        # Past `half_support` it is under 1e-6 of its peak. The sinc families fall too slowly to be cut.
        self.half_support = (
            3.75 * math.sqrt(numbers[0]) if name.startswith("cmor") else math.inf if has_carrier else 6.2
        )
        if self.half_support == math.inf:
            half_length, band = 2000 * (numbers[0] if name.startswith("fbsp") else 1) / numbers[-2], numbers[-2]
        else:
            half_length, band = 200 * self.half_support, 20 / self.half_support
        # The spectrum is taken around the carrier, where there is one, so that a high carrier needs no finer grid.
        carrier = numbers[-1] if has_carrier else 0
        rate = 2 * band + (self._morlet_radians or 0) / math.pi
        half = math.ceil(half_length * rate)
        samples = self.sample(rate, half) * np.exp(-2j * np.pi * carrier * np.arange(-half, half + 1) / rate)
        length = 1 << (2 * half).bit_length()
        energies = np.abs(np.fft.fft(samples, length)) ** 2
        frequencies = np.fft.fftfreq(length, 1 / rate) + carrier

        peak = int(np.argmax(energies))
        below, at, above = np.log(energies[[peak - 1, peak, (peak + 1) % length]])
        peak_frequency = frequencies[peak] + (below - above) / (below - 2 * at + above) / 2 * rate / length
        is_real = not has_carrier and not name.startswith("cgau")
        self.center_frequency = carrier or float(abs(peak_frequency) if is_real else peak_frequency)
        outward = np.argsort(np.abs(frequencies))
        inside = np.searchsorted(np.cumsum(energies[outward]), (1 - ALIASED_ENERGY) * energies.sum())
        self.smallest_scale = 2 * float(abs(frequencies[outward[inside]]))

    def sample(self, scale: float, half: int) -> NDArray[np.complex128]:
        """Return `psi(n / scale)` for n from `-half` to `half`.

        >>> Wavelet("morl5").sample(1, 1).real.round(4)  # exp(-1 / 2) cos(5) is 0.172.
        array([0.172, 1.   , 0.172])
        """
        if self._morlet_radians is not None:
            time = np.arange(-half, half + 1) / scale
            return np.exp(-(time**2) / 2) * np.cos(self._morlet_radians * time) + 0j
        wavelet = pywt.ContinuousWavelet(self.name, dtype=np.float64)
        wavelet.lower_bound, wavelet.upper_bound = -(half + 1) / abs(scale), (half + 1) / abs(scale)
        samples = wavelet.wavefun(length=2 * half + 3)[0][1:-1] + 0j
        return samples if scale > 0 else samples[::-1]

    def filter(self, scale: float, n_samples: int) -> NDArray[np.complex128]:
        """Return the centred taps `|a|^(-1/2) conj(psi(n / a))`, as far as they can meet a signal of `n_samples`.

        Their energy is the same at every scale, which for a real Morlet is `sqrt(pi) / 2`:

        >>> [round(float(np.sum(np.abs(Wavelet("morl5").filter(scale, 1000)) ** 2)), 4) for scale in (8, 32)]
        [0.8862, 0.8862]
        """
        return self.sample(scale, math.ceil(min(self.half_support * abs(scale), n_samples - 1))).conj() / math.sqrt(
            abs(scale)
        )

    def scales_at(self, frequencies_hz: NDArray[np.float64], sample_rate_hz: float) -> NDArray[np.float64]:
        """Return the scales with these centre frequencies. A negative scale mirrors the wavelet, and so its band.

        >>> Wavelet("cmor2.0-1.0").scales_at(np.array([100.0, -50.0]), sample_rate_hz=1000)
        array([ 10., -20.])
        """
        highest_hz = abs(self.center_frequency) / self.smallest_scale * sample_rate_hz
        wrong = frequencies_hz[~(np.abs(frequencies_hz) <= highest_hz) | (np.abs(frequencies_hz) < 1e-12 * highest_hz)]
        if len(wrong):
            cause = "would alias" if abs(wrong[0]) > highest_hz else "has no scale"
            raise CrmlError(
                f"the wavelet {self.name} {cause} at {wrong[0]:.6g} Hz; at a sample rate of {sample_rate_hz:g} Hz, "
                f"keep frequencies within {_rounded(highest_hz, math.floor):.6g} Hz of 0, and not at it"
            )
        return self.center_frequency * sample_rate_hz / frequencies_hz

    def check_scales(self, scales: NDArray[np.float64]) -> None:
        if len(wrong := scales[~((np.abs(scales) >= self.smallest_scale) & (np.abs(scales) <= 1e15))]):
            raise CrmlError(
                f"the wavelet {self.name} would alias at the scale {wrong[0]:g}, or it is not finite; "
                f"use scales from {_rounded(self.smallest_scale, math.ceil):.6g} up"
            )


def _rounded(value: float, toward: Callable[[float], int]) -> float:
    unit = 10.0 ** (math.floor(math.log10(value)) - 2)
    return toward(value / unit) * unit


@functools.lru_cache(maxsize=32)
def _wavelet(name: str) -> Wavelet:
    return Wavelet(name)


def find_wavelet(wavelet: object) -> Wavelet:
    """Take a name, or a `pywt.ContinuousWavelet` that is as its name says."""
    if isinstance(wavelet, pywt.ContinuousWavelet):
        named, fields = pywt.ContinuousWavelet(wavelet.name), ("center_frequency", "bandwidth_frequency", "fbsp_order")
        if any(getattr(wavelet, field) != getattr(named, field) for field in fields):
            raise CrmlError(f"the wavelet {wavelet.name} was changed after it was made; put its numbers in its name")
        wavelet = wavelet.name
    return _wavelet(str(wavelet).lower())
