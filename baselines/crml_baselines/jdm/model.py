"""The model `jdm`."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crml.dataset.entries import Entries
from crml.dsp.bands import to_baseband
from crml.dsp.boxes import Boxes, true_boxes
from crml.dsp.samples import unit_samples
from crml.recipes.recipe import Recipe
from crml_baselines.jdm.classifier import DROPOUT, Classifier
from crml_baselines.jdm.detector import ANCHORS, Detector, decode, detector_input, detector_loss, encode
from crml_baselines.model import LENGTHS, GradientStage, Stage, check_length, class_figures
from crml_baselines.scene_model import SceneModel, typical_widths

_NOTES = """\
The detector takes the FFT through five blocks of three convolutions (16 to 256 channels, kernel 3, batch normalisation
and ReLU, pooling after the first three) to cells of 8 bins. Each cell has three anchors, which predict a confidence, a
centre and a width; non-maximum suppression follows. Each proposal is moved to baseband, FIR low-passed, and classified
by convolutions of 256 (1 x 3), 256 (1 x 3) and 80 (2 x 3) with ReLU and dropout, a sum over time and a linear layer.

As in the paper: Adam with batches of 12 for 30 epochs, then AdamW (decay 0.00005) with batches of 32 for 60, both at
0.001. An epoch of the full budget is 20,000 entries. The paper is silent on the rest, which is this project's choice.

- The detector reads log amplitude, scaled by the mean power, and phase, under a Tukey window with 20 % taper.
- The anchors are the 5th, 50th and 95th percentiles of the training widths. A box trains its two nearest cells.
- The low-pass is flat to 0.27 box widths and stops from 0.56, which is close to a matched filter. Each proposal is
  scaled to unit power.
- The classifier's stride is 1, as the paper's 2 cannot give its 1,194 outputs. It trains on true boxes whose centres
  and widths are moved by 1 % of the width (one standard deviation), as the detector's are.
- Its first taps are learnt as a value, a slope and a curvature, and its 80 sums are batch-normalised. Both only speed
  up training: once trained, they are a plain convolution and a plain linear layer.
- In training, the sum over time is estimated from every 11th output, from a random start. Validation and prediction
  sum all 1,194.
- The rate rises over 2 % of a stage and falls to 0 over its last 60 %. Dropout starts at 0.5, with one mask for a
  batch, and falls to 0 over the first 30 %. Gradients are clipped to a norm of 2.
"""
_EPOCH_ENTRIES = 20_000
_BOX_ERROR = 0.01
_DROPOUT_ENDS = 0.3
_CPU_BATCH_SAMPLES = 2400  # So that a layer's output stays in the cache.


def _proposals(iq: NDArray[np.float32], boxes: Boxes) -> Tensor:
    return torch.view_as_real(torch.from_numpy(to_baseband(unit_samples(iq), boxes))).transpose(1, 2)


class Jdm(SceneModel):
    name = "jdm"
    summary = (
        "The CRML23 paper's JDM: a convolutional detector on the FFT, then a convolutional classifier of each box."
    )
    notes = _NOTES
    class_tensors = ("classifier.dense.weight", "classifier.dense.bias")

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__(classes)
        self.detector, self.classifier = Detector(), Classifier(len(classes))

    @classmethod
    def input_form(cls, recipe: Recipe) -> dict[str, Any]:
        check_length(cls.name, recipe["n_samples"], *LENGTHS[cls.name])
        return {"n_samples": recipe["n_samples"]}

    def adapt(self, entries: Entries, recipe: Recipe) -> None:
        self.detector.anchors.copy_(torch.from_numpy(typical_widths(entries, ANCHORS)))

    @torch.no_grad()
    def _in_batches(self, network: torch.nn.Module, inputs: Tensor, times: int = 1) -> Tensor:
        size = times * max(1, _CPU_BATCH_SAMPLES // inputs.shape[2]) if self.device.type == "cpu" else 64 * times
        return torch.cat([network(batch) for batch in inputs.to(self.device).split(size)])

    def detect(self, iq: NDArray[np.float32]) -> Boxes:
        outputs = self._in_batches(self.detector, detector_input(unit_samples(iq)), times=16)
        return decode(outputs, iq.shape[2], self.detector.anchors)

    def classify(self, iq: NDArray[np.float32], boxes: Boxes) -> NDArray:
        return self._in_batches(self.classifier, _proposals(iq, boxes)).cpu().numpy()

    def _detector_examples(self, entries: Entries, _: np.random.Generator | None) -> tuple[Tensor, Tensor]:
        iq, anchors = entries["iq"], self.detector.anchors.cpu().numpy()
        return detector_input(unit_samples(iq)), encode(true_boxes(entries), len(iq), iq.shape[2], anchors)

    @staticmethod
    def _classifier_examples(entries: Entries, random: np.random.Generator | None) -> tuple[Tensor, Tensor]:
        boxes = true_boxes(entries)
        errors = _BOX_ERROR * boxes.widths * (random or np.random.default_rng(0)).standard_normal((2, len(boxes.rows)))
        moved = boxes._replace(centers=boxes.centers + errors[0], widths=boxes.widths + errors[1])
        return _proposals(entries["iq"], moved), torch.from_numpy(entries.signals["modulation"])

    def _classifier_figures(self, batch: Sequence[Tensor], used: float) -> dict[str, Tensor]:
        return class_figures(self.classifier(batch[0], DROPOUT * max(0, 1 - used / _DROPOUT_ENDS)), batch[1])

    def stages(self) -> list[Stage]:
        detector = GradientStage(
            name="detector",
            network=self.detector,
            epochs=30,
            epoch_entries=_EPOCH_ENTRIES,
            block_entries=240,
            validation_entries=1000,
            time_share=3,
            optimizer=functools.partial(torch.optim.Adam, lr=1e-3, fused=True),
            batch_size=12,
            prepare=self._detector_examples,
            measure=lambda batch, _: {"loss": detector_loss(self.detector(batch[0]), batch[1])},
        )
        classifier = GradientStage(
            name="classifier",
            network=self.classifier,
            epochs=60,
            epoch_entries=_EPOCH_ENTRIES,
            block_entries=48,
            validation_entries=500,
            time_share=7,
            checks=10,
            optimizer=functools.partial(torch.optim.AdamW, lr=1e-3, weight_decay=5e-5, fused=True),
            batch_size=32,
            prepare=self._classifier_examples,
            measure=self._classifier_figures,
        )
        return [detector, classifier]
