"""Where each burst lies, as either way of filling an entry leaves it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crml.scenes.drawing.emitters import Emitters


@dataclass(frozen=True)
class Layout:
    """The bursts that lie in some entries, by emitter and then in time."""

    emitters: Emitters  # A row for each burst, as are all these.
    emitter: NDArray[np.int64]  # The same for the bursts of one.
    number: NDArray[np.int64]
    width_hz: NDArray[np.float64]  # At the nominal clock, and the level of resizing that it was placed at,
    step_rate_hz: NDArray[np.float64]  # as is this.
    center_hz: NDArray[np.float64]
    start: NDArray[np.int64]  # The whole burst's, which may lie outside the entry.
    length: NDArray[np.int64]
    is_steady: NDArray[np.bool_]
    packet: NDArray[np.object_]
    asked: NDArray[np.int64]  # For each entry and table, the number of emitters that were to be placed,
    placed: NDArray[np.int64]  # and of those that were.
