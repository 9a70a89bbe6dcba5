"""The model `sync`."""

import functools
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crml.dataset.entries import Entries
from crml.errors import CrmlError
from crml.kinds.selection import find_preset
from crml.recipes.recipe import Recipe
from crml.scenes.keys import has_bursts, has_families
from crml_baselines.baseband import unit_samples, without_dc
from crml_baselines.boxes import Boxes, SceneModel, nearest, true_boxes
from crml_baselines.devices import mixed_precision
from crml_baselines.model import Columns, Descent, Stage, check_length
from crml_baselines.sync.detector import (
    STRIDE,
    Detector,
    Spectra,
    certainty,
    decode,
    detector_loss,
    encode,
    with_unions,
)
from crml_baselines.sync.judge import Judge, judge_figures
from crml_baselines.sync.receiver import Receiver
from crml_baselines.sync.timing import USUAL_EXCESS

_NOTES = """\
It sees only the samples, at any gain, and holds no list of symbol rates, roll-offs or widths.

1. The detector reads the power spectrum against its noise floor, under two windows. A stride of 8 and eight dilated
   residual convolutions give each cell a box, and the error to expect of it. Two like boxes that touch are also
   offered as one.
2. The receiver has no weights. It finds the symbol rate and timing from the line between the band's two edges, and
   samples a matched filter. For each of the five constellations it finds the carrier from the line that the
   constellation's symmetry leaves, then fits a quadratic gain and a six-tap equaliser by EM, with the noise annealed.
3. The judge, a dense network, weighs those likelihoods and lines with the spectrum's shape. It gives the class, a
   better box, the symbol rate, the SNR, and a score that estimates the box's overlap with the truth.

Both networks take real tensors; the FFTs, the receiver and the decoding are outside them. Each trains with AdamW at a
rate that rises over 2 % of its stage and falls to 0 over the last 60 %. The judge trains on the detector's own boxes,
the false ones included.
"""
_LIMITS = """\
It expects signals that last the whole entry and lie inside the band, with echoes well under a symbol, on a flat noise
floor. A filter's skirts within the band give false boxes, and an SNR that is too high. A DC spike is removed first.
"""
_SNRS_DB = [*range(-10, 33, 2), math.inf]
_VARIED = {
    "samples_per_symbol": {"min": 6, "max": 26, "log": True},
    "rolloff": {"min": 0.18, "max": 0.52},
    "snr_db": {"values": _SNRS_DB, "weights": [3 if db < 6 or db == math.inf else 1 for db in _SNRS_DB]},
    "power_db": {"min": -3, "max": 3},
    "channel": {"values": ["none", "rayleigh", "rician"], "weights": [1, 2, 2]},
    "doppler_hz": {"min": 0, "max": 45},
    "empty_fraction": 0.05,
}
_LEAST_OVERLAP = 0.3  # A box with less is a false one.
_BATCH_ENTRIES = 48  # So that a layer's output stays in the cache.


