"""The model `sync-wide`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crml.dataset.entries import Entries
from crml.dsp.boxes import Boxes, pairwise_iou, true_boxes
from crml.dsp.samples import unit_samples
from crml.errors import CrmlError
from crml.recipes.recipe import Recipe
from crml_baselines.model import Columns, GradientStage, Stage, others_that_read
from crml_baselines.scene_model import Detections
from crml_baselines.two_stage import BoxFilter, Schedule, Targets, TwoStageModel
from crml_baselines.wide import windows
from crml_baselines.wide.detector import N_SAMPLES, BurstDetector, decode, detector_loss, encode, spectrograms
from crml_baselines.wide.features import box_features
from crml_baselines.wide.head import ClassifierHead, box_loss

_NOTES = """\
It sees only the samples, at any gain.

1. The detector is a U-Net over a 256-bin spectrogram and the peaks of two finer ones, all against the noise floor. Each
   cell of 4 bins by 4 frames gives a box, and says whether it is a tone's.
2. A tone's frequency and ends are then fitted to the samples. Every box is moved to baseband, where its power is
   profiled across frequency and along time. Its first 256 cycles give histograms of amplitude and frequency,
   correlations, and cumulants at the symbol instants.
3. The classifier, a dense network, turns those into the class, a better box, and a score that estimates the box's
   overlap with the truth.

Both networks take real tensors. Each trains with AdamW at a rate that rises over 2 % of its stage and falls to 0 over
the last 60 %. The classifier trains on the detector's own boxes, the false ones included, and sees each three times. It
fits no constellation and no equaliser, so it is much weaker than `sync` at telling the classes of a family apart.
"""
_LIMITS = """\
It expects bursts of 1,000 samples or more that do not overlap, on a nearly flat noise floor. Most signals under 0 dB in
their band are missed.
"""
_MIN_IOU = 0.2  # A proposal with less is a false one.
_MIN_DURATION = 16 / N_SAMPLES
_MIN_BLOCK_ENTRIES = 8  # Fewer long ones could all be empty.
_SPECTROGRAM_ENTRIES = 8  # At once, so that they stay in the cache.


class Analysis(NamedTuple):
    samples: NDArray[np.complex64]
    planes: Tensor  # The detector's input.
    floors: NDArray[np.float32]  # Each entry's noise power.


def _edges(boxes: Boxes) -> NDArray[np.float64]:
    """Return each box's low edge, high edge, start and stop."""
    return np.column_stack([boxes.centers - boxes.widths / 2, boxes.centers + boxes.widths / 2, boxes.times])


