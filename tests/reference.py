"""The equations of docs/signal-model.md, written slowly and in float64. Nothing here comes from crml."""

import functools
import hashlib

import numpy as np
from scipy import integrate, interpolate, optimize, signal, special


def philox(key, counter):
    """Philox4x32-10 on arrays of 32-bit counters."""
    k0, k1 = key & 0xFFFFFFFF, key >> 32 & 0xFFFFFFFF
    c = [np.asarray(part).astype(np.uint64) for part in np.broadcast_arrays(*counter)]
    for _ in range(10):
        high0, low0 = divmod(c[0] * np.uint64(0xD2511F53), np.uint64(2**32))
        high1, low1 = divmod(c[2] * np.uint64(0xCD9E8D57), np.uint64(2**32))
        c = [high1 ^ c[1] ^ np.uint64(k0), low1, high0 ^ c[3] ^ np.uint64(k1), low0]
        k0, k1 = (k0 + 0x9E3779B9) % 2**32, (k1 + 0xBB67AE85) % 2**32
    return np.array(c)


def key_of(stream, purpose):
    return int.from_bytes(hashlib.sha256(f"{stream.seed}/{stream.split}/{purpose}".encode()).digest()[:8], "little")


def words(key, entry_id, number, index):
    drawn = philox(key, (index // 64 * 16 + index % 16, number, entry_id % 2**32, entry_id >> 32))
    return drawn[index // 16 % 4, np.arange(len(index))].astype(float)


def gaussians(key, entry_id, number, count):
    index = np.arange(count) // 16 * 32 + np.arange(count) % 16
    radius, angle = words(key, entry_id, number, index), words(key, entry_id, number, index + 16)
    return np.sqrt(-np.log((radius + 0.5) / 2**32)) * np.exp(2j * np.pi * angle / 2**32)


def constellation(name):
    order = {"BPSK": 2, "QPSK": 4}.get(name) or int(name[:-3])
    if name.endswith("PSK"):
        return np.exp(2j * np.pi * np.arange(order) / order + (1j * np.pi / 4 if order == 4 else 0))
    levels = np.arange(1 - order**0.5, order**0.5, 2)
    points = np.array([complex(i, q) for i in levels for q in levels])
    return points / np.sqrt(np.mean(np.abs(points) ** 2))


def root_raised_cosine(t, a):
    """The textbook form, as in Proakis and Salehi. Points on its poles are moved a hair."""
    t = np.where(np.abs(t * (1 - (4 * a * t) ** 2)) < 1e-9, t + 1e-7, t)
    return (np.sin(np.pi * t * (1 - a)) + 4 * a * t * np.cos(np.pi * t * (1 + a))) / (
        np.pi * t * (1 - (4 * a * t) ** 2)
    )


@functools.cache
def occupied_bandwidth(rolloff, span):
    t = (np.arange(span * 256) + 0.5) / 256 - span / 2
    p = root_raised_cosine(t, rolloff)
    lags = np.arange(1 - len(p), len(p)) / 256
    correlation = signal.correlate(p, p) / np.sum(p**2)
    return optimize.brentq(lambda width: np.sum(correlation * width * np.sinc(width * lags)) / 256 - 0.99, 0.5, 20)


@functools.cache
def pulse(rolloff, span, lowpass):
    """Return the unit-energy pulse as a function of time in symbols, and its half length."""
    t = (np.arange(span * 512) + 0.5) / 512 - span / 2
    p = root_raised_cosine(t, rolloff)
    if lowpass:
        width, span = occupied_bandwidth(rolloff, span), span + 16
        s = np.linspace(-8, 8, 16 * 512 + 1)
        window = special.i0(3.75 * width * np.sqrt(1 - (s / 8) ** 2))
        p, t = signal.fftconvolve(p, np.sinc(1.35 * width * s) * window), (np.arange(span * 512) + 0.5) / 512 - span / 2
    spline = interpolate.CubicSpline(t, p / np.sqrt(integrate.simpson(p**2, x=t) + p[0] ** 2 / 512))
    return (lambda x: np.where((x >= -span / 2) & (x < span / 2), spline(x), 0)), span / 2


def linear_baseband(recipe, stream, s, n):
    shape, half = pulse(s["rolloff"], recipe["pulse_span"], recipe["lowpass"])
    points = constellation(recipe["classes"][s["modulation"]])
    time = s["timing"] + n * s["symbol_rate_hz"] / recipe["sample_rate_hz"]
    k = np.floor(time)[:, None].astype(int) + np.arange(-int(half) - 1, int(half) + 3)
    drawn = words(key_of(stream, "symbols"), s["id"], s["number"], np.arange(k.min(), k.max() + 1) + 2**30 + 16)
    symbols = points[(drawn * len(points) / 2**32).astype(int)]
    return np.sum(symbols[k - k.min()] * shape(time[:, None] - k), axis=1)


def received(recipe, stream, s, baseband):
    fs, n = recipe["sample_rate_hz"], np.arange(recipe["n_samples"])
    if s["channel"] == 0:
        faded = baseband(recipe, stream, s, n)
    else:
        powers = 10 ** (np.array(recipe["path_gains_db"]) / 10)
        radians = 2 * np.pi * s["doppler_hz"] / fs
        count = 16 * int(np.ceil(min(0.53 * radians * 16 * np.ceil(len(n) / 16) + 7, 256) / 16))
        weights = gaussians(key_of(stream, "fading"), s["id"], s["number"], count * len(powers)).reshape(-1, count)
        gains = weights @ np.exp(1j * radians * np.outer(np.cos(np.pi * (np.arange(count) + 0.5) / count), n))
        gains /= np.sqrt(count)
        gains[0] = (gains[0] + np.sqrt(s["k_factor"])) / np.sqrt(1 + s["k_factor"])
        faded = sum(
            np.sqrt(power / powers.sum())
            * gain
            * np.exp(-2j * np.pi * (recipe["carrier_hz"] + s["center_hz"]) * delay)
            * baseband(recipe, stream, s, n - delay * fs)
            for power, gain, delay in zip(powers, gains, recipe["path_delays_s"], strict=True)
        )
    return s["amplitude"] * faded * np.exp(2j * np.pi * (s["center_hz"] * n / fs + s["phase_turns"]))


def render(recipe, scenes, baseband=linear_baseband):
    """Return the entries' samples, and each signal's."""
    drawn = scenes.signals
    columns = vars(drawn) | vars(drawn.burst) | vars(drawn.fading)
    rows = [
        {name: values.tolist()[k] for name, values in columns.items() if isinstance(values, np.ndarray)}
        for k in range(len(drawn))
    ]
    signals = np.array([received(recipe, scenes.stream, s, baseband) for s in rows])
    noise = [gaussians(key_of(scenes.stream, "noise"), i, 0, recipe["n_samples"]) for i in scenes.ids.tolist()]
    entries = np.array(noise) * 10 ** (-scenes.snr_db[:, None] / 20) * recipe["noise"]
    np.add.at(entries, drawn.row, signals)
    return entries, signals
