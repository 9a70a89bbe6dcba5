"""An unmodulated carrier. It has no width of its own, so its box is as narrow as its length allows."""

import numpy as np
from numpy.typing import NDArray

from crml.waveforms.waveform import Burst, Modulator, Waveform


def _write(burst: Burst, out: NDArray[np.float32]) -> None:
    out[0, : burst.wanted], out[1, : burst.wanted] = 1, 0


WAVEFORMS = [Waveform("tone", "tone", lambda: Modulator(_write, width=0))]
