import json

import numpy as np
import pytest
import scipy.io.wavfile
import sigmf
from PIL import Image

import crml
from crml_baselines.detection.clock import symbol_rate
from tests.captures import band_limited, keyed, noise, psk, stored_as, write_sigmf
from tests.helpers import decibels, snapshot

COUNT = 2**18
BURST = psk(COUNT, 40_000, 120_000, center=0.15, period=16, esn0_db=18)
SAMPLES = 0.05 * (BURST + noise(COUNT))
KEYS = [
    "start_s",
    "stop_s",
    "center_hz",
    "frequency_hz",
    "bandwidth_hz",
    "modulation",
    "family",
    "symbol_rate_hz",
    "inband_snr_db",
    "score",
]


def detect(samples, **options):
    """At a rate of 1, seconds are samples and hertz are cycles a sample."""
    return crml.detect(samples, sample_rate_hz=1, **options)


def assert_is(signal, name, start, stop, center, period, slack=400):
    assert name in (signal["modulation"], signal["family"])
    assert signal["symbol_rate_hz"] == pytest.approx(1 / period, rel=0.02)
    assert signal["center_hz"] == pytest.approx(
        center, abs=0.05 * max(1 / period, signal["bandwidth_hz"] * (name in ("FSK", "ASK")))
    )
    assert [signal["start_s"], signal["stop_s"]] == pytest.approx([start, stop], abs=max(slack, 12 * period))


@pytest.mark.parametrize(
    "receive",
    [
        lambda x: x,
        lambda x: 1e-60 * x,
        lambda x: 1e30 * x.astype(np.complex64),
        lambda x: x + 3 - 2j,
        lambda x: band_limited(x, 0.06, 0.25),
        lambda x: x + 0.1 * x.conj(),
        lambda x: np.r_[np.zeros(20_000), x[20_000:]],
        lambda x: x + 5 * (np.arange(COUNT) % 50_001 == 30_000),
    ],
    ids=["plain", "faint", "loud", "DC", "band-limited", "image", "silent start", "clicks"],
)
def test_a_burst_is_one_box_whatever_the_receiver_does(receive):
    (signal,) = detect(receive(SAMPLES))
    assert_is(signal, "BPSK", 40_000, 120_000, 0.15, 16)
    assert signal["inband_snr_db"] == pytest.approx(18 - decibels(16 * signal["bandwidth_hz"]), abs=0.7)


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(COUNT),
        np.full(COUNT, 1 + 1j),
        noise(600),
        noise(COUNT) + 50,
        band_limited(noise(COUNT), -0.2, 0.2),
        band_limited(noise(COUNT), 0.005, 0.06).real,
        band_limited(noise(COUNT) * np.repeat([1, 3, 1, 0.5], COUNT // 4), -0.3, 0.3),
        noise(COUNT) + 30 + np.cumsum(noise(COUNT, 1)) / 200,
    ],
    ids=["silence", "DC alone", "short", "DC", "low-pass", "audio", "gain steps", "wandering DC"],
)
def test_noise_gets_no_box(samples):
    assert detect(samples) == []


def test_a_real_signal_is_at_its_own_frequency():
    (signal,) = detect(band_limited(SAMPLES, 0.02, 0.3).real)
    assert_is(signal, "BPSK", 40_000, 120_000, 0.15, 16)


def test_signals_from_a_two_thousandth_of_the_band_to_most_of_it():
    count = 2**20
    narrow, steady = (
        psk(count, 0, count, center=at, period=period, esn0_db=20, levels=4) for at, period in ((0, 2048), (-0.3, 32))
    )
    found = sorted(detect(noise(count) + narrow + steady), key=lambda signal: signal["center_hz"])
    for signal, (center, period) in zip(found, ((-0.3, 32), (0, 2048)), strict=True):
        assert_is(signal, "QPSK", 0, count, center, period)
    (signal,) = detect(
        noise(COUNT) + psk(COUNT, 50_000, 90_000, center=0.02, period=2, esn0_db=18, levels=4, rolloff=0.9)
    )
    assert_is(signal, "QPSK", 50_000, 90_000, 0.02, 2)


@pytest.mark.parametrize(("name", "period", "spacing"), [("ASK", 100, None), ("FSK", 50, 0.02), ("FSK", 800, 0.012)])
def test_the_keying_of_simple_radios(name, period, spacing):
    (signal,) = detect(
        noise(COUNT) + keyed(COUNT, 30_000, 230_000, center=-0.2, period=period, esn0_db=30, spacing=spacing)
    )
    assert_is(signal, name, 30_000, 230_000, -0.2, period)


