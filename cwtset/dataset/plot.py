"""A picture of radar entries: each class at several SNRs, as in the paper's Figures 1 and 2."""

import numpy as np
from matplotlib.figure import Figure

from crml.dataset.entries import Entries

_MAX_SNRS = 6


def plot_radar(figure: Figure, entries: Entries) -> str:
    names, labels, snr_db = (*entries.classes["label"], "noise only"), entries["label"], entries["snr_db"]
    present, counts = np.unique(labels, return_counts=True)
    levels = np.unique(snr_db)[::-1]
    shown = levels[np.linspace(0, len(levels) - 1, min(_MAX_SNRS, len(levels))).round().astype(int)]
    figure.set_size_inches(max(4, 0.5 + len(present)), 1 + len(shown))
    figure.supxlabel("Time runs to the right, and frequency up", size=10)
    grid = figure.subplots(len(shown), len(present), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for column, label in zip(grid.T, present, strict=True):
        rows = np.flatnonzero(labels == label)
        column[0].set_title(names[label], size=10)
        for axes, level in zip(column, shown, strict=True):
            with np.errstate(invalid="ignore"):
                distances = np.where(snr_db[rows] == level, 0, np.abs(snr_db[rows] - level))
            row = rows[np.argmin(distances)]
            axes.imshow(entries["image"][row], vmin=0, vmax=255, interpolation="nearest")
            if abs(distances.min()) > 0.05:
                axes.text(0.04, 0.04, f"{snr_db[row]:.1f} dB", color="white", size=7, transform=axes.transAxes)
            axes.set_box_aspect(1)
            axes.set_aspect("auto")
    for axes, level in zip(grid[:, 0], shown, strict=True):
        axes.set_ylabel(f"{level:.3g} dB")
    return (
        "label: "
        + ", ".join(f"{names[label]}: {count:,}" for label, count in zip(present, counts, strict=True))
        + f"\nsnr_db: {len(levels):,} values from {levels[-1]:.3g} to {levels[0]:.3g}"
    )
