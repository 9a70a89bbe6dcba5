"""Scenes with the habits of the CRML23 authors' generator, in plain NumPy. Only the layout and fading are ours.

Every signal starts at symbol phase 0 and carrier phase 0, is centred on an FFT bin, and is labelled with the 99 %
bandwidth of its own samples. K is 5. That of January 2024 adds noise for each signal; May's has a guard of 2.
"""

import numpy as np
import scipy.signal

import crml
from crml.waveforms.families.constellations import CONSTELLATIONS
from crml.waveforms.pulse import root_raised_cosine


def _measured_width(samples: np.ndarray) -> float:
    shares = np.cumsum(np.abs(np.fft.fftshift(np.fft.fft(samples))) ** 2)
    return float(np.diff(np.interp([0.005, 0.995], shares / shares[-1], np.arange(len(samples))))[0]) / len(samples)


def authors_scenes(entries: int, *, month: str, lowpass: bool, split: str = "test") -> crml.Entries:
    scenes, random = (
        crml.simulate("crml23", entries=entries, split=split, set={"guard": 1.5 if month == "January" else 2}),
        np.random.default_rng(0),
    )
    signals, rate_hz, n_samples = scenes.signals, float(scenes["sample_rate_hz"][0]), scenes["iq"].shape[2]
    signals["center_hz"][:] = np.rint(signals["center_hz"] / rate_hz * n_samples) * rate_hz / n_samples
    alone = np.empty((len(signals["center_hz"]), n_samples), complex)
    for k, (label, symbol_rate_hz) in enumerate(zip(signals["modulation"], signals["symbol_rate_hz"], strict=True)):
        step, points = round(rate_hz / symbol_rate_hz), CONSTELLATIONS[scenes.classes["modulation"][label]]
        pulse = root_raised_cosine(np.arange(-2 * step, 2 * step + 1) / step, 0.35)
        alone[k] = scipy.signal.upfirdn(pulse, random.choice(points, n_samples // step), step)[:n_samples]
        signals["bandwidth_hz"][k] = rate_hz * (width := _measured_width(alone[k]))
        if lowpass:
            alone[k] = scipy.signal.convolve(alone[k], scipy.signal.firwin(201, 0.675 * width, fs=1), "same")
    alone = crml.apply_channel(alone, sample_rate_hz=rate_hz, set={"k_factor": 5})
    total = np.zeros((entries, n_samples), complex)
    np.add.at(
        total,
        scenes.signal_rows,
        alone * np.exp(2j * np.pi * np.outer(signals["center_hz"] / rate_hz, np.arange(n_samples))),
    )
    noise_powers = 10 ** (-scenes["snr_db"] / 10) * (
        np.maximum(np.diff(scenes.offsets), 1) if month == "January" else 1
    )
    scenes["iq"][:] = np.stack([total.real, total.imag], 1) + np.sqrt(noise_powers / 2)[
        :, None, None
    ] * random.standard_normal(scenes["iq"].shape)
    return scenes