def test_boxes_join_across_blocks_but_not_across_a_gap_or_a_retuning(monkeypatch, tmp_path):
    monkeypatch.setattr("crml_baselines.detection.run.BLOCK_SAMPLES", 2**16)
    spans = [(10_000, 140_000), (143_000, 200_000), (200_000, 250_000)]
    samples = noise(COUNT) + sum(
        psk(COUNT, *span, center=0.15, period=8, esn0_db=15) for span in (spans[0], (143_000, 250_000))
    )
    captures = [{"core:sample_start": 0, "core:frequency": 100}, {"core:sample_start": 200_000, "core:frequency": 200}]
    meta = write_sigmf(tmp_path / "a", samples, rate=1, captures=captures, top={"core:hw": 7})  # That is not valid.
    found = crml.detect(meta, sigmf=tmp_path / "b")
    sigmf.fromfile(tmp_path / "b").validate()
    for signal, span in zip(found, spans, strict=True):
        assert_is(signal, "BPSK", *span, 0.15, 8)
    notes = sigmf.fromfile(tmp_path / "b").get_annotations()
    centers = [(note["core:freq_lower_edge"] + note["core:freq_upper_edge"]) / 2 for note in notes]
    assert centers == pytest.approx([100.15, 100.15, 200.15], abs=0.01)


@pytest.mark.parametrize("out", ["a.sigmf-meta", "elsewhere/b.sigmf-meta"])
@pytest.mark.parametrize("suffix", ["cf32", "cs16", "cs8", "cu8", "wav", "npy"])
def test_every_sample_type_gives_the_same_box_and_valid_annotations(suffix, out, tmp_path):
    path, pairs = tmp_path / f"a.{suffix}", np.column_stack([SAMPLES.real, SAMPLES.imag])
    if kind := {"cf32": "<f4", "cs16": "<i2", "cs8": "i1", "cu8": "u1"}.get(suffix):
        path.write_bytes(stored_as(SAMPLES, kind))
    else:
        np.save(path, SAMPLES) if suffix == "npy" else scipy.io.wavfile.write(path, 1, (pairs * 2**15).astype("i2"))
    before = snapshot(tmp_path)
    (signal,) = detect(path, sigmf=tmp_path / out)
    assert_is(signal, "BPSK", 40_000, 120_000, 0.15, 16)
    assert before.items() <= snapshot(tmp_path).items()
    (annotated := sigmf.fromfile(tmp_path / out)).validate()
    np.testing.assert_allclose(annotated.read_samples(), SAMPLES, atol=0.01)
    (note,) = annotated.get_annotations()
    assert (note["core:label"], note["core:sample_start"]) == ("BPSK", signal["start_s"])


def test_nothing_is_written_over_the_recording(tmp_path):
    meta = write_sigmf(tmp_path / "a", SAMPLES)
    before = snapshot(tmp_path)
    for output in ({"sigmf": meta}, {"sigmf": tmp_path / "a"}, {"png": meta.with_suffix(".sigmf-data")}):
        with pytest.raises(crml.CrmlError, match="never changed"):
            crml.detect(meta, overwrite=True, **output)
    with pytest.raises(crml.CrmlError, match="finds no boxes"):
        crml.detect(meta, weights="pulse")
    with pytest.raises(crml.CrmlError, match="too short"):
        detect(SAMPLES[:100])
    assert snapshot(tmp_path) == before


def test_the_command_prints_json_and_draws(run, tmp_path):
    (tmp_path / "a.cu8").write_bytes(stored_as(SAMPLES, "u1"))
    result = run("detect", "a.cu8", "--sample-rate", "2.4M", "--json", "--png", "a.png")
    (signal,) = json.loads(result.stdout)
    assert list(signal) == KEYS
    assert (signal["symbol_rate_hz"], signal["stop_s"]) == pytest.approx((150e3, 0.05), rel=0.01)
    assert Image.open(tmp_path / "a.png").size == (1400, 700)
    table = str(crml.detect(tmp_path / "a.cu8", sample_rate_hz=2.4e6)).splitlines()
    assert (table[0].split(), table[1].split()[4]) == ([key for key in KEYS if key != "frequency_hz"], "BPSK")


