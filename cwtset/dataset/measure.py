"""A radar entry's labels, measured from its samples.

The pulse that the labels describe is written out again here, from its formulas, and fitted to the samples. The fit
must have amplitude 1, and what it leaves must be the labelled noise.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from crml.dataset.entries import Entries
from crml.dataset.measurement import Measurement, share_of, within_a_tenth_of_a_db
from crml.recipes.recipe import Recipe
from crml.recipes.values import Choice
from cwtset.dataset.imaging import images_of

_ROUNDING_NOISE_POWER = 1e-9  # The power of the error that float32 phases leave.


def _polyphase_turns(name: str, n: NDArray, m: NDArray) -> NDArray:
    """Return the phase of chip `n`, in turns, of a polyphase code with `m^2` chips.

    >>> _polyphase_turns("Frank", np.arange(9), np.array(3)).reshape(3, 3) * 3
    array([[0., 0., 0.],
           [0., 1., 2.],
           [0., 2., 4.]])
    """
    g, k = n // m, n % m
    if name == "P3":
        return n**2 / (2 * m**2)
    if name == "P4":
        return n**2 / (2 * m**2) - n / 2
    if name == "P2":
        return -(2 * k + 1 - m) * (2 * g + 1 - m) / (4 * m)
    return g * k / m if name == "Frank" else -(m - 1 - 2 * g) * n / (2 * m)


def _modulation_turns(name: str, entries: Entries, time: NDArray[np.int64]) -> NDArray | float:
    """The phase of one class's pulses at sample times within them, less the carrier's."""
    length, span = entries["pulse_samples"][:, None], (entries["span_hz"] / entries["sample_rate_hz"])[:, None]
    if name == "CW":
        return 0.0
    if name in ("LFM", "NLFM"):
        u, b, sweep = time / length - 0.5, entries["nlfm_bend"][:, None], entries["direction"][:, None] * span * length
        return sweep * (
            (u**2 - 0.25) / 2 if name == "LFM" else np.log(np.cos(b) / np.cos(2 * b * u)) / (4 * b * np.tan(b))
        )
    count = np.clip(np.nan_to_num(entries["n_chips"]), 1, 4096).astype(np.int64)[:, None]
    chip = (time * count / length + 1e-9).astype(np.int64)
    if name not in ("BPSK", "QPSK", "FSK", "Costas"):
        table = _polyphase_turns(name, np.arange(count.max()), np.rint(np.sqrt(count)).astype(np.int64))
        return np.take_along_axis(table, chip, 1)
    codes = np.array([np.resize(np.array(code.split(), float), count.max()) for code in entries["code"].tolist()])
    if name in ("BPSK", "QPSK"):
        return np.take_along_axis(codes / (2 if name == "BPSK" else 4), chip, 1)
    tones = span * (codes - 0.5 if name == "FSK" else (codes - 1) / (count - 1) - 0.5)
    before = (np.cumsum(tones, axis=1) - tones * (1 + np.arange(count.max()))) * length / count
    return np.take_along_axis(before, chip, 1) + np.take_along_axis(tones, chip, 1) * time


def _fit(name: str, entries: Entries) -> tuple[NDArray, Any]:
    """Return each pulse's complex amplitude against its labels, and the mean power left when it is taken away."""
    iq, length = entries["iq"], np.maximum(entries["pulse_samples"], 1)
    unclipped = np.arange(iq.shape[2]) - entries["start_sample"][:, None]
    time = np.clip(unclipped, 0, length[:, None] - 1)
    turns = (entries["carrier_hz"] / entries["sample_rate_hz"])[:, None] * time + entries["phase_turns"][:, None]
    turns += _modulation_turns(name, entries, time)
    radians = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    in_pulse = time == unclipped
    cosine, sine = np.where(in_pulse, np.cos(radians), 0), np.where(in_pulse, np.sin(radians), 0)
    real, imag = (iq[:, 0] * cosine + iq[:, 1] * sine).sum(axis=1), (iq[:, 1] * cosine - iq[:, 0] * sine).sum(axis=1)
    residual_power = np.mean((iq[:, 0] - cosine) ** 2 + (iq[:, 1] - sine) ** 2, axis=1, dtype=np.float64)
    return (real + 1j * imag) / length, residual_power


