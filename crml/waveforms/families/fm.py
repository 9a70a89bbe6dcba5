"""FM of speech-like noise."""

import numpy as np
from numpy.typing import NDArray

from crml.recipes.keys import Key, Number
from crml.waveforms.waveform import MIN_CLASS_SYMBOLS, Design, Random, Waveform

FM_INDEX = Key(
    "fm_index",
    "signal",
    [1, 2, 3, 5],
    Number(0.5, 10),
    "FM's deviation at 3 times the audio's RMS, over the highest audio frequency.",
)
_FM_SOURCE_PERIOD = 4


def fm(fm_index: float) -> Design:
    """The phase is made at a low rate, and each of its intervals is then filled in by a windowed sinc of 8 taps.

    >>> from crml.randomness.sequences import Random
    >>> np.allclose(np.hypot(*fm(2).make(100, Random(0, 0, 0))), 1, atol=1e-4)
    True
    """
    import scipy.fft

    from crml.waveforms.audio import PEAK, audio_bins
    from crml.waveforms.phasors import phasors

    times = round(0.8 * (fm_index + 1) + 0.3)
    distances = np.arange(times) / times + 3 - np.arange(8)[:, None]
    taps = np.sinc(distances) * np.i0(6 * np.sqrt(np.maximum(1 - (distances / 4) ** 2, 0)))
    taps = (taps / taps.sum(axis=0) * fm_index / PEAK / 2).astype(np.float32)

    def make(count: int, random: Random) -> NDArray[np.float32]:
        intervals = -(-count // times)
        lines, size = audio_bins(intervals + 8, _FM_SOURCE_PERIOD, random, integrated=True)
        turns = scipy.fft.irfft(lines, size, norm="forward")
        return phasors(np.stack([turns[k : k + intervals] for k in range(8)]).T @ taps)

    return Design(make, min_class_steps=MIN_CLASS_SYMBOLS * _FM_SOURCE_PERIOD * times)


WAVEFORMS = [Waveform("FM", "FM", fm, (FM_INDEX,))]
