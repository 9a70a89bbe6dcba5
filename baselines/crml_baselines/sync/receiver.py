"""The receiver, which has no weights: for each box it measures the features that the classifier head weighs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from crml.dsp.bands import FILTER_PADDING
from crml.dsp.boxes import Boxes
from crml.dsp.levels import mean_between, running_totals
from crml.dsp.symbol_clock import USUAL_EXCESS, Bands, band_edge_clock
from crml_baselines.sync.carrier import TRIED, fit_amplitudes, guess_carriers
from crml_baselines.sync.detector import Certainty, Spectra
from crml_baselines.sync.likelihood import ROUNDS, Fits, fit_constellations
from crml_baselines.sync.timing import fft_sizes, sample_symbols

# The features start with what the head's corrections are built on: each constellation's carrier, in widths from the
# box's centre; the log of the width that the symbol rate suggests, over the box's; and the in-band SNR, in bels.
CARRIERS, RATE, SNR = slice(len(TRIED)), len(TRIED), len(TRIED) + 1
# The spectrum's shape is its mean power between these distances from the centre, in symbol rates, on each side.
_RINGS = np.array([0, 0.2, 0.32, 0.4, 0.46, 0.52, 0.57, 0.62, 0.67, 0.73, 0.8, 0.9])
N_FEATURES = 10 * len(TRIED) + 18 + 2 * (len(_RINGS) - 1)
_LASTS = np.cumsum([tries for _, _, tries in TRIED])


class _Synchronised(NamedTuple):
    rates: NDArray[np.float64]  # In bins.
    carriers: NDArray[np.float64]  # Each constellation's, in bins from the box's middle.
    features: NDArray[np.float64]


def _likeliest(likelihoods: NDArray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the index that keeps, of arrays of shape (boxes, guesses, ...), each constellation's best guess."""
    picks = [
        last - tries + likelihoods[:, last - tries : last].argmax(axis=1)
        for last, (_, _, tries) in zip(_LASTS, TRIED, strict=True)
    ]
    return np.arange(len(likelihoods))[:, None], np.stack(picks, axis=1)


def _band_powers(totals: NDArray, boxes: Boxes, offsets: NDArray) -> NDArray:
    """Return the mean power between neighbouring offsets from each box's centre, given in cycles a sample."""
    edges = (boxes.centers[:, None] + offsets + 0.5) * (totals.shape[1] - 1) + 0.5
    return mean_between(totals, edges, rows=boxes.rows, periodic=True)


@dataclass(frozen=True)
class Receiver:
    rounds: int = ROUNDS
    equalise: bool = True

    def _synchronise(self, bands: Bands, certainty: Certainty, floors: NDArray, filled: float) -> _Synchronised:
        clock, margins = band_edge_clock(bands, certainty.width_errors, filled)
        symbols = sample_symbols(bands, clock, floors, filled)
        amplitudes, radii, directions = fit_amplitudes(symbols)
        carrier_errors = ((1.5 * certainty.center_errors * bands.widths + 0.5) / clock.rates).astype(np.float32)
        guesses = guess_carriers(radii, directions, symbols.counts, carrier_errors, bands.size)
        fits = fit_constellations(symbols, amplitudes, guesses, rounds=self.rounds, equalise=self.equalise)
        surprises = np.abs(guesses.frequencies) / carrier_errors[:, None]
        kept = _likeliest(fits.likelihoods - surprises)
        fits, counts = Fits._make(field[kept] for field in fits), np.maximum(symbols.counts, 1)
        behind = fits.likelihoods.max(axis=1, keepdims=True) - fits.likelihoods
        best_taps = fits.taps[np.arange(len(counts)), fits.likelihoods.argmax(axis=1)]
        (*neighbour_taps, _, rate_tap, _), (_, slope, bend) = best_taps.T, amplitudes.T
        of_each_constellation = [
            fits.likelihoods / counts[:, None],
            np.tanh(behind / 6),
            np.log1p(behind),
            np.log(fits.noises),
            np.log1p(guesses.strengths[kept]),
            np.log1p(surprises[kept]),
            np.log(np.square(fits.taps).sum(axis=2) + 1e-4),
            np.log(np.square(fits.gain_changes).sum(axis=2) + 1e-3),
            np.tanh((fits.likelihoods + counts[:, None]) / 15),  # Noise alone gives -1 for each symbol.
        ]
        of_the_box = [
            np.log1p(clock.strengths),
            np.tanh(margins / 5),
            np.log(symbols.noise + 1e-4),
            np.log(counts),
            radii.sum(axis=1) / counts,
            np.log(np.square(radii**2).sum(axis=1) / counts + 1e-3),
            np.abs(slope),
            bend,
            *neighbour_taps,
            np.abs(rate_tap),
        ]
        carriers = guesses.frequencies[kept] * clock.rates[:, None]
        return _Synchronised(clock.rates, carriers, np.column_stack([*of_each_constellation, *of_the_box]))

    def __call__(
        self, samples: NDArray[np.complex64], spectra: Spectra, boxes: Boxes, certainty: Certainty
    ) -> NDArray[np.float32]:
        """Return the features, of shape (boxes, N_FEATURES)."""
        if not len(boxes.rows):
            return np.zeros((0, N_FEATURES), np.float32)
        n_samples = samples.shape[1]
        length = scipy.fft.next_fast_len(n_samples + FILTER_PADDING)
        energies = np.linalg.norm(samples, axis=1, keepdims=True) + 1e-30
        transforms = scipy.fft.fft(samples / energies, length)  # Each bin's mean power is 1, as in `spectra`.
        middles, widths = np.rint(boxes.centers * length).astype(np.int64), (boxes.widths * length).astype(np.float32)
        sizes, floors, parts = fft_sizes(widths), spectra.floors[boxes.rows, 0], []
        for size in np.unique(sizes).tolist():
            own = sizes == size
            bands = Bands(transforms, boxes.rows[own], middles[own], widths[own], size)
            its_certainty = Certainty._make(field[own] for field in certainty)
            parts.append(self._synchronise(bands, its_certainty, floors[own], n_samples / length))
        places = np.argsort(np.argsort(sizes, kind="stable"))  # Of each box among the parts.
        found = _Synchronised._make(np.concatenate(field)[places] for field in zip(*parts, strict=True))
        rates, carriers = found.rates[:, None] / length, (found.carriers + middles[:, None]) / length

        totals, centers, widths = running_totals(spectra.power), boxes.centers[:, None], boxes.widths[:, None]
        inside = _band_powers(totals, boxes, widths * np.array([-0.5, 0.5])) + 1e-12
        sides = _band_powers(totals, boxes, rates * np.r_[-_RINGS[:0:-1], _RINGS])
        snrs = np.log10(np.maximum(inside / floors[:, None] - 1, 0.02))
        bases = [(carriers - centers) / widths, np.log(USUAL_EXCESS * rates / widths), snrs]
        of_detector = [certainty.logits, np.log(certainty.center_errors), np.log(certainty.width_errors)]
        shape = np.log(np.maximum(sides / inside, 1e-4))
        return np.column_stack([*bases, found.features, shape, *of_detector, np.log(widths)]).astype(np.float32)
