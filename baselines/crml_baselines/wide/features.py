"""What the classifier is told of each box: its two profiles, and statistics of its samples that tell families apart."""

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from crml.dsp.boxes import Boxes
from crml.dsp.samples import power_of
from crml_baselines.conventional.features import features
from crml_baselines.wide.zoom import CROP, OVERSAMPLING, POINTS, Zoom, find_tone, zoom

N_FEATURES = 4 * POINTS + 152
_LAGS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)
_SPANS = np.geomspace(8, CROP - 1, 22).astype(int)
_IN_BAND, _IN_BURST = slice(16, 48), slice(12, 52)  # The points of the two profiles that lie within the box.
_CROPS_AT_ONCE = 32  # So that their FFTs stay in the cache.


def _histogram(values: NDArray, weights: NDArray, low: float, high: float, count: int) -> NDArray[np.float64]:
    bins = (
        np.clip((values - low) * (count / (high - low)), 0, count - 1).astype(np.intp)
        + count * np.arange(len(values))[:, None]
    )
    totals = np.bincount(bins.ravel(), weights.ravel(), count * len(values)).reshape(-1, count)
    return np.sqrt(totals / (totals.sum(axis=1, keepdims=True) + 1e-12))


def _statistics(zooms: list[Zoom]) -> NDArray:
    crops, counts = np.zeros((len(zooms), CROP), np.complex64), np.array([max(len(each.crop), 1) for each in zooms])
    for row, each in zip(crops, zooms, strict=True):
        row[: len(each.crop)] = each.crop
    used, scale = np.arange(CROP) < counts[:, None], (1 / counts[:, None]).astype(np.float32)
    crops = crops / np.sqrt(power_of(crops).sum(axis=1, keepdims=True) * scale + 1e-30)
    sizes, turns = np.abs(crops), crops[:, 2:] * crops[:, :-2].conj()
    found = [_histogram(sizes, used, 0, 2.4, 16), _histogram(np.angle(turns), np.abs(turns), -2, 2, 24)]
    # Correlations of the samples show a cyclic prefix or a repeated pulse; of the power, pulses and syllables; and of
    # the phase steps, a sweep or a hop.
    series = np.zeros((3, len(crops), 2 * CROP), np.complex64)
    series[0, :, :CROP], series[1, :, :CROP] = crops, (sizes**2 - 1) * used
    series[2, :, : CROP - 2] = (turns - turns.sum(axis=1, keepdims=True) * scale) * used[:, 2:]
    lines = power_of(scipy.fft.fft(series, overwrite_x=True))
    of_samples, of_power, of_steps = scipy.fft.ihfft(lines)[..., :CROP] * scale
    found += [np.maximum.reduceat(np.abs(of_samples), _SPANS[:-1], axis=1), np.tanh(of_power[:, _LAGS].real)]
    found += [np.tanh(2 * part(of_steps[:, _LAGS])) for part in (np.real, np.imag)]
    _, envelope_lines, _ = lines
    clock = envelope_lines[:, CROP // 5 : CROP * 3 // 5]  # Symbol rates from 0.4 to 1.2 widths.
    squared = np.abs(scipy.fft.fft(crops * crops, 2 * CROP)).max(axis=1, keepdims=True) * scale
    found += [
        np.log1p(clock.max(axis=1) / (clock.mean(axis=1) + 1e-12)),
        clock.argmax(axis=1) / clock.shape[1],
        squared,
    ]
    whole = Boxes(
        np.arange(len(crops)), np.zeros(len(crops)), np.full(len(crops), 1 / OVERSAMPLING), np.ones(len(crops))
    )
    return np.column_stack([*found, np.arcsinh(features(crops, whole, counts))])


def _profile_features(profile: NDArray[np.float64], inside: slice) -> list[NDArray]:
    return [np.log1p(profile), np.sqrt(profile / (profile[:, inside].mean(axis=1, keepdims=True) + 1e-12))]


def _fit_tones(spectra: NDArray[np.complex64], boxes: Boxes) -> Boxes:
    """A box of no width is a tone's."""
    centers, widths, (starts, stops) = boxes.centers.copy(), boxes.widths.copy(), boxes.times.T.copy()
    for k in np.flatnonzero(widths == 0):
        centers[k], widths[k], starts[k], stops[k] = find_tone(spectra[boxes.rows[k]], centers[k], starts[k], stops[k])
    return boxes._replace(centers=centers, widths=widths, spans=np.column_stack([starts, stops]))


def box_features(
    samples: NDArray[np.complex64], floors: NDArray[np.float32], boxes: Boxes
) -> tuple[Boxes, NDArray[np.float32]]:
    """Return the boxes, with those of tones fitted to the samples, and their features, of shape (boxes, N_FEATURES)."""
    if not len(boxes.rows):
        return boxes, np.zeros((0, N_FEATURES), np.float32)
    n_samples = samples.shape[1]
    spectra = scipy.fft.fft(samples, norm="ortho") / np.sqrt(floors)[:, None]
    boxes = _fit_tones(spectra, boxes)
    centers, widths, (starts, stops) = boxes.centers, boxes.widths, boxes.times.T
    places = np.column_stack([centers, widths, starts, stops]).tolist()
    zooms = [zoom(spectra[row], *place) for row, place in zip(boxes.rows.tolist(), places, strict=True)]
    across, along = np.array([each.across for each in zooms]), np.array([each.along for each in zooms])
    peak_powers, peak_offsets = np.array([(each.peak_power, each.peak_offset) for each in zooms]).T
    cycles, levels = widths * (stops - starts) * n_samples, across[:, _IN_BAND].mean(axis=1)
    columns = [
        *_profile_features(across, _IN_BAND),
        *_profile_features(along, _IN_BURST),
        np.log(widths),
        np.log(cycles),
        np.abs(centers),
        np.log(np.abs(centers) * n_samples + 1),
        boxes.scores,
        np.log1p(peak_powers),
        np.log1p(peak_powers / cycles / (levels + 1e-12) * 10),
        np.abs(peak_offsets),
        np.where(peak_powers > 0.05 * cycles * levels, peak_offsets, 0),
        starts < 0.005,
        stops > 0.995,
        np.log(levels + 0.1),
    ]
    statistics = [_statistics(zooms[k : k + _CROPS_AT_ONCE]) for k in range(0, len(zooms), _CROPS_AT_ONCE)]
    return boxes, np.column_stack([*columns, np.concatenate(statistics)]).astype(np.float32)
