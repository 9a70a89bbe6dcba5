"""What is asked for is delivered: counts, and the shares of the classes."""

import numpy as np
import pytest

from crml.kinds.selection import select_recipe
from crml.randomness.stream import Stream
from crml.scenes.drawing.scenes import SceneDrawer
from crml.scenes.setup import Setup
from crml.waveforms.waveform import FAMILIES


def drawn(preset, keys, entries):
    recipe = select_recipe(preset, None, keys)[1]
    scenes = SceneDrawer(Setup(recipe)).draw(Stream(0, "train"), np.arange(entries))
    shares = np.bincount(scenes.signals.modulation, minlength=len(recipe["classes"])) / len(scenes.signals)
    return scenes, dict(zip(recipe["classes"], shares, strict=True))


@pytest.mark.parametrize("weights", [[1, 1], [3, 1], [1, 4]])
@pytest.mark.parametrize("wide_class", ["OFDM-512", "OFDM-2048"])
def test_class_weights_hold_in_crowded_entries(wide_class, weights):
    _, shares = drawn("wide", {"modulation": {"values": ["QPSK", wide_class], "weights": weights}}, 2000)
    assert shares["QPSK"] == pytest.approx(weights[0] / sum(weights), abs=0.02)


def test_wide_sends_its_families_equally_and_nearly_all_that_it_draws():
    scenes, _ = drawn("wide", {}, 4000)
    shares = np.bincount(scenes.signals.family, minlength=len(FAMILIES))[:-1] / len(scenes.signals)
    assert shares == pytest.approx(1 / 11, abs=0.006)
    assert len(scenes.signals) / 4000 == pytest.approx(6, rel=0.06)


@pytest.mark.parametrize(
    "keys",
    [
        {"classes": ["QPSK", "8FSK", "tone"], "samples_per_symbol": [30, 40]},
        {"classes": ["QPSK", "OFDM-128", "tone"], "bandwidth_hz": {"min": 2e3, "max": 9e4}, "class_limits": True},
    ],
)
def test_class_weights_hold_when_the_band_is_packed(keys):
    assert list(drawn(None, keys, 4000)[1].values()) == pytest.approx([1 / 3] * 3, abs=0.02)


def test_packed_tables_are_drawn_in_proportion_to_their_counts():
    tables = {"QPSK": {"count": 3, "bandwidth_hz": 4e3}, "FM": {"bandwidth_hz": 12e3}}
    scenes, shares = drawn(None, {"placement": "packed", "emitter": tables}, 1000)
    assert shares["QPSK"] == pytest.approx(0.75, abs=0.02)
    assert scenes.signals.bandwidth_hz == pytest.approx(np.where(scenes.signals.modulation, 12e3, 4e3), rel=1e-4)


def test_a_band_that_only_just_has_room_gets_its_count():
    """Five slots take 95 % of the band, so random places would almost never do."""
    scenes, _ = drawn(None, {"emitter": {"FM": {"count": 5, "bandwidth_hz": 19e3}}, "empty_fraction": 0}, 200)
    assert (np.diff(scenes.offsets) == 5).all()
    assert np.diff(scenes.signals.center_hz.reshape(-1, 5)).min() >= 1.5 * 19e3 * (1 - 1e-5)


def test_emitters_are_resized_within_their_range_only_when_they_must_be():
    def widths(count):
        table = {"count": count, "bandwidth_hz": {"min": 1e4, "max": 3e4}}
        scenes, _ = drawn(None, {"emitter": {"FM": table}, "empty_fraction": 0, "clock_ppm": 0}, 1000)
        assert (np.diff(scenes.offsets) == count).all()
        return scenes.signals.bandwidth_hz

    assert widths(2).mean() == pytest.approx(2e4, rel=0.02)
    assert 1e4 <= widths(8).min() < widths(8).mean() < 1.25e4


@pytest.mark.parametrize(("width_hz", "delivered"), [(4.5e4, 0.9), (6e4, 0.75)])
def test_crowding_lowers_the_counts_of_all_tables_alike(width_hz, delivered, caplog):
    """At 60 kHz two of the big ones never fit together."""
    tables = {"big": {"waveform": "FM", "count": [0, 1, 1, 2], "bandwidth_hz": width_hz}}
    tables["small"] = {"waveform": "QPSK", "count": [1, 2, 3], "bandwidth_hz": 6e3}
    scenes, _ = drawn(None, {"emitter": tables, "empty_fraction": 0}, 4000)
    assert np.bincount(scenes.signals.modulation) / [4000, 8000] == pytest.approx(delivered, abs=0.025)
    assert np.diff(scenes.offsets).min() == 1
    assert delivered > 0.8 or "every table gets about 7" in caplog.text


def test_packing_unlike_classes_still_fills_the_band():
    scenes, _ = drawn(None, {"classes": ["tone", "QPSK"], "empty_fraction": 0}, 500)
    assert len(scenes.signals) / 500 > 7  # About as many QPSK signals as fit alone, and as many tones.
    for row in range(20):
        own = scenes.signals.take(slice(*scenes.offsets[row : row + 2]))
        assert (np.diff(own.center_hz) >= 1.5 * (own.bandwidth_hz[1:] + own.bandwidth_hz[:-1]) / 2).all()


def test_a_short_list_of_centres_is_tried_whole():
    scenes, _ = drawn(None, {"center_hz": [-4e4, 0, 4e4], "max_signals": 3, "empty_fraction": 0}, 500)
    assert (np.diff(scenes.offsets) == 3).all()


def test_hundreds_of_emitters_are_placed_whatever_their_batch():
    recipe = select_recipe(
        None, None, {"sample_rate_hz": 1e6, "n_samples": 16384, "duration_s": 5e-4, "max_signals": 300}
    )
    drawer = SceneDrawer(Setup(recipe[1]))
    both, second = (drawer.draw(Stream(0, "train"), np.array(ids)) for ids in ([0, 1], [1]))
    assert len(second.signals) > 100
    np.testing.assert_array_equal(both.signals.center_hz[both.offsets[1] :], second.signals.center_hz)
