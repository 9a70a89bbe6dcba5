"""Each entry's whole power against the sum of its labels."""

import numpy as np
from numpy.typing import NDArray

from crml.dataset.measurement import TENTH_OF_A_DB, Measurement, pooled
from crml.scenes.verifying.emissions import Air, Emissions
from crml.scenes.verifying.receiver import Receiver


def _received_energy(emissions: Emissions, receiver: Receiver) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the least and the most of each emission's energy that the passband lets through."""
    most, least = receiver.passband_range(emissions.row, emissions.center, emissions.width / 2 + 2 / emissions.length)
    outside = np.minimum(0.03 + emissions.regrowth + (emissions.linewidth + emissions.doppler) / emissions.width, 1)
    is_filtered = (emissions.width > 0) & (receiver.edge_amplitude[emissions.row] < 1)  # DC and spurs come after it.
    least, most = (np.where(is_filtered, gain, 1) for gain in (least * (1 - outside), most + outside * (1 - most)))
    return emissions.energy * least, emissions.energy * most


def measure_total_power(air: Air, receiver: Receiver) -> Measurement:
    """At a low SNR this measures the noise, and at a high one the signals, also those too narrow for an FFT."""
    signals, everything, entries = air.signals, air.everything, np.arange(len(receiver.gain))

    def per_entry(emissions: Emissions, values: NDArray) -> NDArray[np.float64]:
        return np.bincount(emissions.row, values, len(entries)).astype(np.float64)

    noise_power = receiver.noise_power * (1 + receiver.image_gain)
    passband = receiver.passband(entries[:, None], (np.arange(64) + 0.5) / 128)
    noise = noise_power * receiver.n_samples * np.atleast_2d(passband).mean(axis=1)
    least, most = (per_entry(everything, energy) + noise for energy in _received_energy(everything, receiver))
    rounding = receiver.rounding_power * receiver.n_samples
    coarse = np.where(receiver.is_dithered, 0, 2 * np.sqrt(3 * rounding * most) + 3 * rounding)

    # Cross terms: of the noise with everything, of each signal with what strays into its box, and among the lines.
    is_line = everything.width == 0
    variance = (2 * most - noise) * (noise_power + receiver.rounding_power)
    variance += per_entry(signals, 2 * signals.energy * air.stray_energy / air.independent_looks)
    variance += np.where(
        per_entry(everything, is_line) > 1, 2 * per_entry(everything, everything.energy * is_line) ** 2, 0
    )
    variance /= most**2

    ratios = (receiver.stored_energy + receiver.clipped_energy) / most
    lows, highs = (least - coarse) / most * TENTH_OF_A_DB[0], (most + rounding + coarse) / most * TENTH_OF_A_DB[1]
    weights = 1 / (variance + (highs - lows) ** 2)
    return pooled(
        "power against signal_power_db and snr_db",
        *(values[most > 0] for values in (ratios, lows, highs, variance, weights)),
        unit="dB",
        ruled_out="the entries hold neither signal nor noise",
    )
