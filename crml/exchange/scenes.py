"""What an importer hands over: scenes whose labels are known, and whose samples are read when they are written."""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crml.scenes.keys import CRML23_CLASSES
from crml.waveforms.catalog import FAMILY_OF
from crml.waveforms.waveform import FAMILIES

MEASURES = ("symbol_rate_hz", "signal_power_db", "signal_snr_db", "inband_snr_db")


class Signal(NamedTuple):
    center_hz: float
    bandwidth_hz: float
    start_sample: int
    stop_sample: int
    annotation: str  # The source's own name for its class.
    symbol_rate_hz: float = np.nan
    signal_power_db: float = np.nan
    signal_snr_db: float = np.nan
    inband_snr_db: float = np.nan
    # The rest come only from crml's own exports.
    family: str = ""
    waveform: str = ""
    emitter_id: int = -1
    visible_fraction: float = np.nan
    payload: str | None = None


class Scene(NamedTuple):
    scene: int  # Entries that share this number share their signals or their recording, so they stay in one split.
    source: str
    condition: str
    first_sample: int
    signals: Sequence[Signal]


class Found(NamedTuple):
    scenes: list[Scene]
    sample_rate_hz: float
    n_samples: int
    digest: str  # Of the labels and the samples.
    read: Callable[[Scene], tuple[NDArray[np.floating], float]]  # I and Q of shape (2, n_samples), and `snr_db`.
    notes: str  # For the card.


def class_names(labels: Iterable[str]) -> tuple[tuple[str, ...], dict[str, str]]:
    """Return the classes, and each label's. Labels that differ only in letter case or spacing are one class.

    >>> class_names(["qpsk", "LTE uplink", "", "lte  uplink", "QAM-16"])[1]
    {'': 'unknown', 'LTE uplink': 'LTE_uplink', 'QAM-16': '16QAM', 'lte  uplink': 'LTE_uplink', 'qpsk': 'QPSK'}
    """
    known = {re.sub(r"[\W_]", "", name.casefold()): name for name in (*FAMILIES, *FAMILY_OF, "unknown")}
    by_key: dict[str, str] = {"": "unknown"}
    names = {}
    for label in sorted(set(labels)):
        key, bare = " ".join(label.casefold().split()), re.sub(r"[\s_-]", "", label.casefold())
        if key not in by_key:
            plain = re.sub(r"[^\w-]+", "_", label.strip()).strip("_-")[:28] or "class"
            taken = {name.casefold() for name in by_key.values()}
            numbered = (f"{plain}_{k}" for k in itertools.count(2))
            free = (name for name in itertools.chain([plain], numbered) if name.casefold() not in taken)
            by_key[key] = known.get(bare) or known.get(re.sub(r"^([a-z]+)(\d+)$", r"\2\1", bare)) or next(free)
        names[label] = by_key[key]
    used = set(names.values())
    used |= set(CRML23_CLASSES) if used <= set(CRML23_CLASSES) else set()
    return (*(name for name in FAMILY_OF if name in used), *sorted(used - set(FAMILY_OF))), names
