"""A spectrogram with boxes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import NDArray

from crml.dsp.boxes import Extent, iou
from crml.dsp.samples import as_complex
from crml.dsp.spectrum import spectrogram

_MAX_FRAMES, _MAX_NAMES = 400, 24
_FONT_POINTS = 8
_COLOURS = ("C0", "darkorange", "green", "C3", "darkviolet", "darkcyan", "mediumvioletred")  # Legible on grey.
_MIN_SIZE = 0.008  # Of the picture, so that the thinnest box shows.


class NamedBox(NamedTuple):
    extent: Extent  # In Hz and seconds.
    label: int  # It sets the colour.
    name: str
    snr_db: float
    emitter: int | None = None  # Boxes that share one are named once.


def box_name(name: str, snr_db: float) -> str:
    return name + (f" {snr_db:z.0f} dB" if np.isfinite(snr_db) else "")


def text_size(axes: Axes, text: str) -> tuple[float, float]:
    """Return roughly the width and the height of a name, as shares of the axes."""
    width, height = np.array(axes.bbox.size) * 72 / axes.figure.dpi
    return 0.62 * _FONT_POINTS * len(text) / width, 1.1 * _FONT_POINTS / height


def _free_place(axes: Axes, text: str, box: Extent, taken: Sequence[Extent]) -> Extent | None:
    """Return a place for a name, over or under its box or else inside it. All are in shares of the axes."""
    length, height = text_size(axes, text)
    top, stop = box.low + box.width, box.start + box.duration
    lows = (top, box.low - height, top - height) if box.width > height else (top, box.low - height)
    starts = np.clip([box.start, stop - length], 0, 1 - length)
    places = (Extent(low, height, start, length) for low in lows if 0 <= low <= 1 - height for start in starts)
    return next((place for place in places if not any(iou(place, other) for other in taken)), None)


def draw_spectrogram(
    axes: Axes, power: NDArray, duration_s: float, band_hz: tuple[float, float], boxes: Sequence[NamedBox]
) -> None:
    """`power` has its lowest frequency in row 0. The first boxes get their names, where no other name is."""
    level_db = 10 * np.log10(power + 1e-30)
    top, (low_hz, high_hz) = level_db.max(), band_hz
    bottom = max(np.percentile(level_db, 30), top - 70)
    extent = 0, duration_s, low_hz, high_hz
    axes.imshow(
        level_db, origin="lower", aspect="auto", extent=extent, cmap="Greys", vmin=bottom, vmax=max(top, bottom + 25)
    )
    taken, named, span_hz = list[Extent](), set[int](), high_hz - low_hz
    for box in boxes:
        place, colour = box.extent, _COLOURS[box.label % len(_COLOURS)]
        height_hz = max(place.width, _MIN_SIZE * span_hz)
        bottom_hz = place.center - height_hz / 2
        outline = Rectangle(
            (place.start, bottom_hz), place.duration, height_hz, fill=False, color=colour, linewidth=0.8
        )
        axes.add_patch(outline)
        if len(taken) == _MAX_NAMES or box.emitter in named:
            continue
        text, times = box_name(box.name, box.snr_db), (place.start / duration_s, place.duration / duration_s)
        if free := _free_place(axes, text, Extent((bottom_hz - low_hz) / span_hz, height_hz / span_hz, *times), taken):
            taken.append(free)
            if box.emitter is not None:
                named.add(box.emitter)
            axes.text(
                free.start,
                free.low,
                text,
                transform=axes.transAxes,
                size=_FONT_POINTS,
                color=colour,
                va="bottom",
                in_layout=False,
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
    if "emitter_id" in entry:  # In order of time, so that each emitter's first burst has its name.
        numbered = zip(boxes, entry["emitter_id"].tolist(), strict=True)
        boxes = [box._replace(emitter=None if number < 0 else number) for box, number in numbered]
        boxes.sort(key=lambda box: box.extent.start)
    draw_spectrogram(axes, power, n_samples / rate_hz, (-rate_hz / 2, rate_hz / 2), boxes)
    axes.set_title(f"entry {entry['id']}", size=10)