class Sync(SceneModel):
    name = "sync"
    summary = "A small learnt detector, then a receiver that synchronises to each signal before it decides."
    notes, limits = _NOTES, _LIMITS
    mixture = tuple(
        ("crml23", _VARIED | {"lowpass": lowpass, "pulse_span": span, "guard": guard})
        for lowpass, span, guard in ((True, 4, 1.5), (False, 4, 2), (True, 4, 1.75), (False, 4, 1.35), (True, 10, 1.1))
    )
    class_tensors = ("judge.dense.weight", "judge.dense.bias")
    receiver: ClassVar[Receiver] = Receiver()

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__(classes)
        self.detector, self.judge = Detector(), Judge(len(classes))

    @classmethod
    def input_form(cls, recipe: Recipe) -> dict[str, Any]:
        check_length(cls.name, recipe["n_samples"], 256, 16_384)
        if recipe["n_samples"] % STRIDE:
            raise CrmlError(f"sync reads a multiple of {STRIDE} samples, not {recipe['n_samples']:,}; change n_samples")
        return {"n_samples": recipe["n_samples"]}

    @classmethod
    def variant_for(cls, recipe: Recipe) -> str:
        return "sync-wide" if has_bursts(recipe) or has_families(recipe) else cls.name

    @classmethod
    def preset_for_arrays(cls, n_samples: int) -> str:
        return "wide" if n_samples == find_preset("wide").recipe["n_samples"] else cls.widest_preset

    def evidence(self, iq: NDArray[np.float32], given: Boxes | None = None) -> tuple[Boxes, Tensor]:
        samples = without_dc(unit_samples(iq))
        spectra = Spectra.of(samples)
        with torch.no_grad(), mixed_precision(self.device):
            batches = spectra.network_input().to(self.device).split(_BATCH_ENTRIES)
            outputs = torch.cat([self.detector(batch) for batch in batches]).cpu().numpy()
        boxes = with_unions(decode(outputs, iq.shape[2])) if given is None else given
        return boxes, torch.from_numpy(self.receiver(samples, spectra, boxes, certainty(outputs, boxes, iq.shape[2])))

    def examine(self, iq: NDArray[np.float32], given: Boxes | None) -> tuple[Boxes, NDArray, Columns]:
        boxes, evidence = self.evidence(iq, given)
        logits, quality, center, width, rate, snr = (
            x.cpu().double().numpy() for x in self.judge(evidence.to(self.device))
        )
        widths = boxes.widths * np.exp(width)
        measured = {"symbol_rate_hz": boxes.widths * np.exp(rate) / USUAL_EXCESS, "inband_snr_db": 10 * snr}
        better = Boxes(
            boxes.rows, boxes.centers + boxes.widths * center, widths, 1 / (1 + np.exp(-quality.clip(-50, 50)))
        )
        return better if given is None else given, logits, measured

    @staticmethod
    def _detector_examples(entries: Entries, _: np.random.Generator | None) -> tuple[Tensor, Tensor]:
        iq = entries["iq"]
        return Spectra.of(unit_samples(iq)).network_input(), encode(true_boxes(entries), len(iq), iq.shape[2])

    def _judge_examples(self, entries: Entries, _: np.random.Generator | None) -> tuple[Tensor, Tensor, Tensor]:
        self.detector.eval()
        (boxes, evidence), truth, signals = self.evidence(entries["iq"]), true_boxes(entries), entries.signals
        if not len(boxes.rows):  # A detector that has hardly been trained finds nothing.
            boxes, evidence = self.evidence(entries["iq"], truth)
        which, overlaps = nearest(boxes, truth)
        is_real, rates = overlaps > _LEAST_OVERLAP, signals["symbol_rate_hz"] / entries["sample_rate_hz"][truth.rows]
        targets = [(truth.centers[which] - boxes.centers) / boxes.widths, np.log(truth.widths[which] / boxes.widths)]
        targets += [np.log(USUAL_EXCESS * rates[which] / boxes.widths), signals["inband_snr_db"][which] / 10]
        labels = np.where(is_real, signals["modulation"][which], -1)
        return evidence, torch.from_numpy(labels), torch.from_numpy(np.where(is_real, targets, 0).T.astype(np.float32))

    def stages(self) -> list[Stage]:
        detector = Descent(
            name="detector",
            network=self.detector,
            epochs=7,
            epoch_entries=100_000,
            block_entries=1280,
            validation_entries=5000,
            time_share=2,
            optimizer=functools.partial(torch.optim.AdamW, lr=4e-3, weight_decay=0.02, fused=True),
            batch_size=64,
            prepare=self._detector_examples,
            measure=lambda batch, _: {"loss": detector_loss(self.detector(batch[0]), batch[1])},
        )
        judge = Descent(
            name="judge",
            network=self.judge,
            epochs=4,
            epoch_entries=100_000,
            block_entries=500,
            validation_entries=5000,
            optimizer=functools.partial(torch.optim.AdamW, lr=3e-3, weight_decay=0.02, fused=True),
            batch_size=256,
            prepare=self._judge_examples,
            measure=lambda batch, _: judge_figures(self.judge(batch[0]), *batch[1:]),
        )
        return [detector, judge]
