"""The model `pulse`."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crml.dataset.entries import Entries
from crml.errors import CrmlError
from crml.recipes.recipe import Recipe
from crml_baselines.model import EntryClassifier, GradientStage, Stage, class_figures
from crml_baselines.pulse.network import PulseNetwork
from crml_baselines.pulse.views import LENGTH, N_SAMPLES, band_samples, views

_NOTES = """\
It keeps 192 of the FFT's 1,024 bins, around the band that the images show, and reads them in three ways.

- 192 learnt complex filters, a quarter of the entry long, slide over it. Their magnitudes are a richer picture than
  one wavelet's.
- A search finds the chirp that matches best and takes it off, with its phase. What is left of a polyphase code is a
  ripple that adds up coherently, and that differs between P1 and P4, and between Frank and P3.
- 64 learnt filters as long as the entry match pulses that never vary.

Nine convolutions over time and two dense layers follow. It holds no template of any waveform. The FFTs and the search
are outside the network, which takes real tensors.

AdamW, with batches of 256 at a rate of 0.003, which rises over 2 % of the run and falls to 0 over its last 60 %. Low
SNRs are drawn more often than the tracks have them.
"""
_LIMITS = """\
It always names a class. Noise, or a pulse unlike those of its training, can get a high score: a sweep twice as wide as
any in `cwt12-varied` is called a polyphase code or Costas with near certainty. It is not a detector.
"""
_ANY_SNR, _LOW_SNR = ({"snr_db": {"min": low, "max": high}} for low, high in ((-15.5, 12), (-14, -2)))


class Pulse(EntryClassifier):
    name = "pulse"
    summary = "Learnt matched filters and a dechirped view of the samples, then a small residual network."
    notes, limits = _NOTES, _LIMITS
    mixture = (
        *[("cwt12-varied", _ANY_SNR)] * 2,
        *[("cwt12-varied", _LOW_SNR)] * 3,
        ("cwt12", {"snr_db": {"values": [-16, -15, -14, -13, -11, -8, 0, 10], "weights": [3, 3, 3, 2, 2, 1, 1, 1]}}),
    )
    widest_preset = "cwt12-varied"
    class_tensors = ("network.dense.weight", "network.dense.bias")
    first_bin: Tensor

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__(classes)
        self.network = PulseNetwork(len(classes))
        self.register_buffer("first_bin", torch.tensor(0))

    @staticmethod
    def _band(recipe: Recipe) -> list[float]:
        return [round(edge_hz / recipe["sample_rate_hz"], 6) for edge_hz in recipe["image_band_hz"]]

    @classmethod
    def input_form(cls, recipe: Recipe) -> dict[str, Any]:
        low, high = cls._band(recipe)
        if recipe["n_samples"] != N_SAMPLES:
            raise CrmlError(f"pulse reads entries of {N_SAMPLES:,} samples, not {recipe['n_samples']:,}")
        if high - low > LENGTH / N_SAMPLES:
            raise CrmlError(
                f"pulse reads 3/16 of the sample rate, and image_band_hz spans {high - low:g} of it; narrow it"
            )
        return {"image_band_hz / sample_rate_hz": [low, high]}

    def adapt(self, entries: Entries, recipe: Recipe) -> None:
        self.first_bin.fill_(round((sum(self._band(recipe)) * N_SAMPLES - LENGTH) / 2))

    def views(self, iq: NDArray[np.float32]) -> Tensor:
        return views(band_samples(iq, int(self.first_bin)))

    def logits(self, inputs: NDArray) -> NDArray:
        return self.network(self.views(inputs).to(self.device)).float().cpu().numpy()

    def _examples(self, entries: Entries, _: np.random.Generator | None) -> tuple[Tensor, Tensor]:
        labelled = torch.from_numpy(entries["label"] >= 0)
        return self.views(entries["iq"])[labelled], torch.from_numpy(entries["label"])[labelled]

    def stages(self) -> list[Stage]:
        stage = GradientStage(
            name="classifier",
            network=self.network,
            epochs=35,
            epoch_entries=100_000,
            block_entries=3072,
            validation_entries=12_000,
            optimizer=functools.partial(torch.optim.AdamW, lr=3e-3, weight_decay=0.02, fused=True),
            batch_size=256,
            prepare=self._examples,
            measure=lambda batch, _: class_figures(self.network(batch[0]), batch[1]),
        )
        return [stage]
