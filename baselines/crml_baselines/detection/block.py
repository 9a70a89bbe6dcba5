"""A stretch of a recording with its noise made flat, from which any band can be cut."""

import math
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from crml.dsp.bands import cut_band
from crml.recordings.floor import whiten

MOST_ZOOM = 256
_MARGIN_CYCLES = 12  # So that the two ends of a cut do not meet.


class Baseband(NamedTuple):
    samples: NDArray[np.complex64]
    rate: float  # Its samples for each of the recording's.
    noise: float  # The noise's power in them.
    center: float  # What is now at 0 Hz, in the recording's cycles a sample.


class Block:
    """Times count from the block's first sample, and frequencies are in cycles a sample."""

    def __init__(self, samples: NDArray) -> None:
        self.length = len(samples)
        self.size = MOST_ZOOM * scipy.fft.next_fast_len(-(-len(samples) // MOST_ZOOM), real=True)
        self.samples, self.spectrum, self._in_passband = whiten(samples, self.size)

    def heard_share(self, center: float, width: float) -> float:
        """Return the share of a band that the receiver lets in."""
        frequencies = center + width * np.linspace(-0.5, 0.5, 16)
        return float(
            self._in_passband.take(
                np.rint((frequencies + 0.5) * len(self._in_passband)).astype(int), mode="wrap"
            ).mean()
        )

    def is_at_edge(self, center: float, width: float) -> bool:
        """Whether a band comes near the edge of the receiver's filter, where the noise floor is least sure."""
        return self.heard_share(center, width + 10 / len(self._in_passband)) < 1

    @property
    def heard_width(self) -> float:
        return float(self._in_passband.mean())

    def view(self, center: float, zoom: int) -> NDArray[np.complex64]:
        """Return the samples of a band, at the recording's rate over `zoom`."""
        if zoom == 1:
            return self.samples[: self.length]
        count = self.size // zoom
        return cut_band(self.spectrum, round(center * self.size), (count - 1) // 2, count)[
            : math.ceil(self.length / zoom)
        ]

    def baseband(self, center: float, width: float, start: float, stop: float, oversampling: float = 2) -> Baseband:
        """Return a box's samples, at about `oversampling` for each cycle of its width."""
        width = min(width, 1)
        first, last = max(int(start - _MARGIN_CYCLES / width), 0), min(int(stop + _MARGIN_CYCLES / width), self.size)
        if last - first > oversampling * width * self.size / 2:  # The whole block's FFT is there already.
            first, spectrum = 0, self.spectrum
        else:
            spectrum = scipy.fft.fft(self.samples[first:last], scipy.fft.next_fast_len(last - first), norm="ortho")
        middle, reach = round(center * len(spectrum)), min(round(width * len(spectrum) / 2), len(spectrum) // 2 - 1)
        count = scipy.fft.next_fast_len(math.ceil(oversampling * (2 * reach + 1)))
        rate, samples = count / len(spectrum), cut_band(spectrum, middle, reach, count)
        low = min(max(round((start - first) * rate), 0), count - 1)
        own = samples[low : max(round((stop - first) * rate), low + 1)]
        return Baseband(own, rate, (2 * reach + 1) / count, middle / len(spectrum))

    def snr(self, center: float, width: float, start: float, stop: float) -> float:
        cut = self.baseband(center, width, start, stop, 1)
        return float(np.vdot(cut.samples, cut.samples).real / len(cut.samples) / cut.noise - 1)
