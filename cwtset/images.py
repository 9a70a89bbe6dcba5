"""Signals to 8-bit time-frequency images."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crml.compute.jit import kernel
from crml.errors import CrmlError, match_name, whole_number
from crml.recipes.keys import Number
from cwtset import defaults
from cwtset.bank import plan_bank
from cwtset.filtering import filter_to_pixels
from cwtset.signals import Signals, from_array
from cwtset.transform import MAX_BYTES, wavelet_bank
from cwtset.wavelets import find_wavelet

_CHUNK_FLOATS = 2**18


class Imager:
    """Checked settings and their plan, for signals of one length. Frequencies are in cycles a sample."""

    def __init__(
        self,
        n_samples: int,
        sample_rate_hz: float,
        image_band_hz: tuple[float, ...],
        image_size: tuple[int, ...],
        transform: str,
        wavelet: str,
        window_samples: int,
        cwd_sigma: float,
    ) -> None:
        if len(image_size) not in (1, 2):
            raise CrmlError(f"image_size must be one number, or a height and a width, not {list(image_size)}")
        sizes = [whole_number(size, "image_size", 1, defaults.MAX_IMAGE_SIZE) for size in image_size]
        self.shape = height, width = sizes[0], sizes[-1]
        low_hz, high_hz = _check_band(image_band_hz, sample_rate_hz)
        window = whole_number(window_samples, "window_samples", 4, 2**16)
        self._magnitudes: Callable[[Signals], NDArray[np.float32]]
        transform, found = match_name(transform, defaults.TRANSFORMS, "transform"), find_wavelet(wavelet)
        if transform == "cwt":
            if low_hz <= 0 <= high_hz:
                raise CrmlError(
                    f"a CWT's image_band_hz cannot reach 0 Hz, as {low_hz:g} to {high_hz:g} does; or use stft"
                )
            self.row_frequencies = np.geomspace(high_hz, low_hz, height) / sample_rate_hz
            scales = found.scales_at(self.row_frequencies * sample_rate_hz, sample_rate_hz)
            bank = wavelet_bank(found, tuple(scales.tolist()), n_samples, n_samples / width)
        else:
            self.row_frequencies = frequencies = np.linspace(high_hz, low_hz, height) / sample_rate_hz
            if transform == "cwd":
                from cwtset.choi_williams import ChoiWilliams

                sigma = Number(1e-3, 1e6).check(cwd_sigma, "cwd_sigma")
                self._magnitudes = ChoiWilliams(frequencies, n_samples, width, window, sigma)
                return
            time = np.arange(-(half := min((window - 1) // 2, n_samples - 1)), half + 1)
            filters = [np.cos(np.pi * time / window) ** 2 * np.exp(-2j * np.pi * f * time) for f in frequencies]
            bank = plan_bank(filters, n_samples, pixel_samples=n_samples / width)
        self._magnitudes = functools.partial(filter_to_pixels, bank=bank, width=width)

    def scalloping_gain(self, low: float, high: float, n_samples: int) -> float:
        """Return the lowest magnitude of a tone from `low` to `high`, over that of a tone on the nearest row.

        Halfway between two bins, a Hann window loses 1.42 dB:

        >>> stft = Imager(1024, 1, (8 / 64, 16 / 64), (9,), "stft", defaults.WAVELET, window_samples=64, cwd_sigma=1)
        >>> print(f"{20 * np.log10(stft.scalloping_gain(8 / 64, 16 / 64, 1024)):.2f} dB")
        -1.42 dB
        """
        between = (self.row_frequencies[1:] + self.row_frequencies[:-1]) / 2
        between = between[(low < between) & (between < high)]
        probes = np.r_[low, high, between[:1], between[-1:]]
        nearest = self.row_frequencies[np.abs(self.row_frequencies - probes[:, None]).argmin(axis=1)]
        tones = np.exp(2j * np.pi * np.outer(np.r_[probes, nearest], np.arange(n_samples)))
        magnitudes = self._magnitudes(from_array(tones, normalise=False)[0])
        gains = magnitudes[:, magnitudes.shape[1] // 2].max(axis=1)
        return float(np.min(gains[: len(probes)] / gains[len(probes) :]))

    def __call__(self, signals: Signals) -> NDArray[np.uint8]:
        images = np.empty((len(signals.floats), *self.shape), np.uint8)
        step = 16 * max(1, _CHUNK_FLOATS // (16 * max(signals.floats.shape[1], self.shape[0] * self.shape[1])))
        for start in range(0, len(images), step):
            rows = slice(start, start + step)
            magnitudes = self._magnitudes(signals._replace(floats=signals.floats[rows], gains=signals.gains[rows]))
            _quantise(magnitudes, magnitudes[:, :, : self.shape[0]].max(axis=(1, 2)), images[rows])
        return images


cached_imager = functools.lru_cache(maxsize=8)(Imager)


def _check_band(band_hz: tuple[float, ...], sample_rate_hz: float) -> tuple[float, float]:
    limits = Number(-sample_rate_hz / 2, sample_rate_hz / 2)
    ends = sorted(
        limits.check(end, f"at a sample rate of {sample_rate_hz:g}, each end of image_band_hz") for end in band_hz
    )
    if len(ends) != 2 or ends[0] == ends[1]:
        raise CrmlError(f"image_band_hz must be two different frequencies, not {list(band_hz)}")
    return ends[0], ends[1]


@kernel
def _quantise(magnitudes: NDArray, peaks: NDArray, images: NDArray) -> None:
    for s in range(len(images)):
        scale = np.float32(255 / peaks[s] if peaks[s] > 1e-30 else 0)
        for row in range(images.shape[1]):
            for column in range(images.shape[2]):
                images[s, row, column] = np.int32(magnitudes[s, column, row] * scale + np.float32(0.5))


def render(
    samples: ArrayLike,
    *,
    sample_rate_hz: float = 1,
    image_band_hz: Sequence[float] | None = None,
    image_size: int | Sequence[int] = defaults.IMAGE_SIZE,
    transform: str = "cwt",
    wavelet: str = defaults.WAVELET,
    window_samples: int = defaults.WINDOW_SAMPLES,
    cwd_sigma: float = defaults.CWD_SIGMA,
) -> NDArray[np.uint8]:
    """Return images of shape (..., height, width) for real or complex `samples` of shape (..., n_samples).

    The top row is the band's highest frequency; by default the band is 0.11 to 0.27 of the sample rate.

    A pixel is the mean magnitude over its share of the samples, scaled so that each image's largest is 255.
    `image_size` is one number, or (height, width). `transform` is "cwt", "stft" or "cwd" (Choi-Williams); the last two
    use `window_samples`.

    >>> image = render(np.exp(2j * np.pi * 0.27 * np.arange(1024)), image_size=(4, 8))
    >>> image[:, 4]
    array([255,   0,   0,   0], dtype=uint8)
    """
    signals, batch_shape = from_array(samples, normalise=True)
    rate_hz = Number(1e-12, 1e15).check(sample_rate_hz, "sample_rate_hz")
    band_hz = np.multiply(defaults.BAND, rate_hz) if image_band_hz is None else image_band_hz
    band_and_size = (tuple(np.ravel(values).tolist()) for values in (band_hz, image_size))
    imager = cached_imager(
        signals.n_samples,
        rate_hz,
        *band_and_size,
        str(transform),
        find_wavelet(wavelet).name,
        window_samples,
        cwd_sigma,
    )
    if len(signals.floats) * imager.shape[0] * imager.shape[1] > MAX_BYTES:
        raise CrmlError("the images would take over 16 GiB; pass fewer signals at a time")
    return imager(signals).reshape(*batch_shape, *imager.shape)
