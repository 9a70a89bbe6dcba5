"""The signals of a recording, as rows and as a table."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from crml.recordings.recording import Recording
from crml.scoring.report import aligned
from crml_baselines.detection.finds import Find
from crml_baselines.detection.measuring import family_of


class Signals(list[dict[str, Any]]):
    """The list that `crml detect --json` prints, by start. `print(signals)` shows it as a table."""

    def __str__(self) -> str:
        if not self:
            return "No signal was found."
        places = max(3, 2 - math.floor(math.log10(min(row["stop_s"] - row["start_s"] for row in self))))
        forms = dict.fromkeys(("start_s", "stop_s"), f".{places}f") | {"inband_snr_db": "z.1f", "score": ".2f"}

        def cell(name: str, value: Any) -> str:
            if value is None or isinstance(value, str):
                return value or "-"
            return format(value, forms.get(name, "z,.0f" if abs(value) >= 100 else "z.3g"))

        names = [name for name in self[0] if name != "frequency_hz" or any(row[name] for row in self)]
        return aligned([names, *([cell(name, row[name]) for name in names] for row in self)])


def signal_row(find: Find, recording: Recording, classes: Sequence[str], families: Sequence[str]) -> dict[str, Any]:
    """The class is the likeliest of the likeliest family."""
    family, rate_hz = family_of(find, families), recording.sample_rate_hz
    tuning_hz = recording.tuning_at(round((find.start + find.stop) / 2))
    return {
        "start_s": round(find.start) / rate_hz,
        "stop_s": max(round(find.stop), round(find.start) + 1) / rate_hz,
        "center_hz": find.center * rate_hz,
        "frequency_hz": tuning_hz + find.center * rate_hz if tuning_hz else None,
        "bandwidth_hz": find.width * rate_hz,
        "modulation": classes[int(np.where(np.array(families) == family, find.shares, -1).argmax())],
        "family": family,
        "symbol_rate_hz": None if math.isnan(find.symbol_rate) else find.symbol_rate * rate_hz,
        "inband_snr_db": round(10 * math.log10(find.snr), 2),
        "score": round(find.score, 4),
    }
