"""The model `sync-wide`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crml.dataset.entries import Entries
from crml.errors import CrmlError
from crml.recipes.recipe import Recipe
from crml_baselines.baseband import unit_samples
from crml_baselines.boxes import Boxes, SceneModel, overlap, true_boxes
from crml_baselines.devices import mixed_precision
from crml_baselines.model import Columns, Descent, Stage
from crml_baselines.wide.detector import N_SAMPLES, BurstDetector, decode, detector_loss, encode, spectrograms
from crml_baselines.wide.evidence import gather_evidence
from crml_baselines.wide.judge import BurstJudge, judge_figures

_NOTES = """\
It sees only the samples, at any gain.

1. The detector is a U-Net over a 256-bin spectrogram and the peaks of two finer ones, all against the noise floor. Each
   cell of 4 bins by 4 frames gives a box, and says whether it is a tone's.
2. A tone's frequency and ends are then fitted to the samples. Every box is moved to baseband, where its power is
   profiled across frequency and along time. Its first 256 cycles give histograms of amplitude and frequency,
   correlations, and cumulants at the symbol instants.
3. The judge, a dense network, turns those into the class, a better box, and a score that estimates the box's overlap
   with the truth.

Both networks take real tensors. Each trains with AdamW at a rate that rises over 2 % of its stage and falls to 0 over
the last 60 %. The judge trains on the detector's own boxes, the false ones included, and sees each three times. It fits
no constellation and no equaliser, so it is much weaker than `sync` at telling the classes of a family apart.
"""
_LIMITS = """\
It expects bursts of 1,000 samples or more that do not overlap, on a nearly flat noise floor. Most signals under 0 dB in
their band are missed.
"""
Sieve: TypeAlias = Callable[[Boxes], NDArray[np.bool_]]
_LEAST_OVERLAP = 0.2  # A box with less is a false one.
_BATCH_ENTRIES = 8  # So that the spectrograms stay in the cache.
_REPEATS = 3  # An example costs far more to make than to learn from.


def _edges(boxes: Boxes) -> NDArray[np.float64]:
    assert boxes.spans is not None
    return np.column_stack([boxes.centers - boxes.widths / 2, boxes.centers + boxes.widths / 2, boxes.spans])


def _sizes(edges: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.repeat(edges[:, 1::2] - edges[:, ::2], 2, axis=1)


def _moved(boxes: Boxes, moves: NDArray[np.float64]) -> Boxes:
    edges = _edges(boxes)
    low, high, start, stop = (edges + moves * _sizes(edges)).T
    start = np.clip(start, 0, 1 - 16 / N_SAMPLES)
    spans = np.column_stack([start, np.clip(stop, start + 16 / N_SAMPLES, 1)])
    return boxes._replace(centers=(low + high) / 2, widths=np.clip(high - low, 1 / N_SAMPLES, 1), spans=spans)


class SyncWide(SceneModel):
    name = "sync-wide"
    summary = "sync for bursts of every family: a U-Net on spectrograms, then a dense judge of each box at baseband."
    notes, limits = _NOTES, _LIMITS
    mixture, widest_preset = (("wide", {}),), "wide"
    class_tensors = ("judge.dense.weight", "judge.dense.bias")

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__(classes)
        self.detector, self.judge = BurstDetector(), BurstJudge(len(classes))

    @classmethod
    def input_form(cls, recipe: Recipe) -> dict[str, Any]:
        if recipe["n_samples"] != N_SAMPLES:
            raise CrmlError(
                f"sync for bursts and other families reads {N_SAMPLES:,} samples, not {recipe['n_samples']:,}; "
                "set n_samples, or an import's --samples, to that"
            )
        return {}

    @staticmethod
    def _spectrograms(samples: NDArray[np.complex64]) -> tuple[Tensor, NDArray[np.float32]]:
        planes, floors = zip(
            *(spectrograms(samples[k : k + _BATCH_ENTRIES]) for k in range(0, len(samples), _BATCH_ENTRIES)),
            strict=True,
        )
        return torch.cat(planes), np.concatenate(floors)

    def evidence(
        self, iq: NDArray[np.float32], given: Boxes | None = None, wanted: Sieve | None = None
    ) -> tuple[Boxes, Tensor]:
        samples = unit_samples(iq)
        planes, floors = self._spectrograms(samples)
        if given is None:
            with torch.no_grad(), mixed_precision(self.device):
                outputs = torch.cat(
                    [self.detector(batch) for batch in planes.to(self.device).split(2 * _BATCH_ENTRIES)]
                )
        boxes = decode(outputs.cpu()) if given is None else given._replace(scores=np.full(len(given.rows), 0.9))
        boxes, evidence = gather_evidence(samples, floors, boxes if wanted is None else boxes.take(wanted(boxes)))
        return boxes, torch.from_numpy(evidence)

    def examine(
        self, iq: NDArray[np.float32], given: Boxes | None, wanted: Sieve | None = None
    ) -> tuple[Boxes, NDArray, Columns]:
        """`wanted` picks which of the detector's boxes are judged, as that is most of the work."""
        boxes, evidence = self.evidence(iq, given, wanted)
        logits, quality, moves = (x.cpu().double().numpy() for x in self.judge(evidence.to(self.device)))
        better = _moved(boxes, moves)._replace(scores=1 / (1 + np.exp(-quality.clip(-50, 50))))
        return better if given is None else given, logits, {}

    def _detector_examples(self, entries: Entries, _: np.random.Generator | None) -> tuple[Tensor, Tensor]:
        return self._spectrograms(unit_samples(entries["iq"]))[0], encode(true_boxes(entries), len(entries))

    def _judge_examples(self, entries: Entries, random: np.random.Generator | None) -> list[Tensor]:
        self.detector.eval()
        (boxes, evidence), truth = self.evidence(entries["iq"]), true_boxes(entries)
        if not len(boxes.rows):  # A detector that has hardly been trained finds nothing.
            boxes, evidence = self.evidence(entries["iq"], truth)
        if not len(truth.rows):
            raise CrmlError("a whole block of entries holds no signals; use more entries, or lower empty_fraction")
        assert boxes.spans is not None
        overlaps = overlap(
            boxes.centers[:, None],
            boxes.widths[:, None],
            truth.centers,
            truth.widths,
            (boxes.spans[:, None], truth.spans),
        )
        overlaps *= boxes.rows[:, None] == truth.rows
        which = overlaps.argmax(axis=1)
        # Only a signal's best box is a true one, so that the judge learns to score its other parts low.
        is_real = (
            (overlaps.max(axis=1) > _LEAST_OVERLAP) & (overlaps.argmax(axis=0)[which] == np.arange(len(which)))
            if len(which)
            else which > 0
        )
        edges = _edges(boxes)
        moves = np.where(is_real[:, None], (_edges(truth)[which] - edges) / _sizes(edges), 0).astype(np.float32)
        examples = [
            evidence,
            torch.from_numpy(np.where(is_real, entries.signals["modulation"][which], -1)),
            torch.from_numpy(moves),
        ]
        return examples if random is None else [torch.cat([tensor] * _REPEATS) for tensor in examples]

    def stages(self) -> list[Stage]:
        detector = Descent(
            name="detector",
            network=self.detector,
            epochs=7,
            epoch_entries=50_000,
            block_entries=128,
            validation_entries=600,
            checks=10,
            optimizer=functools.partial(torch.optim.AdamW, lr=4e-3, weight_decay=0.02, fused=True),
            batch_size=16,
            prepare=self._detector_examples,
            measure=lambda batch, _: {"loss": detector_loss(self.detector(batch[0]), batch[1])},
        )
        judge = Descent(
            name="judge",
            network=self.judge,
            epochs=4,
            epoch_entries=50_000,
            block_entries=512,
            validation_entries=1000,
            checks=10,
            optimizer=functools.partial(torch.optim.AdamW, lr=1.5e-3, weight_decay=0.05, fused=True),
            batch_size=256,
            prepare=self._judge_examples,
            measure=lambda batch, _: judge_figures(self.judge(batch[0]), *batch[1:]),
        )
        return [detector, judge]
