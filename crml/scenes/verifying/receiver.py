"""What the labels and the samples say of each entry's receiver. Powers are as before its gain."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crml.dataset.entries import Entries
from crml.recipes.recipe import Recipe


@dataclass(frozen=True)
class Receiver:
    """Each array has one item for each entry. Energies are sums over its samples."""

    n_samples: int
    noise_power: NDArray[np.float64]
    gain: NDArray[np.float64]
    edge_amplitude: NDArray[np.float64]  # The passband's, at the edges of the band.
    image_gain: NDArray[np.float64]
    stored_energy: NDArray[np.float64]
    clipped_energy: NDArray[np.float64]  # What clipping took away. The distortion that it left is no more than that.
    rounding_power: NDArray[np.float64]  # The mean square of the converter's rounding error.

    @property
    def is_dithered(self) -> NDArray[np.bool_]:
        """Whether the noise spans the converter's steps, so that its rounding error is white noise too."""
        return self.noise_power >= 4 * self.rounding_power

    def passband(self, rows: NDArray[np.int64], frequencies: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the power gain of those entries at those frequencies, in cycles a sample. The two broadcast."""
        if (self.edge_amplitude == 1).all():
            return np.ones(())
        return (1 - (1 - self.edge_amplitude[rows]) * np.sin(np.pi * frequencies) ** 16) ** 2

    def passband_range(
        self, rows: NDArray[np.int64], center: NDArray[np.float64], reach: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the most and the least gain within `reach` of each centre. It falls toward the band's edges."""
        inner, outer = np.maximum(np.abs(center) - reach, 0), np.minimum(np.abs(center) + reach, 0.5)
        return self.passband(rows, inner), self.passband(rows, outer)


def power_ratio(entries: Entries, name: str, off_db: float, sign: int = 1) -> NDArray[np.float64]:
    """Return a column of decibels as a ratio. Recipes that do not set a key have no column for it."""
    decibels = np.asarray(entries[name], np.float64) if name in entries else np.full(len(entries), off_db)
    return 10 ** (sign * decibels / 10)


def read_receiver(recipe: Recipe, entries: Entries) -> Receiver:
    iq, gain = entries["iq"], power_ratio(entries, "gain_db", 0)
    n_samples, stored = iq.shape[2], _energies(iq) / gain
    clipped = rounding = np.zeros(len(entries))
    if np.isfinite(headroom := power_ratio(entries, "headroom_db", np.inf)).any():
        levels = 2.0 ** entries.arrays.get("adc_bits", np.inf)
        # Where anything was clipped, the largest value is at the rail, which is `headroom_db` over the unclipped RMS.
        rail = np.abs(iq).max(axis=(1, 2)) / np.sqrt(gain) / (1 - 1 / levels)
        clipped = np.maximum(2 * n_samples * rail**2 / headroom - stored, 0)
        rounding = np.nan_to_num(headroom / 3 / levels**2) * (stored + clipped) / n_samples
    return Receiver(
        n_samples=n_samples,
        noise_power=power_ratio(entries, "snr_db", np.inf, -1) * recipe["noise"],
        gain=gain,
        edge_amplitude=np.sqrt(power_ratio(entries, "passband_edge_db", 0, -1)),
        image_gain=power_ratio(entries, "image_rejection_db", np.inf, -1),
        stored_energy=stored,
        clipped_energy=clipped,
        rounding_power=rounding,
    )


def _energies(iq: NDArray[np.float32]) -> NDArray[np.float64]:
    return np.einsum("epn,epn->e", iq, iq, dtype=np.float64)
