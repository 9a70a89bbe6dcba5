"""The transmit pulse: a root-raised cosine, cut short, with the low-pass folded in. Time is in symbols."""

import math

import numpy as np
from numpy.polynomial.polynomial import polyvander
from numpy.typing import NDArray

from crml.recipes.values import Choice, Distribution

TERMS = 8  # The pulse is a polynomial of degree 7 in each symbol interval.
LOWPASS_SPAN = 16
PASS_EDGE, STOP_EDGE = 0.6, 0.75  # In bandwidths from the centre.
_POINTS = 64  # Design points in each symbol interval.
_SPECTRUM_SYMBOLS = 512
_ROLLOFF_STEP = 0.004


def root_raised_cosine(time: NDArray[np.float64], rolloff: float) -> NDArray[np.float64]:
    """Return the pulse of unit energy, in a form with no pole to step around.

    >>> root_raised_cosine(np.array([0, 1]), 0.35).round(3)
    array([ 1.096, -0.085])
    """
    rising = np.sinc(rolloff * time + 0.25) * np.cos(np.pi * (time + 0.25))
    falling = np.sinc(rolloff * time - 0.25) * np.cos(np.pi * (time - 0.25))
    return (1 - rolloff) * np.sinc((1 - rolloff) * time) + rolloff * (rising + falling)


def gaussian_step(times: NDArray[np.float64], bt: float) -> NDArray[np.float64]:
    """The integral, from 0 to 1, of a one-symbol rectangle under a Gaussian filter. Times are from its middle.

    >>> gaussian_step(np.array([-2, 0, 0.5]), 0.5).round(2)
    array([0.  , 0.5 , 0.89])
    """
    if bt == math.inf:
        return np.clip(times + 0.5, 0, 1)
    sigma = math.sqrt(math.log(2)) / (2 * math.pi * bt)

    def ramp(time: float) -> float:
        z = time / sigma
        return time * (1 + math.erf(z / math.sqrt(2))) / 2 + sigma * math.exp(-z * z / 2) / math.sqrt(2 * math.pi)

    return np.vectorize(lambda time: ramp(time + 0.5) - ramp(time - 0.5))(times)


def _energy_within(pulse: NDArray[np.float64]) -> NDArray[np.float64]:
    density = np.abs(np.fft.rfft(pulse, _SPECTRUM_SYMBOLS * _POINTS)) ** 2
    return np.cumsum(density) - (density + density[0]) / 2


def occupied_bandwidth(energy_within: NDArray[np.float64], share: float = 0.99) -> float:
    """Return the width, in symbol rates, of the band that holds that share of a pulse's energy.

    >>> round(occupied_bandwidth(_energy_within(root_raised_cosine(np.arange(-512, 513) / _POINTS, 0.35))), 2)
    1.17
    """
    bins = np.arange(len(energy_within))
    return 2 * float(np.interp(share * energy_within[-1], energy_within, bins)) / _SPECTRUM_SYMBOLS


def lowpass_taps(bandwidth: float) -> NDArray[np.float64]:
    """Return a Kaiser-windowed sinc, up to a gain. Its stop band is 42 dB down or more."""
    time = np.arange(LOWPASS_SPAN * _POINTS + 1) / _POINTS - LOWPASS_SPAN / 2
    return np.sinc((PASS_EDGE + STOP_EDGE) * bandwidth * time) * np.kaiser(len(time), 3.75 * bandwidth)


def _half_polynomials(intervals: NDArray[np.float64]) -> NDArray[np.float32]:
    """Fit the first half of (..., span, points). A middle interval is halved, as its mirror image is added to it."""
    span, fit = intervals.shape[-2], np.linalg.pinv(polyvander((np.arange(_POINTS) + 0.5) / _POINTS - 0.5, TERMS - 1))
    if span % 2:
        intervals[..., span // 2, :] /= 2
    return np.ascontiguousarray(intervals[..., : (span + 1) // 2, :] @ fit.T, np.float32)


def sampled_lowpass(bandwidth: float) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return the same low-pass, of gain 1, for a signal that is `bandwidth` of its own sample rate wide.

    It comes in two parts: taps from the middle one out, then the polynomials of the shortest interpolator that keeps
    what they pass and removes its images.
    """
    reach = round(0.6 * LOWPASS_SPAN / bandwidth)
    taps = np.sinc((PASS_EDGE + STOP_EDGE) * bandwidth * np.arange(-reach, reach + 1)) * np.kaiser(2 * reach + 1, 4.5)
    span = 2 * int(np.ceil(1.8 / (1 - (PASS_EDGE + STOP_EDGE) * bandwidth)))
    time = (np.arange(span * _POINTS) + 0.5) / _POINTS - span / 2
    pulse = (np.sinc(time) * np.kaiser(len(time), 5.3)).reshape(span, _POINTS)
    return (taps[reach:] / taps.sum()).astype(np.float32), _half_polynomials(pulse / pulse.sum(axis=0))


class Pulses:
    """The pulses for each roll-off that a recipe can draw: exact for a short list, else interpolated on a grid.

    `polynomials[r, m, d]` is the coefficient of `u^d`, u from -1/2 to 1/2, in symbol interval m of roll-off r. It
    covers the first half of the `span` intervals: the pulse is that plus its mirror image.
    """

    def __init__(self, rolloff: Distribution, *, span: int, lowpass: bool) -> None:
        steps = int((rolloff.high - rolloff.low) / _ROLLOFF_STEP) + 2
        if isinstance(rolloff, Choice) and len(set(rolloff.values)) <= steps:
            self.rolloffs = np.array(sorted(set(rolloff.values)))
        else:
            self.rolloffs = np.linspace(rolloff.low, rolloff.high, steps)
        time = (np.arange(span * _POINTS) + 0.5) / _POINTS - span / 2
        pulses = [root_raised_cosine(time, value) for value in self.rolloffs]
        self._energies = [_energy_within(pulse) for pulse in pulses]
        # Machines differ in the last bits of an FFT. Rounding them off keeps the labels the same on all.
        self.bandwidths = np.round([occupied_bandwidth(energy) for energy in self._energies], 6)
        if lowpass:
            pulses = [np.convolve(p, lowpass_taps(width)) for p, width in zip(pulses, self.bandwidths, strict=True)]
        intervals = np.reshape(pulses, (len(pulses), -1, _POINTS))
        intervals /= np.sqrt(np.sum(intervals**2, axis=(1, 2), keepdims=True) / _POINTS)
        self.span, self.polynomials = intervals.shape[1], _half_polynomials(intervals)

    def position(self, rolloff: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return where each roll-off lies along the first axis of `polynomials`."""
        return np.interp(rolloff, self.rolloffs, np.arange(len(self.rolloffs)))

    def bandwidths_beside(self, line: float) -> NDArray[np.float64]:
        """Return `bandwidths` for a signal that has the share `line` of its power in a carrier."""
        if line <= 1e-6:
            return self.bandwidths
        return np.round([occupied_bandwidth(energy, max(1 - 0.01 / (1 - line), 0.5)) for energy in self._energies], 6)