def _measure_samples(recipe: Recipe, entries: Entries) -> list[Measurement]:
    iq, labels, n = entries["iq"], entries["label"], recipe["n_samples"]
    noise = 10 ** (-entries["snr_db"].astype(np.float64) / 10) if recipe["noise"] else np.zeros(len(entries))
    power = np.square(iq).sum(axis=(1, 2), dtype=np.float64) / n
    finite, fitted = np.isfinite(power), (labels >= 0) & (entries["channel"] == 0)
    amplitudes, residual_power = np.zeros(len(entries), complex), power.copy()
    for number, name in enumerate(entries.classes["label"]):
        if (rows := fitted & (labels == number)).any():
            amplitudes[rows], residual_power[rows] = _fit(name, entries[rows])
    variances = (noise / np.maximum(entries["pulse_samples"], 1) / 2 + _ROUNDING_NOISE_POWER)[fitted]
    weights = 1 / (variances + 1e-3)
    noisy = (fitted | (labels < 0)) & (noise > 1000 * _ROUNDING_NOISE_POWER)
    signal = np.nan_to_num(10 ** (entries["signal_power_db"] / 10)) * entries["pulse_samples"] / n
    has_power = signal + noise > 0
    expected = (signal + noise)[has_power]
    images = images_of(recipe, np.where(finite[:, None, None], iq, 0)).astype(np.int16)
    no_noise_reason = "the noise is absent or under -60 dB, or every pulse has faded"
    no_fit_reason = "fading changes the pulse, or there is none"
    return [
        share_of("entries whose samples are finite", finite),
        share_of("images that are their samples' transform", np.abs(images - entries["image"]).max(axis=(1, 2)) <= 1),
        share_of(
            "pulses that match their labels",
            np.abs(amplitudes[fitted] - 1) <= 0.001 + 7 * np.sqrt(variances),
            no_fit_reason,
        ),
        within_a_tenth_of_a_db(
            "pulse power",
            float(np.sum(weights * (2 * amplitudes[fitted].real - 1))),  # The power, to first order, with no bias.
            float(weights.sum()),
            float(np.sum(4 * weights**2 * variances)),
            ruled_out=no_fit_reason,
        ),
        within_a_tenth_of_a_db(
            "noise against snr_db",
            float(np.sum(residual_power[noisy] / noise[noisy])),
            float(noisy.sum()),
            float(noisy.sum()) / n,
            ruled_out=no_noise_reason,
        ),
        share_of(
            "entries whose own noise suits their snr_db",
            np.abs(np.cbrt(residual_power[noisy] / noise[noisy]) - 1) < 2.4 / n**0.5,
            no_noise_reason,
        ),
        within_a_tenth_of_a_db(
            "power against signal_power_db and snr_db",
            float(np.sum(power[has_power] / expected)),
            float(has_power.sum()),
            float(np.sum((2 * signal * noise + noise**2)[has_power] / expected**2)) / n,
            ruled_out="the entries hold neither signal nor noise",
        ),
    ]


def _labels_are_possible(recipe: Recipe, entries: Entries) -> NDArray[np.bool_]:
    labels, classes, cycles = entries["label"], entries.classes["label"], entries["id"]
    lowest_label = -1 if recipe["empty_fraction"] > 0 else 0
    good = (labels >= lowest_label) & (labels < len(classes)) & (entries["start_sample"] >= 0)
    good &= entries["stop_sample"] == np.minimum(
        entries["start_sample"] + entries["pulse_samples"], recipe["n_samples"]
    )
    modulation, snr_db = recipe["modulation"] or Choice(classes), recipe["snr_db"]
    if modulation.weights is None:
        cycles, class_positions = divmod(cycles, len(modulation.values))
        good &= (labels < 0) | (np.take(classes, labels, mode="clip") == np.take(modulation.values, class_positions))
    if isinstance(snr_db, Choice) and snr_db.weights is None:
        good &= entries["snr_db"] == np.array(snr_db.values, np.float32)[cycles % len(snr_db.values)]
    return good


def measure_radar(recipe: Recipe, entries: Entries) -> list[Measurement]:
    peaks, labels = entries["image"].max(axis=(1, 2)), entries["label"]
    checks = [
        share_of("labels that the recipe gives their ids", _labels_are_possible(recipe, entries)),
        share_of("images whose largest pixel is 255", (peaks == 255) | ((peaks == 0) & (labels < 0))),
    ]
    if not recipe["keep_iq"]:
        return [*checks, Measurement("SNRs, pulses and images", ruled_out="keep_iq = false leaves the samples out")]
    return checks + _measure_samples(recipe, entries)
