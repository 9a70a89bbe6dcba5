import numpy as np
import pytest
from scipy import integrate, stats

import crml
from crml.kinds.selection import select_recipe
from crml.randomness.stream import Stream
from crml.scenes.rendering.renderer import SceneRenderer
from tests import reference
from tests.helpers import complex_of, decibels

CLASSES = ["64QAM", "8PSK", "BPSK", "16QAM", "QPSK"]  # Not the usual order: each is looked up by its stored name.


def textbook_error_rate(name, es_n0):
    order = len(reference.constellation(name))
    if name.endswith("PSK"):  # Craig's integral.
        distance = es_n0 * np.sin(np.pi / order) ** 2
        return integrate.quad(lambda a: np.exp(-distance / np.sin(a) ** 2), 0, np.pi - np.pi / order)[0] / np.pi
    return 1 - (1 - 2 * (1 - order**-0.5) * stats.norm.sf(np.sqrt(3 * es_n0 / (order - 1)))) ** 2


def receive(keys):
    """Return the class, and the matched filter's output with and without noise, given the timing and the carrier."""
    keys = {"samples_per_symbol": 10, "max_signals": 1, "empty_fraction": 0, "n_samples": 4000, **keys}
    noisy, clean = (crml.simulate("crml23-awgn", entries=250, set={**keys, "noise": noise}) for noise in (True, False))
    drawn = (
        SceneRenderer(select_recipe("crml23-awgn", None, keys)[1])
        .drawer.draw(Stream(0, "train"), np.arange(250))
        .signals
    )
    carrier = np.exp(
        -2j * np.pi * (np.outer(noisy.signals["center_hz"] / 150e3, np.arange(4000)) + drawn.phase_turns[:, None])
    )
    half = 5 * keys["pulse_span"] + 10
    time = np.arange(-half, half + 1) / 10 + drawn.burst.timing[:, None]
    taps = reference.root_raised_cosine(time, 0.35) * (np.abs(time) <= keys["pulse_span"] / 2) / 10
    windows = [
        np.lib.stride_tricks.sliding_window_view(complex_of(b["iq"]) * carrier, 2 * half + 1, axis=1)
        for b in (noisy, clean)
    ]
    (label,) = set(noisy.signals["modulation"])
    return noisy.classes["modulation"][label], *(np.einsum("ekt,et->ek", w[:, ::10], taps).ravel() for w in windows)


@pytest.mark.parametrize(("name", "es_n0_db"), [("BPSK", 3), ("QPSK", 7), ("8PSK", 12), ("16QAM", 14), ("64QAM", 20)])
def test_symbol_error_rates_match_the_textbook(name, es_n0_db):
    stored, noisy, clean = receive({"classes": CLASSES, "modulation": name, "pulse_span": 16, "snr_db": es_n0_db - 10})
    points = reference.constellation(stored)
    decided, sent = (np.argmin(np.abs(symbols[:, None] - points), axis=1) for symbols in (noisy, clean))
    assert np.abs(clean - points[sent]).max() < 0.06
    assert stats.chisquare(np.bincount(sent, minlength=len(points))).pvalue > 1e-3
    assert np.mean(decided != sent) == pytest.approx(textbook_error_rate(name, 10 ** (es_n0_db / 10)), rel=0.07)


def test_the_four_symbol_pulse_leaves_22_db_of_interference():
    _, _, clean = receive({"modulation": "BPSK", "pulse_span": 4})
    assert decibels(np.var(np.abs(clean))) == pytest.approx(-22, abs=1.5)
