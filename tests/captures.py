"""Recordings and other people's files, made with NumPy alone, so that they share nothing with crml's generator."""

import json
import struct

import numpy as np
import scipy.io


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, 2)) @ [1, 1j] / np.sqrt(2)


def _burst(baseband, count, start, center, power):
    samples = np.zeros(count, complex)
    samples[start : start + len(baseband)] = baseband * np.sqrt(power / np.mean(np.abs(baseband) ** 2))
    return samples * np.exp(2j * np.pi * center * np.arange(count))


def psk(count, start, stop, *, center, period, esn0_db, levels=2, rolloff=0.35, seed=1):
    """Root-raised-cosine PSK, against noise of power 1. The period is whole samples."""
    symbols = np.exp(2j * np.pi * np.random.default_rng(seed).integers(levels, size=(stop - start) // period) / levels)
    impulses = np.kron(symbols, np.eye(1, period)[0])
    beyond = (np.abs(np.fft.fftfreq(len(impulses))) * period - (1 - rolloff) / 2) / rolloff
    shaped = np.fft.ifft(np.fft.fft(impulses) * np.cos(np.pi / 2 * beyond.clip(0, 1)))
    return _burst(shaped, count, start, center, 10 ** (esn0_db / 10) / period)


def keyed(count, start, stop, *, center, period, esn0_db, spacing=None, seed=2):
    """Unfiltered 2FSK whose tones are `spacing` apart or, without one, OOK."""
    bits = np.repeat(np.random.default_rng(seed).integers(2, size=(stop - start) // period), period)
    baseband = bits + 0j if spacing is None else np.exp(2j * np.pi * spacing * np.cumsum(bits - 0.5))
    return _burst(baseband, count, start, center, 10 ** (esn0_db / 10) / period)


def band_limited(samples, low, high):
    frequencies = np.fft.fftfreq(len(samples))
    outside = np.abs(frequencies - (low + high) / 2) / ((high - low) / 2)
    return np.fft.ifft(np.fft.fft(samples) * (1 / np.sqrt(1 + np.minimum(outside, 3) ** 60) + 3e-4))


def stored_as(samples, kind):
    """Return the bytes of samples that lie within -1 to 1, for a NumPy type."""
    parts, dtype = (
        np.column_stack([samples.real, samples.imag]) if np.iscomplexobj(samples) else samples,
        np.dtype(kind),
    )
    scale = 2.0 ** (8 * dtype.itemsize - 1)
    return (parts if dtype.kind == "f" else np.rint((parts + (dtype.kind == "u")) * scale)).astype(dtype).tobytes()


def write_sigmf(path, samples, *, rate=1e6, top=None, captures=({"core:sample_start": 0},), annotations=()):
    path.parent.mkdir(parents=True, exist_ok=True)
    datatype = "cf32_le" if np.iscomplexobj(samples) else "rf32_le"
    described = {"core:datatype": datatype, "core:sample_rate": rate, "core:version": "1.2.0", **(top or {})}
    described = {name: value for name, value in described.items() if value is not None}
    path.with_suffix(".sigmf-data").write_bytes(stored_as(samples, "<f4"))
    meta = path.with_suffix(".sigmf-meta")
    meta.write_text(json.dumps({"global": described, "captures": list(captures), "annotations": list(annotations)}))
    return meta


def chunk(tag, content):
    return tag + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)


def auxi_chunk(frequency_hz):
    times = struct.pack("<16H", *[2024, 1, 1, 1, 0, 0, 0, 0] * 2)
    return chunk(b"auxi", times + struct.pack("<I", frequency_hz) + bytes(128))


def wav_head(following_bytes, chunks=b"", rate=1_000_000):
    """All before the data chunk of a WAV file of 16-bit I and Q."""
    head = b"WAVE" + chunks + chunk(b"fmt ", struct.pack("<HHIIHH", 1, 2, rate, 4 * rate, 4, 16))
    return b"RIFF" + struct.pack("<I", len(head) + following_bytes) + head


def write_scene(root, version, number, *, whole, count=None, snr="12dB", noisy=None, gain=1, **changes):
    """Write one of the CRML23 authors' scenes. To MATLAB, a list of one is a bare value. Return the frame.

    Without the `whole` frame, "each" signal has noise of its own, or only the "first". With it, "none" has, or each has
    a "copy" of the frame's, which follows the signals' `gain`.
    """
    count, noisy = count or 1 + number % 3, noisy or ("none" if whole else "each")
    labels = {"center_frequency": [40e3, -40e3, 0][:count], "bandwidth": [12e3] * count, "snr": [snr] * count}
    labels |= {"modulation": ["QPSK", "BPSK", "64QAM"][:count], "channel": [f"awgn-{snr}"] * count}
    labels |= {"sample_rate": [150_000] * count, "sample_num": [12_000] * count, "sample_per_symbol": [15] * count}
    signals = gain * np.array(
        [
            psk(1200, 0, 1200, center=hz / 150e3, period=15, esn0_db=10 * np.log10(15), seed=[version, number, k])
            for k, hz in enumerate(labels["center_frequency"])
        ]
    )
    level = 10 ** (-float(snr[:-2]) / 20) if snr.endswith("dB") else 0
    noises = gain * level * noise(count * 1200, [version, number]).reshape(count, 1200)
    added = {"each": noises, "first": noises * np.eye(count, 1), "copy": noises[0], "none": 0}[noisy]
    arrays = {"signal_data": signals + added}
    if whole:
        arrays["wideband_data"] = signals.sum(axis=0, keepdims=True) + noises[0]
    arrays = {name: np.stack([array.real, array.imag], axis=1) for name, array in arrays.items()}
    labels = {name: values[0] if count == 1 else values for name, values in labels.items()}
    for folder in ("anno", "sequence_data/iq"):
        (root / f"v{version}" / folder).mkdir(parents=True, exist_ok=True)
    (root / f"v{version}/anno/{number:06}.json").write_text(
        json.dumps(labels | {"file_name": f"{number:06}.mat"} | changes)
    )
    scipy.io.savemat(root / f"v{version}/sequence_data/iq/{number:06}.mat", arrays, do_compression=True)
    return arrays["wideband_data"][0] if whole else arrays["signal_data"].sum(axis=0)
