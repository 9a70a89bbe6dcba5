"""A spectrogram with boxes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import NDArray

from crml.dsp.boxes import Extent
from crml.dsp.samples import as_complex
from crml.dsp.spectrum import spectrogram

_MAX_FRAMES, _MAX_NAMES = 400, 24
_COLOURS = ("C0", "darkorange", "green", "C3", "darkviolet", "darkcyan", "mediumvioletred")  # Legible on grey.
_MIN_SIZE = 0.008  # Of the picture, so that the thinnest box shows.


class NamedBox(NamedTuple):
    extent: Extent  # In Hz and seconds.
    label: int  # It sets the colour.
    name: str
    snr_db: float


def draw_spectrogram(
    axes: Axes, power: NDArray, duration_s: float, band_hz: tuple[float, float], boxes: Sequence[NamedBox]
) -> None:
    """`power` has its lowest frequency in row 0. Only the first boxes get their names."""
    level_db = 10 * np.log10(power + 1e-30)
    top, (low_hz, high_hz) = level_db.max(), band_hz
    bottom = max(np.percentile(level_db, 30), top - 70)
    extent = 0, duration_s, low_hz, high_hz
    axes.imshow(
        level_db, origin="lower", aspect="auto", extent=extent, cmap="Greys", vmin=bottom, vmax=max(top, bottom + 25)
    )
    for k, box in enumerate(boxes):
        place, colour = box.extent, _COLOURS[box.label % len(_COLOURS)]
        height_hz = max(place.width, _MIN_SIZE * (high_hz - low_hz))
        bottom_hz, top_hz = place.center - height_hz / 2, place.center + height_hz / 2
        outline = Rectangle(
            (place.start, bottom_hz), place.duration, height_hz, fill=False, color=colour, linewidth=0.8
        )
        axes.add_patch(outline)
        if k < _MAX_NAMES:
            late, high = place.start > 0.85 * duration_s, top_hz > high_hz - 0.06 * (high_hz - low_hz)
            axes.text(
                place.start + place.duration if late else place.start,
                bottom_hz if high else top_hz,
                box.name + (f" {box.snr_db:z.0f} dB" if np.isfinite(box.snr_db) else ""),
                size=8,
                color=colour,
                ha="right" if late else "left",
                va="top" if high else "bottom",
                bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.7, "pad": 0.3},
            )
    axes.set(xlim=extent[:2], ylim=band_hz)
    axes.xaxis.set_major_formatter(EngFormatter("s"))
    axes.yaxis.set_major_formatter(EngFormatter("Hz"))
    axes.yaxis.set_major_locator(MaxNLocator(5, symmetric=low_hz < 0))


def plot_spectrogram(axes: Axes, entry: dict, classes: tuple[str, ...]) -> None:
    n_samples, rate_hz = entry["iq"].shape[1], entry["sample_rate_hz"]
    size = min(2 ** round(np.log2(2 * n_samples**0.5)), 512)
    power = spectrogram(as_complex(entry["iq"]), size, min(4 * n_samples // size, _MAX_FRAMES))
    names = ("modulation", "center_hz", "bandwidth_hz", "start_sample", "stop_sample", "inband_snr_db")
    boxes = [
        NamedBox(Extent.around(center_hz, width_hz, (start / rate_hz, stop / rate_hz)), label, classes[label], snr_db)
        for label, center_hz, width_hz, start, stop, snr_db in zip(*(entry[name] for name in names), strict=True)
    ]
    draw_spectrogram(axes, power, n_samples / rate_hz, (-rate_hz / 2, rate_hz / 2), boxes)
    axes.set_title(f"entry {entry['id']}", size=10)
