"""The shared signal processing and box geometry, against formulas and other libraries."""

import numpy as np
import pytest
import scipy.fft
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask

from crml.dsp.bands import cut_band, to_baseband
from crml.dsp.boxes import Boxes, Extent, iou, suppress
from crml.dsp.levels import mean_between, noise_floor, running_totals
from crml.dsp.samples import white_noise
from crml.dsp.spectrum import tapered_fft


def test_iou_is_cocos():
    a, b = np.random.default_rng(0).uniform(0.1, 1, (2, 30, 4))  # Each row is x, y, width and height.
    found = iou(Extent(*a.T[[0, 2, 1, 3]]).take(np.s_[:, None]), Extent(*b.T[[0, 2, 1, 3]]))
    np.testing.assert_allclose(found, mask.iou(a, b, [0] * len(b)), atol=1e-12)


@pytest.mark.parametrize(("middle", "reach"), [(20, 5), (62, 5), (-1, 31), (3, 0), (10, 150)])
def test_a_band_is_the_fourier_sum_of_its_bins_wherever_it_wraps(middle, reach):
    spectrum, offsets, size = white_noise(64, 0), np.arange(-reach, reach + 1), 2 * reach + 4
    expected = np.exp(2j * np.pi * np.outer(np.arange(size), offsets) / size) @ spectrum[(middle + offsets) % 64]
    np.testing.assert_allclose(cut_band(spectrum, middle, reach, size), expected / size**0.5, atol=1e-5)


@pytest.mark.parametrize("rank", [0, 3, 4.25, 20])
def test_the_noise_floor_is_a_quantile(rank):
    levels = np.random.default_rng(0).exponential(size=(3, 21))
    np.testing.assert_allclose(noise_floor(levels, rank), np.quantile(levels, rank / 20, axis=1, keepdims=True))


@pytest.mark.parametrize(("periodic", "padding"), [(False, "constant"), (True, "wrap")])
def test_means_between_edges_are_those_of_a_finer_grid(periodic, padding):
    power, tenths = np.random.default_rng(0).random((2, 8)), np.array([-123, -4, 7, 80, 86, 215])
    fine = np.pad(power[1].repeat(10), 160, padding)
    expected = [part.mean() for part in np.split(fine, tenths + 160)[1:-1]]
    found = mean_between(running_totals(power), tenths[None] / 10, rows=np.array([1]), periodic=periodic)
    np.testing.assert_allclose(found[0], expected, atol=1e-12)


@given(st.integers(0, 10**6))
def test_suppression_equals_the_textbook_loop(seed):
    centers, widths, scores = (
        np.random.default_rng(seed).uniform([0, 0.05, 0], [1, 0.3, 1], (3, 20, 3)).transpose(2, 0, 1)
    )
    expected = []
    for row in range(3):
        kept = []
        for k in np.argsort(-scores[row]):
            low, high = centers[row, k] + widths[row, k] * np.array([-0.5, 0.5])
            overlaps = [(min(high, b) - max(low, a)) / (max(high, b) - min(low, a)) for a, b in kept]
            if scores[row, k] >= 0.3 and max(overlaps, default=0) <= 0.2:
                kept.append((low, high))
                expected.append((row, scores[row, k]))
    found = suppress(centers, widths, scores, min_score=0.3, max_iou=0.2)
    assert list(zip(found.rows, found.scores, strict=True)) == expected


@pytest.mark.parametrize("n_samples", [200, 201])
def test_the_spectrum_is_the_windowed_fourier_sum(n_samples):
    samples, times = (
        np.random.default_rng(0).standard_normal((2, 2 * n_samples), np.float32).view(np.complex64),
        np.arange(n_samples),
    )
    window = scipy.signal.windows.tukey(2 * n_samples + 1, 0.2)[1::2]
    expected = (samples * window) @ np.exp(-2j * np.pi * np.outer(times, times / n_samples - 0.5))
    np.testing.assert_allclose(tapered_fft(samples, 0.2), expected, atol=1e-3)


def test_a_proposal_holds_its_own_signal_at_baseband_and_not_its_neighbours():
    times = np.arange(1200)
    samples = np.exp(2j * np.pi * 0.21 * times) + 10 * np.exp(2j * np.pi * 0.3 * times)
    alone = to_baseband(samples[None].astype(np.complex64), Boxes(np.array([0]), *np.array([[0.2], [0.1], [1]])))
    np.testing.assert_allclose(alone[0, 150:-150], np.exp(2j * np.pi * 0.01 * times[150:-150]), atol=0.05)