def _sizes(edges: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the unit in which each edge is corrected."""
    low, high, start, stop = edges.T
    return np.column_stack([high - low, stop - start]).repeat(2, axis=1)


class SyncWide(TwoStageModel[Analysis]):
    name = "sync-wide"
    summary = "sync for bursts of every family: a U-Net on spectrograms, then a classifier of each box at baseband."
    notes, limits = _NOTES, _LIMITS
    mixture, widest_preset = (("wide", {}),), "wide"
    detector_loss, box_loss = staticmethod(detector_loss), staticmethod(box_loss)
    detector_batch = 16
    detector_schedule = Schedule(
        learning_rate=4e-3,
        weight_decay=0.02,
        batch_size=16,
        epochs=7,
        epoch_entries=50_000,
        block_entries=128,
        validation_entries=600,
        checks=10,
    )
    classifier_schedule = Schedule(
        learning_rate=1.5e-3,
        weight_decay=0.05,
        batch_size=256,
        epochs=4,
        epoch_entries=50_000,
        block_entries=512,
        validation_entries=1000,
        checks=10,
    )
    repeats = 3  # An example costs far more to make than to learn from.

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__(classes)
        self.detector, self.classifier = BurstDetector(), ClassifierHead(len(classes))
        self._windows = 1  # In a training entry.

    @classmethod
    def input_form(cls, recipe: Recipe) -> dict[str, Any]:
        if recipe["n_samples"] < N_SAMPLES:
            raise CrmlError(
                f"sync for bursts and other families reads {N_SAMPLES:,} samples or more, not {recipe['n_samples']:,}; "
                f"raise n_samples, or an import's --samples{others_that_read(recipe['n_samples'])}"
            )
        return {}

    @classmethod
    def window_samples(cls, recipe: Recipe) -> int:
        return N_SAMPLES

    def adapt(self, entries: Entries, recipe: Recipe) -> None:
        self._windows = len(windows.window_starts(recipe["n_samples"]))

    def _in_windows(self, stage: Stage) -> Stage:
        """Return a stage that sees about as many windows of long entries as it would see short ones."""
        assert isinstance(stage, GradientStage)
        return replace(
            stage,
            prepare=lambda entries, random: stage.prepare(windows.cut_entries(entries), random),
            epoch_entries=stage.epoch_entries // self._windows,
            block_entries=max(stage.block_entries // self._windows, _MIN_BLOCK_ENTRIES),
            validation_entries=max(stage.validation_entries // self._windows, _MIN_BLOCK_ENTRIES),
        )

    def stages(self) -> list[Stage]:
        return super().stages() if self._windows == 1 else [self._in_windows(stage) for stage in super().stages()]

    def examine(self, iq: NDArray[np.float32], given: Boxes | None, wanted: BoxFilter | None = None) -> Detections:
        if (n_samples := iq.shape[2]) == N_SAMPLES:
            return super().examine(iq, given, wanted)
        if given is None:
            found = super().examine(windows.cut_samples(iq), None, wanted)
            return windows.join(found, windows.link(found.boxes, n_samples), n_samples)
        pieces, owners = windows.cut_boxes(given, n_samples)
        return windows.join(super().examine(windows.cut_samples(iq), pieces), owners, n_samples)._replace(boxes=given)

    def analyse(self, iq: NDArray[np.float32]) -> Analysis:
        samples, step = unit_samples(iq), _SPECTROGRAM_ENTRIES
        planes, floors = zip(*(spectrograms(samples[k : k + step]) for k in range(0, len(iq), step)), strict=True)
        return Analysis(samples, torch.cat(planes), np.concatenate(floors))

    def propose(self, analysis: Analysis) -> Boxes:
        return decode(self.run_detector(analysis.planes))

    def features(self, analysis: Analysis, proposals: Boxes) -> tuple[Boxes, NDArray[np.float32]]:
        return box_features(analysis.samples, analysis.floors, proposals)

    def correct(self, proposals: Boxes, corrections: NDArray[np.float64]) -> tuple[Boxes, Columns]:
        edges = _edges(proposals)
        low, high, start, stop = (edges + corrections * _sizes(edges)).T
        start = np.clip(start, 0, 1 - _MIN_DURATION)
        widths, spans = np.clip(high - low, 1 / N_SAMPLES, 1), [start, np.clip(stop, start + _MIN_DURATION, 1)]
        return proposals._replace(centers=(low + high) / 2, widths=widths, spans=np.column_stack(spans)), {}

    def detector_examples(self, entries: Entries) -> tuple[Tensor, Tensor]:
        return self.analyse(entries["iq"]).planes, encode(true_boxes(entries), len(entries))

    def targets(self, entries: Entries, proposals: Boxes, truth: Boxes) -> Targets:
        """Only a signal's best proposal is a true one, so that the head learns to score its other parts low."""
        ious = pairwise_iou(proposals, truth)
        which, edges = ious.argmax(axis=1), _edges(proposals)
        is_best = ious.argmax(axis=0)[which] == np.arange(len(which))
        return Targets(which, is_best & (ious.max(axis=1) > _MIN_IOU), (_edges(truth)[which] - edges) / _sizes(edges))
