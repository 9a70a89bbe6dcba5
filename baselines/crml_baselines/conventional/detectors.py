"""Energy detection and matched filtering, on the periodogram. Training picks their settings from a grid."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy import ndimage

from crml.dsp.bands import box_filter
from crml.dsp.boxes import Boxes, nearest, suppress
from crml.dsp.levels import mean_between, noise_floor, running_totals
from crml.dsp.spectrum import relative_power, tapered_fft

# Of the mean power. A correlation has no scale, and without noise it would match a signal's faint skirts.
_FLOOR = 1e-3
_FLOOR_QUANTILE = 0.15


class Detector(NamedTuple):
    # From periodograms (entries, bins), the typical widths and one row of `grid`, to boxes.
    find: Callable[[NDArray[np.float32], NDArray[np.float64], NDArray[np.float64]], Boxes]
    grid: NDArray[np.float64]


def periodogram(samples: NDArray[np.complex64]) -> NDArray[np.float32]:
    return relative_power(tapered_fft(samples, tapered=0.2))


def _smooth(power: NDArray[np.float32], bins: float) -> NDArray[np.float32]:
    return ndimage.uniform_filter1d(power, 2 * round(bins / 2) + 1, mode="wrap")


def by_energy(power: NDArray[np.float32], widths: NDArray[np.float64], settings: NDArray[np.float64]) -> Boxes:
    """A box for each run of bins that is over the noise floor, and not far under the level nearby.

    The second test puts a strong signal's edges where a weak one's are, so that one factor corrects every width.

    >>> power = np.float32([[1] * 600 + [50] * 100 + [1] * 300])
    >>> found = by_energy(power, widths=np.array([0.1]), settings=np.array([0.02, 2, 0.5]))
    >>> found.centers.round(2).tolist(), found.widths.tolist()
    ([0.15], [0.1])
    """
    smoothing, over_floor, under_level = settings
    n_bins = power.shape[1]
    usual = np.median(widths) * n_bins
    smooth, broad = _smooth(power, smoothing * usual), _smooth(power, usual / 5)
    patches = broad[:, :: max(1, int(usual / 20))]
    floors = noise_floor(patches, _FLOOR_QUANTILE * (patches.shape[1] - 1))
    levels = ndimage.maximum_filter1d(broad, max(1, round(0.6 * usual)), mode="wrap")
    above = (smooth > np.maximum(over_floor * floors, under_level * levels)).view(np.int8)
    gap = 2 * round(0.04 * usual) + 1  # A periodogram's own dips must not split a signal.
    above = ndimage.minimum_filter1d(ndimage.maximum_filter1d(above, gap), gap)
    rows, edges = np.nonzero(np.diff(above, prepend=np.int8(0), append=np.int8(0)))
    rows, starts, stops = rows[::2], edges[::2], edges[1::2]
    means = mean_between(running_totals(power), edges.reshape(-1, 2), rows=rows)[:, 0]
    spans = (stops - starts) / n_bins
    scores = (
        means
        / (means + 4 * floors[rows, 0] + 1e-30)
        * np.minimum(1, np.minimum(spans / widths[0], 1.2 * widths[-1] / spans))
    )
    return Boxes(rows, (starts + stops - 1) / 2 / n_bins - 0.5, spans, scores).take(spans > 0.4 * widths[0])


def by_matching(power: NDArray[np.float32], widths: NDArray[np.float64], settings: NDArray[np.float64]) -> Boxes:
    """A box wherever the compressed periodogram correlates with a raised cosine of one of the typical widths.

    >>> power = np.float32([[1] * 600 + [50] * 100 + [1] * 300])
    >>> found = by_matching(power, widths=np.array([0.05, 0.1]), settings=np.array([0.25, 0.75, 0.8]))
    >>> found.centers.round(2).tolist(), found.widths.round(2).tolist()
    ([0.15], [0.1])
    """
    exponent, reach, min_score = settings
    n_bins, widths = power.shape[1], np.unique(widths)
    compressed = (power + _FLOOR) ** np.float32(exponent)
    transform, distances = scipy.fft.rfft(compressed), np.abs(scipy.fft.fftfreq(n_bins))
    scores = []
    for width in widths:
        half = min(round(reach * width * n_bins), (n_bins - 1) // 2)
        inside = distances * n_bins < half + 0.5
        shape = (box_filter(distances / width) ** 2 + _FLOOR) ** exponent
        template = np.where(inside, shape - shape[inside].mean(), 0)
        kernel = scipy.fft.rfft(template / (np.linalg.norm(template) + 1e-30)).astype(np.complex64)
        variance = _smooth(compressed**2, 2 * half) - _smooth(compressed, 2 * half) ** 2
        scores.append(
            scipy.fft.irfft(transform * kernel, n_bins) / np.sqrt(np.maximum(variance, 1e-6) * np.float32(inside.sum()))
        )
    stacked = np.stack(scores)
    centers = np.broadcast_to(np.arange(n_bins, dtype=np.float32) / n_bins - 0.5, power.shape)
    best_widths = widths.astype(np.float32)[stacked.argmax(axis=0)]
    return suppress(centers, best_widths, stacked.max(axis=0), min_score=min_score, max_iou=0.02)


def _grid(*values: tuple[float, ...]) -> NDArray[np.float64]:
    return np.array(list(itertools.product(*values)))


ENERGY = Detector(by_energy, _grid((0.02, 0.04, 0.08, 0.14, 0.2), (1.5, 2, 3, 4.5), (0.01, 0.025, 0.05, 0.1, 0.2)))
MATCHED = Detector(by_matching, _grid((0.06, 0.12, 0.25, 0.5), (0.65, 0.75, 0.85), (0.2, 0.3, 0.4, 0.5)))


def quality(found: Boxes, truth: Boxes) -> float:
    """Return the F1 score, averaged over IoU thresholds from 0.5 to 1."""
    which, overlaps = nearest(found, truth)
    credit = np.zeros(len(truth.rows))
    np.maximum.at(credit, which, 2 * overlaps - 1)
    return float(2 * credit.sum() / (len(found.rows) + len(truth.rows)))


def tune(
    detector: Detector, power: NDArray[np.float32], widths: NDArray[np.float64], truth: Boxes
) -> NDArray[np.float64]:
    """Return the best row of the grid, followed by the factor that corrects its boxes' widths."""

    def trial(settings: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        found = detector.find(power, widths, settings)
        which, overlaps = nearest(found, truth)
        ratios = (truth.widths[which] / found.widths)[overlaps > 0.5]
        factor = np.median(ratios) if len(ratios) else 1
        return quality(found._replace(widths=found.widths * factor), truth), np.append(settings, factor)

    return max(map(trial, detector.grid), key=lambda result: result[0])[1]
