"""How `crml detect` does on long generated recordings, for docs/recordings.md.

Each goes through a receiver that the model was not trained on: a steep filter, and a DC offset over the signals.
"""

import argparse
import contextlib
import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import crml
from benchmarks.speed.timing import replace_tables, row, table
from crml.dsp.boxes import Extent, iou

RATE_HZ = 1e6
_COMMON = ["OOK", "BPSK", "QPSK", "8PSK", "16QAM", "2FSK", "2GFSK", "2GMSK", "4FSK", "FM"]
_BASE = {"n_samples": 2**19, "inband_snr_db": {"min": 8, "max": 30}, "empty_fraction": 0, "max_signals": 6}
_BASE |= {
    "rolloff": {"min": 0.2, "max": 1},
    "doppler_hz": {"min": 0, "max": 1},
    "duration_s": {"min": 0.005, "max": 0.3, "log": True},
}
_BASE |= {"dc_below_db": np.inf, "spurs": 0, "guard": 1.6, "adc_bits": 14}


def _widths(low_hz: float, high_hz: float) -> dict[str, Any]:
    return {"bandwidth_hz": {"min": low_hz, "max": high_hz, "log": True}}


CASES: dict[str, dict[str, Any]] = {
    "all 66 classes, 1 to 50 % of the band": _widths(10e3, 500e3),
    "common classes, 1 to 50 %": _widths(10e3, 500e3) | {"modulation": _COMMON},
    "square pulses, unfiltered": _widths(10e3, 400e3)
    | {"modulation": ["OOK", "BPSK", "QPSK"], "nrz_bt": [1, 2, 4], "lowpass": False, "max_signals": 3},
    "FSK with an index of 2 to 16": _widths(20e3, 400e3)
    | {"modulation": "2FSK", "fsk_index": {"min": 2, "max": 16}, "max_signals": 3},
    "narrow: 0.02 to 1 %": _widths(200, 10e3)
    | {"modulation": _COMMON, "n_samples": 2**21, "duration_s": {"min": 0.1, "max": 2}},
    "very wide: 60 to 85 %": _widths(600e3, 850e3)
    | {"modulation": ["BPSK", "QPSK", "16QAM", "OFDM-64"], "guard": 1.15, "max_signals": 3},
    "steady, 1 to 30 %": _widths(10e3, 300e3) | {"modulation": _COMMON, "duration_s": np.inf, "max_signals": 3},
    "weak: 2 to 6 dB": _widths(10e3, 500e3)
    | {"modulation": _COMMON, "inband_snr_db": {"min": 2, "max": 6}, "channel": "none"},
    "noise alone": _widths(10e3, 500e3) | {"empty_fraction": 1},
}


def recording(keys: dict[str, Any], number: int) -> tuple[NDArray[np.complex64], dict[str, Any]]:
    """Return samples, and the labels of the signals whose boxes lie within the receiver's filter."""
    batch = crml.simulate("wide", set=_BASE | keys, entries=1, first_id=number, seed=5, split="validation")
    entry, random = batch[0], np.random.default_rng(number)
    samples = entry["iq"][0] + 1j * entry["iq"][1]
    reaches = (np.abs(entry["center_hz"]) + 0.6 * entry["bandwidth_hz"]) / RATE_HZ
    edge = max(random.uniform(0.25, 0.5), reaches.max(initial=0))
    frequencies = np.fft.fftfreq(len(samples))
    gains = 10 ** (random.uniform(-0.3, 0.3) * frequencies) / np.sqrt(1 + (frequencies / edge) ** 80) + 1e-3
    samples = np.fft.ifft(np.fft.fft(samples) * gains)
    entry |= {name: np.array(batch.classes[name])[entry[name]] for name in ("modulation", "family")}
    return (samples + 5 * samples.std() * 1j**0.3).astype(np.complex64), entry


def tally(keys: dict[str, Any], recordings: int, weights: str | None) -> dict[str, list[float]]:
    """A signal is found if a box overlaps it by an IoU of 0.5, once both are at least 0.2 % of the band wide."""
    results: dict[str, list[float]] = {name: [] for name in ("found", "family", "class", "rate", "snr", "false")}
    for number in range(recordings):
        samples, truth = recording(keys, number)
        true_spans = np.column_stack([truth["start_sample"], truth["stop_sample"]]) / RATE_HZ
        left, false = set(range(len(true_spans))), 0
        for signal in crml.detect(samples, sample_rate_hz=RATE_HZ, weights=weights):
            min_hz = np.where(truth["family"] == "tone", 2e3, 0)
            width, true_widths = (np.maximum(each["bandwidth_hz"], min_hz) for each in (signal, truth))
            found = Extent.around(signal["center_hz"], width, (signal["start_s"], signal["stop_s"]))
            ious = iou(found, Extent.around(truth["center_hz"], true_widths, true_spans))
            if not ious.any():
                false += 1
            if ious.max(initial=0) >= 0.5 and (k := int(ious.argmax())) in left:
                left.remove(k)
                results["family"].append(signal["family"] == truth["family"][k])
                results["class"].append(signal["modulation"] == truth["modulation"][k])
                results["snr"].append(abs(signal["inband_snr_db"] - truth["inband_snr_db"][k]))
                if truth["family"][k] in ("ASK", "PSK", "QAM", "APSK", "FSK", "OFDM"):
                    results["rate"].append(abs((signal["symbol_rate_hz"] or 0) / truth["symbol_rate_hz"][k] - 1) < 0.02)
        results["found"] += [k not in left for k in range(len(true_spans))]
        results["false"].append(false)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recordings", type=int, default=30)
    parser.add_argument("--weights", help="try other weights, and only print the table")
    options = parser.parse_args()
    with contextlib.redirect_stdout(printed := io.StringIO()):
        shares_named = ("found", "right family", "right class", "rate within 2 %")
        table("recordings", "signals", *shares_named, "SNR error (dB)", "boxes on no signal")
        for name, keys in CASES.items():
            got = tally(keys, options.recordings, options.weights)
            shares = (f"{np.mean(got[key]):.0%}" if got[key] else "" for key in ("found", "family", "class", "rate"))
            error = f"{np.median(got['snr']):.1f}" if got["snr"] else ""
            row(name, str(len(got["found"])), *shares, error, f"{sum(got['false']):.0f}")
    print(printed.getvalue())
    if not options.weights:
        replace_tables(Path("docs/recordings.md"), printed.getvalue())


if __name__ == "__main__":
    main()
