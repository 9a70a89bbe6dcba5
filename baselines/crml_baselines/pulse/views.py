"""What the network sees of an entry: its band, and the band again with the strongest chirp taken off."""

import functools

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crml.dsp.bands import fft_offsets, take_bins
from crml.dsp.samples import unit_samples

N_SAMPLES = 1024
LENGTH = 192  # The FFT bins that are kept, and so the samples of a view.
CHANNELS = 9
_SWEEPS = torch.arange(-90.0, 121, 3)  # In bins over the whole entry. Up to 64 chips in 768 samples sweep 114.
_SEARCH_SIZE = 256
_SEARCH_ENTRIES = 8  # At once, so that the search stays in the cache.
_SAME_PEAK = 12  # In search bins.


def band_samples(iq: NDArray[np.float32], first_bin: int) -> Tensor:
    """Return LENGTH bins from `first_bin` on as complex samples of unit power, with their middle at 0 Hz.

    >>> angles = 2 * np.pi * 196 * np.arange(N_SAMPLES) / N_SAMPLES
    >>> band = band_samples(np.float32([[np.cos(angles), np.sin(angles)]]), first_bin=100)
    >>> np.allclose(band.numpy(), 1, atol=1e-4)
    True
    """
    spectra = torch.fft.fft(torch.from_numpy(unit_samples(iq))).numpy()
    bins = take_bins(spectra, first_bin + LENGTH // 2, fft_offsets(LENGTH), rows=np.arange(len(iq)))
    band = torch.fft.ifft(torch.from_numpy(bins))
    return band / (band.abs().square().mean(1, keepdim=True).sqrt() + 1e-30)


@functools.cache
def _dechirps() -> Tensor:
    times = torch.arange(LENGTH) / LENGTH - 0.5
    return torch.exp(-1j * torch.pi * _SWEEPS[:, None] * times**2)


def _power(values: Tensor) -> Tensor:
    return torch.addcmul(values.real.square(), values.imag, values.imag)


def views(band: Tensor) -> Tensor:
    """Return (entries, CHANNELS, LENGTH): three complex views as I and Q, then three constants of the search.

    The first view is the band. The others have the best-matching chirp taken off, and are then turned so that their
    strongest and next strongest tones stand still at phase 0. A sweep or a polyphase code is then nearly a constant,
    and what tells such codes apart is a ripple in Q that adds up coherently. Frank and P3 wrap round, into two tones.

    >>> chirp = torch.exp(1j * torch.pi * 30 * (torch.arange(LENGTH) / LENGTH - 0.5) ** 2)
    >>> torch.allclose(views(chirp[None])[0, 2], torch.ones(LENGTH), atol=1e-3)  # The second view's I.
    True
    """
    searches = (torch.fft.fft(part[:, None] * _dechirps(), _SEARCH_SIZE) for part in band.split(_SEARCH_ENTRIES))
    best = torch.cat([_power(lines).amax(2).argmax(1) for lines in searches])
    level, size = band * _dechirps()[best], 4 * _SEARCH_SIZE
    lines, rows, bins = torch.fft.fft(level, size), torch.arange(len(band)), torch.arange(size)
    power, planes, constants = _power(lines), [band], [_SWEEPS[best] / 50]
    for _ in range(2):
        peaks = power.argmax(1)
        turned = level * torch.exp(-2j * torch.pi * (peaks[:, None] * torch.arange(LENGTH) % size) / size)
        planes.append(turned * lines[rows, peaks].sgn().conj()[:, None])
        constants.append(((peaks + size // 2) % size / size - 0.5) * 6)
        power = power.where((bins - peaks[:, None] + 4 * _SAME_PEAK) % size > 8 * _SAME_PEAK, 0)
    parts = torch.view_as_real(torch.stack(planes, 1)).transpose(2, 3).flatten(1, 2)
    return torch.cat([parts, torch.stack(constants, 1)[:, :, None].expand(-1, -1, LENGTH)], 1)
