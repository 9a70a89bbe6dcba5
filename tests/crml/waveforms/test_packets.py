"""Packet waveforms: from a function, from recordings, and from one file in `families/`."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.signal

import crml
from crml.waveforms.catalog import ADDED
from tests.helpers import complex_of

FS = 1e6
PLAIN = {"sample_rate_hz": FS, "n_samples": 2**15, "empty_fraction": 0, "channel": "none", "clock_ppm": 0, "snr_db": 30}


@pytest.fixture(autouse=True)
def forget_mine():
    yield
    ADDED.pop("mine", None)


def fsk_samples(payload, period):
    """A start bit, and then the bytes, on two tones a symbol rate apart."""
    bits = np.r_[1, np.unpackbits(np.frombuffer(payload, np.uint8))]
    return np.exp(2j * np.pi * np.cumsum(np.repeat(bits - 0.5, period)) / period)


def add_meter(**options):
    @crml.waveform("mine", kind="packet", family="FSK", samples_per_symbol=8, **options)
    def meter(random):
        payload = random.of_emitter.bytes(2) + random.bytes(4 + random.integers(4, 1)[0])
        return 3 * fsk_samples(payload, 8), payload


def received_bits(entry, k):
    """A discriminator that trusts the box: the first symbol starts where it does."""
    start, stop, period = entry["start_sample"][k], entry["stop_sample"][k], FS / entry["symbol_rate_hz"][k]
    samples = complex_of(entry["iq"])[start:stop] * np.exp(
        -2j * np.pi * entry["center_hz"][k] / FS * np.arange(stop - start)
    )
    samples = scipy.signal.filtfilt(scipy.signal.firwin(41, 1.2 * entry["bandwidth_hz"][k] / FS), 1, samples)
    middles = (np.arange(round((stop - start) / period)) + 0.5) * period
    return (
        np.angle(samples[(middles + period / 4).astype(int)] * samples[(middles - period / 4).astype(int)].conj()) > 0
    )


@pytest.mark.parametrize(("keys", "rate_hz"), [({}, 25e3), ({"symbol_rate_hz": 37.3e3}, 37.3e3)])
def test_a_packet_is_received_whole_from_its_first_symbol(keys, rate_hz):
    add_meter(sample_rate_hz=200e3)
    batch = crml.simulate(recipe=PLAIN | {"emitter": {"mine": {"bursts": 3, "gap_s": 2e-3} | keys}}, entries=8)
    assert batch.signals["symbol_rate_hz"] == pytest.approx(rate_hz)
    assert batch.signals["signal_power_db"] == pytest.approx(0, abs=0.1)
    for entry in batch:
        assert len({payload[:4] for payload in entry["payload"]}) == 1 < len(set(entry["payload"])) == 3
        for k, payload in enumerate(entry["payload"]):
            bits = received_bits(entry, k)
            assert bits[0]
            assert np.packbits(bits[1:]).tobytes().hex() == payload


def test_a_cut_packet_shows_its_own_first_or_last_bits():
    add_meter(sample_rate_hz=200e3)
    batch = crml.simulate(recipe=PLAIN | {"edge_fraction": 1, "emitter": {"mine": {}}}, entries=30)
    assert 0.1 < batch.signals["visible_fraction"].min() < 0.4
    for entry in batch:
        sent, start = fsk_samples(bytes.fromhex(entry["payload"][0]), 40), entry["start_sample"][0]
        heard = complex_of(entry["iq"])[start : entry["stop_sample"][0]]
        assert entry["visible_fraction"][0] == pytest.approx(len(heard) / len(sent))
        part = sent[-len(heard) :] if start == 0 else sent[: len(heard)]
        assert np.abs(np.fft.fft(heard * part.conj(), 2**16)).max() > 0.93 * len(heard)


def test_packets_are_stored_and_verified_without_their_function(tmp_path, load_dataset):
    add_meter(sample_rate_hz=200e3)
    recipe = PLAIN | {"emitter": {"mine": {"bursts": np.inf, "gap_s": 5e-3}, "QPSK": {}}}
    crml.generate(recipe=recipe, entries=20, splits="train", out=tmp_path, progress=False)
    subprocess.run([sys.executable, "-m", "crml", "verify", tmp_path], check=True)
    row, expected = load_dataset(tmp_path)["train"][3], crml.simulate(recipe=recipe, first_id=3)[0]
    assert row["payload"] == expected["payload"].tolist()
    assert [payload == "" for payload in row["payload"]] == (expected["modulation"] == 1).tolist()


def recording(payload, center, seed, snr_db=25):
    """A burst at 2 MS/s and 10 kbaud, off the centre, with noise before and after it."""
    burst = np.pad(fsk_samples(payload, 200), (3000, 5000))
    noise = np.random.default_rng(seed).normal(size=(len(burst), 2)) @ [1, 1j] * np.sqrt(50 * 10 ** (-snr_db / 10))
    return burst * np.exp(2j * np.pi * center * np.arange(len(burst))) + noise


def test_recorded_bursts_are_centred_trimmed_and_sent_at_their_own_speed(tmp_path):
    payloads = [b"\x35\x9a\x0f\x66\xc3\x5a", b"\xaa\x55\x12\x34\xed\xcb\x87\x78"]
    bursts = [(recording(payloads[0], 0.21, 0), payloads[0]), (recording(payloads[1], -0.05, 1), payloads[1])]
    crml.waveform("mine", kind="recorded", sample_rate_hz=2e6, samples_per_symbol=200)(lambda: bursts)
    recipe = PLAIN | {"emitter": {"mine": {}}}
    batch = crml.simulate(recipe=recipe, entries=10)
    assert set(batch.signals["payload"]) == {payload.hex() for payload in payloads}
    assert batch.signals["bandwidth_hz"] == pytest.approx(21e3, rel=0.2)
    for entry in batch:
        assert np.packbits(received_bits(entry, 0)[1:]).tobytes().hex() == entry["payload"][0]
    crml.verify(crml.generate(recipe=recipe, entries=20, out=tmp_path, progress=False))
    crml.waveform("mine", kind="recorded", sample_rate_hz=2e6, samples_per_symbol=200)(lambda: bursts[:1])
    assert crml.simulate(recipe=recipe)["data_id"][0] != batch["data_id"][0]


@pytest.mark.parametrize(
    ("options", "function", "cause"),
    [
        ({"kind": "packet"}, lambda random: (np.ones(99), "text"), "must be bytes"),
        ({"kind": "packet"}, lambda random: np.zeros(99), "all zeros"),
        ({"kind": "packet"}, lambda random: np.ones((2, 99)), "in one row"),
        ({"kind": "packet"}, lambda random: random.normal(999), "more samples for each cycle"),
        ({}, lambda random: np.ones(99), r"must take \(count, random\)"),
        ({"kind": "recorded"}, lambda: [np.ones(99)], "sample_rate_hz"),
        ({"kind": "recorded", "sample_rate_hz": 1e6}, lambda: [], "no recorded burst"),
        (
            {"kind": "recorded", "sample_rate_hz": 2e6},
            lambda: [recording(b"abcd", 0, 0, 5)],
            "burst 0 of mine is not 15 dB",
        ),
    ],
)
def test_a_bad_packet_is_refused(options, function, cause):
    with pytest.raises(crml.CrmlError, match=cause):
        crml.waveform("mine", **options)(function)
        crml.simulate(recipe=PLAIN | {"emitter": {"mine": {}}})


@pytest.mark.parametrize("spoil", [np.real, lambda samples: samples + 5])
def test_a_recordings_mirror_image_and_dc_offset_are_not_sent(spoil):
    payload = b"\x35\x9a\x0f\x66\xc3\x5a"
    register = crml.waveform("mine", kind="recorded", sample_rate_hz=2e6, samples_per_symbol=200)
    register(lambda: [spoil(recording(payload, 0.21, 0))])
    entry = crml.simulate(recipe=PLAIN | {"emitter": {"mine": {}}})[0]
    assert entry["bandwidth_hz"] == pytest.approx(21e3, rel=0.2)
    assert np.packbits(received_bits(entry, 0)[1:]).tobytes() == payload


def test_an_entry_that_sees_only_a_pause_gets_no_box():
    frames = np.repeat([1, 0, 1, 0, 1], 4000)
    register = crml.waveform("mine", kind="packet", sample_rate_hz=1e6)
    register(lambda random: frames * fsk_samples(random.bytes(250), 10)[:20_000])
    batch = crml.simulate(recipe=PLAIN | {"n_samples": 2048, "emitter": {"mine": {}}}, entries=100)
    assert 30 < len(batch.signal_rows) < 100
    assert batch.signals["signal_power_db"].min() > -14


def test_a_table_of_packets_takes_no_duration():
    add_meter()
    with pytest.raises(crml.CrmlError, match="duration_s means nothing to mine"):
        crml.simulate(recipe={"emitter": {"mine": {"duration_s": 1e-3}}})


def test_the_architecture_pages_waveform_works_as_one_file(tmp_path):
    page = (Path(__file__).parents[3] / "docs/architecture.md").read_text()
    (tmp_path / "beacon.py").write_text(re.search(r"```py\n(.*?)```", page, re.S)[1])
    (tmp_path / "modes.py").write_text("""
