"""The design of `sync` and `sync-wide`.

A detector network proposes boxes. Signal processing, with no weights, measures features of each proposal. From those a
classifier head gives the class, corrections to the box, and a score. The head trains after the detector, on the
detector's own proposals, the false ones included.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from crml.dataset.entries import Entries
from crml.dsp.boxes import Boxes
from crml_baselines.devices import mixed_precision
from crml_baselines.head_loss import FALSE_BOX, HeadOutput, head_figures
from crml_baselines.model import Columns, GradientStage, Stage
from crml_baselines.scene_model import Detections, SceneModel, training_boxes

Analysis = TypeVar("Analysis")
BoxFilter: TypeAlias = Callable[[Boxes], NDArray[np.bool_]]
_GIVEN_SCORE = 0.9  # What the head is told of a box that its detector did not propose.


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How one of the two networks trains: AdamW's settings, and those of a `GradientStage`."""

    learning_rate: float
    weight_decay: float
    batch_size: int
    epochs: int
    epoch_entries: int
    block_entries: int
    validation_entries: int
    time_share: float = 1
    checks: int = 20

    def stage(self, name: str, network: nn.Module, prepare: Callable, measure: Callable) -> GradientStage:
        return GradientStage(
            name=name,
            network=network,
            optimizer=functools.partial(
                torch.optim.AdamW, lr=self.learning_rate, weight_decay=self.weight_decay, fused=True
            ),
            prepare=prepare,
            measure=measure,
            batch_size=self.batch_size,
            epochs=self.epochs,
            epoch_entries=self.epoch_entries,
            block_entries=self.block_entries,
            validation_entries=self.validation_entries,
            time_share=self.time_share,
            checks=self.checks,
        )


class Targets(NamedTuple):
    """What the head should say of each proposal."""

    signals: NDArray[np.int64]  # The signal that it is matched to.
    is_true: NDArray[np.bool_]  # Where it is not, the other two fields are ignored.
    corrections: NDArray[np.float64]


class TwoStageModel(SceneModel, Generic[Analysis]):
    """`Analysis` is whatever a model computes once for a batch of entries, and uses in both stages."""

    class_tensors = ("classifier.dense.weight", "classifier.dense.bias")
    detector: nn.Module
    classifier: nn.Module  # From features to a `HeadOutput`.
    detector_batch: ClassVar[int]  # Entries at once, so that a layer's output stays in the cache.
    detector_schedule: ClassVar[Schedule]
    classifier_schedule: ClassVar[Schedule]
    repeats: ClassVar[int] = 1  # How often the head sees each example.

    def analyse(self, iq: NDArray[np.float32]) -> Analysis:
        raise NotImplementedError

    def propose(self, analysis: Analysis) -> Boxes:
        raise NotImplementedError

    def features(self, analysis: Analysis, proposals: Boxes) -> tuple[Boxes, NDArray[np.float32]]:
        """Return the proposals, which measuring may have moved, and the head's input."""
        raise NotImplementedError

    def correct(self, proposals: Boxes, corrections: NDArray[np.float64]) -> tuple[Boxes, Columns]:
        """Return the better boxes, and any other columns of the predictions."""
        raise NotImplementedError

    def detector_examples(self, entries: Entries) -> tuple[Tensor, Tensor]:
        """Return the detector's input and its targets."""
        raise NotImplementedError

    def detector_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        raise NotImplementedError

    def targets(self, entries: Entries, proposals: Boxes, truth: Boxes) -> Targets:
        raise NotImplementedError

    def box_loss(self, corrections: Tensor, true_corrections: Tensor) -> tuple[Tensor, Tensor]:
        """Return each corrected box's IoU with the true one, and its loss."""
        raise NotImplementedError

    def run_detector(self, planes: Tensor) -> Tensor:
        with torch.no_grad(), mixed_precision(self.device):
            return torch.cat([self.detector(some) for some in planes.to(self.device).split(self.detector_batch)]).cpu()

    def _proposals(
        self, iq: NDArray[np.float32], given: Boxes | None = None, wanted: BoxFilter | None = None
    ) -> tuple[Boxes, Tensor]:
        analysis = self.analyse(iq)
        if given is None:
            proposals = self.propose(analysis)
        else:
            proposals = given._replace(scores=np.full(len(given.rows), _GIVEN_SCORE))
        if wanted is not None:
            proposals = proposals.take(wanted(proposals))
        proposals, features = self.features(analysis, proposals)
        return proposals, torch.from_numpy(features)

    @torch.no_grad()
    def examine(self, iq: NDArray[np.float32], given: Boxes | None, wanted: BoxFilter | None = None) -> Detections:
        """`wanted` picks which of the detector's proposals are measured, as that is most of the work."""
        proposals, features = self._proposals(iq, given, wanted)
        logits, quality, corrections = (x.cpu().double().numpy() for x in self.classifier(features.to(self.device)))
        boxes, measured = self.correct(proposals, corrections)
        boxes = boxes._replace(scores=1 / (1 + np.exp(-quality.clip(-50, 50))))
        return Detections(boxes if given is None else given, logits, measured)

    def detect(self, iq: NDArray[np.float32]) -> Boxes:
        """The head corrects and scores each box, so this takes as long as `examine`."""
        return self.examine(iq, None).boxes

    def classify(self, iq: NDArray[np.float32], boxes: Boxes) -> NDArray:
        return self.examine(iq, boxes).logits

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        """The shipped weights, and any others of crml 0.1.0, call the classifier `judge`."""
        super().restore({name.replace("judge.", "classifier.", 1): value for name, value in tensors.items()})

    def _classifier_examples(self, entries: Entries, random: np.random.Generator | None) -> list[Tensor]:
        self.detector.eval()
        truth, (proposals, features) = training_boxes(entries), self._proposals(entries["iq"])
        if not len(proposals.rows):  # A detector that has hardly been trained finds nothing.
            proposals, features = self._proposals(entries["iq"], truth)
        targets = self.targets(entries, proposals, truth)
        labels = np.where(targets.is_true, entries.signals["modulation"][targets.signals], FALSE_BOX)
        corrections = np.where(targets.is_true[:, None], targets.corrections, 0).astype(np.float32)
        examples = [features, torch.from_numpy(labels), torch.from_numpy(corrections)]
        return examples if random is None else [torch.cat([tensor] * self.repeats) for tensor in examples]

    def _detector_figures(self, batch: Sequence[Tensor], _: float) -> dict[str, Tensor]:
        planes, targets = batch
        return {"loss": self.detector_loss(self.detector(planes), targets)}

    def _classifier_figures(self, batch: Sequence[Tensor], _: float) -> dict[str, Tensor]:
        features, labels, true_corrections = batch
        output: HeadOutput = self.classifier(features)
        return head_figures(output, labels, *self.box_loss(output.corrections, true_corrections))

    def stages(self) -> list[Stage]:
        return [
            self.detector_schedule.stage(
                "detector", self.detector, lambda entries, _: self.detector_examples(entries), self._detector_figures
            ),
            self.classifier_schedule.stage(
                "classifier", self.classifier, self._classifier_examples, self._classifier_figures
            ),
        ]