def test_weights_tuned_on_annotated_recordings_name_the_users_classes(tmp_path):
    def capture(seed):
        starts, samples, notes = range(5000, COUNT - 20_000, 21_000), noise(COUNT, seed), []
        for k, start in enumerate(starts):
            center, place = np.random.default_rng([seed, k]).uniform(-0.35, 0.35), (COUNT, start, start + 9000)
            made = (
                keyed(*place, center=center, period=30, esn0_db=20, spacing=0.04, seed=k)
                if k % 2
                else psk(*place, center=center, period=15, esn0_db=20, seed=k)
            )
            edges = {"core:freq_lower_edge": center - 0.04, "core:freq_upper_edge": center + 0.04}
            notes.append(
                {
                    "core:sample_start": start,
                    "core:sample_count": 9000,
                    "core:label": ["beacon", "meter"][k % 2],
                    **edges,
                }
            )
            samples += made
        return write_sigmf(tmp_path / f"{'tuning' if seed else 'new'}/{seed}", samples, rate=1, annotations=notes)

    for seed in range(1, 5):
        capture(seed)
    data = crml.import_(
        tmp_path / "tuning", from_="sigmf", splits="train", flatten=True, out=tmp_path / "data", progress=False
    )
    before = crml.score(crml.predict("sync", data=data, split="train", progress=False), data=data, split="train")
    assert (before["detection"]["AP50"] > 0.8, before["joint"]["mAP"]) == (True, None)
    run = crml.train("sync", data=data, init="sync-wide-field", out=tmp_path / "run", progress=False)
    assert "an import" in (run.weights.parent / "card.md").read_text()
    assert [signal["modulation"] for signal in crml.detect(capture(0), weights=run.weights)] == ["beacon", "meter"] * 6


def test_clicks_and_a_receivers_agc_leave_a_burst_whole():
    clicks = 300.0 * (np.arange(COUNT) % 15_013 == 9000)
    (signal,) = detect(band_limited(noise(COUNT) + BURST + clicks, 0.08, 0.22).real)
    assert_is(signal, "BPSK", 40_000, 120_000, 0.15, 16)
    recovery = np.exp(-np.maximum(np.arange(COUNT) - 120_000, 0) / 9000) * (np.arange(COUNT) > 40_000)
    (signal,) = detect(band_limited(noise(COUNT) + BURST, 0.02, 0.45).real * 10**-recovery)
    assert_is(signal, "BPSK", 40_000, 120_000, 0.15, 16, slack=2000)  # The gain is measured every 4,096 samples.


def test_a_burst_with_no_noise_at_all():
    (signal,) = detect(BURST)
    assert_is(signal, "BPSK", 40_000, 120_000, 0.15, 16)


@pytest.mark.parametrize("amplitude", [0.3, 3, 30])
def test_a_steady_carrier_is_one_tone_and_its_image_is_none(amplitude):
    samples = noise(COUNT) + amplitude * np.exp(2j * np.pi * 0.0851 * np.arange(COUNT))
    (signal,) = detect(samples + 0.03 * samples.conj())
    assert (signal["modulation"], signal["symbol_rate_hz"]) == ("tone", None)
    assert signal["center_hz"] == pytest.approx(0.0851, abs=1e-4)
    assert signal["stop_s"] - signal["start_s"] > 0.98 * COUNT


def test_a_bare_carrier_before_a_burst_is_its_start():
    times = np.arange(COUNT)
    preamble = BURST[40_000:120_000].std() * np.exp(2j * np.pi * 0.15 * times) * ((times >= 35_000) & (times < 40_000))
    (signal,) = detect(noise(COUNT) + BURST + preamble)
    assert_is(signal, "BPSK", 35_000, 120_000, 0.15, 16)


@pytest.mark.parametrize("code", [[[1, 0], [0, 1]], [[1, 0, 0, 0], [1, 1, 1, 0]]], ids=["Manchester", "PWM"])
def test_a_line_codes_rate_is_that_of_its_chips(code):
    chips = np.array(code)[np.random.default_rng(0).integers(2, size=40)].ravel()
    samples = chips[(np.arange(len(chips) * 33) / 33.3).astype(int)] + 0.1 * noise(len(chips) * 33)
    assert symbol_rate(samples.astype(np.complex64), 0.01, "ASK") == pytest.approx(1 / 33.3, rel=0.005)