from crml.recipes.keys import Key, Word
from crml.waveforms.families.fsk import fsk
from crml.waveforms.waveform import Waveform

MODE = Key("mode", "signal", ["slow", "fast"], Word(("slow", "unused", "fast")), "Its levels.")
WAVEFORMS = [Waveform("modal", "FSK", lambda mode: fsk({"slow": 2, "fast": 4}[mode]), (MODE,))]
""")
    code = """
import sys, crml, crml.waveforms.families as families
families.__path__.append(sys.argv[1])
recipe = {"n_samples": 8192, "emitter": {"beacon": {"beacon_bytes": [3, 9], "count": 2}}}
entries = crml.load(written := crml.generate(recipe=recipe, entries=40, splits="train", out=sys.argv[1] + "/out"))
crml.verify(written)
signals = entries.signals
assert [len(payload) / 2 - 2 for payload in signals["payload"]] == signals["beacon_bytes"].tolist()
assert abs(signals["symbol_rate_hz"] - 10e3).max() < 1
recipe["emitter"]["modal"] = {}
crml.verify(written := crml.generate(recipe=recipe, entries=20, splits="train", out=sys.argv[1] + "/modes"))
signals = crml.load(written).signals
assert set(signals["mode"]) == {-1, 0, 2}
ratios = signals["bandwidth_hz"] / signals["symbol_rate_hz"]
assert ratios[signals["mode"] == 0].max() < 1.5 < ratios[signals["mode"] == 2].min()
print(crml.simulate(split="test")["data_id"][0], len(crml.simulate("wide").classes["modulation"]))
"""
    printed = subprocess.run([sys.executable, "-c", code, tmp_path], stdout=subprocess.PIPE, text=True, check=True)
    assert printed.stdout.split() == [crml.simulate(split="test")["data_id"][0], "66"]


def test_the_catalog_imports_nothing_heavy():
    code = "import sys, crml; crml.presets('wide'); print(sorted({'numba', 'scipy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
