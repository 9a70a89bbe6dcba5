"""The models `energy-svm`, `energy-tree`, `matched-svm` and `matched-tree`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crml.dataset.entries import Entries, concatenate
from crml.dsp.boxes import Boxes, nearest
from crml.dsp.samples import unit_samples
from crml.errors import CrmlError
from crml.recipes.recipe import Recipe
from crml_baselines.conventional import classifiers, detectors
from crml_baselines.conventional.features import features
from crml_baselines.model import LENGTHS, Fit, Stage, check_length, class_figures
from crml_baselines.scene_model import SceneModel, training_boxes, typical_widths

_ENERGY = """\
The detector smooths the periodogram, and boxes each run of bins that is over the noise floor (the spectrum's 15th
percentile) and not far under the level nearby. The smoothing and both thresholds come from a grid of 100 settings.
"""
_MATCHED = """\
The detector correlates the periodogram, raised to a small power, with a raised cosine of each width that is typical of
the training signals, and keeps the peaks. The power, the template's reach and the threshold come from a grid of 48.
"""
_FEATURES = """\
The setting with the best F1 on the training entries wins, and one fitted factor corrects the widths.

Each box is moved to baseband and low-passed as in `jdm`, then sampled at the symbol rate and timing that its squared
envelope shows. The 22 features are the cumulants C42 and C63, cyclic moments of orders 2, 4 and 8, moments of the
phase steps, and the amplitudes' distribution. The classifier trains on the detector's own boxes.
"""
_SVM = """\
It is an RBF SVM, with a logistic map from its decisions to probabilities. Of three settings, the one with the best
validation accuracy is kept.
"""
_TREE = "It is one decision tree. Of four leaf sizes, the one with the best validation accuracy is kept.\n"
_MIN_CLASS_SIGNALS = 2


class Conventional(SceneModel):
    detector: ClassVar[detectors.Detector]
    classifier: ClassVar[classifiers.Classifier]

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__(classes)
        self.restore(dict.fromkeys(("widths", "settings", *self.classifier.fitted_type._fields), torch.zeros(0)))

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        for name in ("widths", "settings", *self.classifier.fitted_type._fields):  # Their sizes depend on the fit.
            self.register_buffer(name, tensors[name].clone())

    def to(self, *_: Any, **__: Any) -> "Conventional":
        """It runs in NumPy, on the CPU."""
        return self

    @property
    def arrays(self) -> dict[str, NDArray]:
        return {name: tensor.numpy() for name, tensor in self.named_buffers()}

    def _keep(self, **arrays: NDArray) -> None:
        self.restore(self.state_dict() | {name: torch.from_numpy(array) for name, array in arrays.items()})

    @property
    def size(self) -> int:
        return sum(array.size for array in self.arrays.values())

    @classmethod
    def input_form(cls, recipe: Recipe) -> dict[str, Any]:
        check_length(cls.name, recipe["n_samples"], *LENGTHS["energy-svm"])
        return {}

    def adapt(self, entries: Entries, recipe: Recipe) -> None:
        self._keep(widths=typical_widths(entries, 9))

    def detect(self, iq: NDArray[np.float32]) -> Boxes:
        *settings, factor = self.arrays["settings"]
        found = self.detector.find(detectors.periodogram(unit_samples(iq)), self.arrays["widths"], np.array(settings))
        return found._replace(widths=found.widths * factor)

    def classify(self, iq: NDArray[np.float32], boxes: Boxes) -> NDArray:
        kind, arrays = self.classifier.fitted_type, self.arrays
        return kind._make(arrays[name] for name in kind._fields).classify(features(unit_samples(iq), boxes))

    def _fit_detector(self, blocks: Iterator[Entries], validation: Entries) -> dict[str, float]:
        entries = concatenate(list(blocks))
        power = detectors.periodogram(unit_samples(entries["iq"]))
        self._keep(settings=detectors.tune(self.detector, power, self.arrays["widths"], training_boxes(entries)))
        return {"F1": detectors.quality(self.detect(validation["iq"]), training_boxes(validation))}

    def _examples(self, entries: Entries) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        found = self.detect(entries["iq"])
        which, overlaps = nearest(found, training_boxes(entries))
        right = overlaps > 0.5
        return features(unit_samples(entries["iq"]), found.take(right)), entries.signals["modulation"][which[right]]

    def _fit_classifier(self, blocks: Iterator[Entries], validation: Entries) -> dict[str, float]:
        examples, labels = map(np.concatenate, zip(*map(self._examples, blocks), strict=True))
        if (np.bincount(labels) >= _MIN_CLASS_SIGNALS).sum() < 2:
            raise CrmlError(
                f"{self.name} needs several signals of each of two classes; train on more entries or classes"
            )
        held_out, held_out_labels = self._examples(validation)

        def figures(fitted: classifiers.Svm | classifiers.Tree) -> dict[str, float]:
            logits = torch.from_numpy(fitted.classify(held_out))
            return {k: float(v) for k, v in class_figures(logits, torch.from_numpy(held_out_labels)).items()}

        candidates = self.classifier.candidates(examples, labels, len(self.classes))
        best = max(candidates, key=lambda fitted: figures(fitted)["accuracy"])
        self._keep(**best._asdict())
        return figures(best)

    def stages(self) -> list[Stage]:
        shared = {"epochs": 1, "block_entries": 250, "validation_entries": 1000}
        return [
            Fit(name="detector", epoch_entries=1000, fit=self._fit_detector, **shared),
            Fit(
                name="classifier",
                epoch_entries=self.classifier.entries,
                fit=self._fit_classifier,
                time_share=4,
                **shared,
            ),
        ]


class EnergySvm(Conventional):
    name, summary = "energy-svm", "Energy detection, then an SVM on cumulants and related features."
    detector, classifier, notes = detectors.ENERGY, classifiers.SVM, _ENERGY + _FEATURES + _SVM


class EnergyTree(Conventional):
    name, summary = "energy-tree", "Energy detection, then a decision tree on cumulants and related features."
    detector, classifier, notes = detectors.ENERGY, classifiers.TREE, _ENERGY + _FEATURES + _TREE


class MatchedSvm(Conventional):
    name, summary = "matched-svm", "Matched filtering of the spectrum, then an SVM on cumulants and related features."
    detector, classifier, notes = detectors.MATCHED, classifiers.SVM, _MATCHED + _FEATURES + _SVM


class MatchedTree(Conventional):
    name, summary = (
        "matched-tree",
        "Matched filtering of the spectrum, then a decision tree on cumulants and related features.",
    )
    detector, classifier, notes = detectors.MATCHED, classifiers.TREE, _MATCHED + _FEATURES + _TREE
