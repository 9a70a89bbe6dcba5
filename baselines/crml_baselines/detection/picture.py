"""A whole recording's spectrogram, with its signals."""

import os
import zlib

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from crml.dsp.boxes import Extent
from crml.dsp.spectrum import spectrogram
from crml.recordings.recording import Recording
from crml.scenes.plotting.spectrogram import NamedBox, draw_spectrogram
from crml.system.pictures import PictureFile
from crml_baselines.detection.report import Signals

_ROWS, _COLUMNS = 512, 1400


def _named_box(row: dict, tuning_hz: float) -> NamedBox:
    name, span = row["modulation"], (row["start_s"], row["stop_s"])
    extent = Extent.around(tuning_hz + row["center_hz"], row["bandwidth_hz"], span)
    return NamedBox(extent, zlib.crc32(name.encode()), name, row["inband_snr_db"])


class Picture:
    """Each block adds its own columns, so the recording is read once and never held."""

    def __init__(self, recording: Recording, file: PictureFile) -> None:
        self._recording, self._file = recording, file
        self._size = int(np.clip(2 ** round(np.log2(2 * recording.n_samples**0.5)), 32, _ROWS)) * (
            1 + recording.is_real
        )
        self._parts: dict[int, tuple[int, NDArray[np.float64]]] = {}

    def add(self, start: int, samples: NDArray) -> None:
        first, stop = (round(at * _COLUMNS / self._recording.n_samples) for at in (start, start + len(samples)))
        peak = float(np.abs(samples).max()) or 1
        power = spectrogram((samples / peak).astype(np.complex64), self._size, max(stop - first, 1))
        self._parts[start] = min(first, _COLUMNS - 1), power.astype(np.float64) * peak**2

    def save(self, signals: Signals) -> None:
        recording, power = self._recording, np.zeros((self._size, _COLUMNS))
        for first, part in self._parts.values():
            own = power[:, first : first + part.shape[1]]
            np.maximum(own, part, out=own)
        longest_first = sorted(signals, key=lambda row: row["start_s"] - row["stop_s"])
        tuning_hz = recording.tuning_at(0) if len(recording.tunings) == 1 else 0
        boxes = [_named_box(row, tuning_hz) for row in longest_first]
        figure, rate_hz = Figure((14, 7), layout="constrained"), recording.sample_rate_hz
        axes, band_hz = figure.subplots(), (tuning_hz - rate_hz / 2 * (not recording.is_real), tuning_hz + rate_hz / 2)
        shown = power[self._size // 2 * recording.is_real :] / (power.max() or 1)
        draw_spectrogram(axes, shown, recording.n_samples / rate_hz, band_hz, boxes)
        if tuning_hz:  # With all the digits that tell a narrow band's ticks apart.
            axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
            axes.yaxis.set_major_formatter(lambda hz, _: f"{hz / 1e6:.12g} MHz")
        elif recording.has_tuning:
            axes.set_ylabel("from the centre frequency, which changes")
        axes.set_title(f"{os.path.split(recording.name)[1]}: class and in-band SNR", size=11, parse_math=False)
        self._file.save(figure)
