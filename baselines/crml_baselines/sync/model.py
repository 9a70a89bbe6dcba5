"""The model `sync`."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from crml.dataset.entries import Entries
from crml.dsp.boxes import Boxes, nearest, true_boxes
from crml.dsp.samples import unit_samples, without_dc
from crml.dsp.symbol_clock import USUAL_EXCESS
from crml.errors import CrmlError
from crml.kinds.selection import find_preset
from crml.recipes.recipe import Recipe
from crml.scenes.keys import CRML23_CLASSES
from crml.scenes.setup import Setup
from crml_baselines.model import Columns, check_length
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
from crml_baselines.sync.head import ClassifierHead, Corrections, box_loss
from crml_baselines.sync.receiver import Receiver
from crml_baselines.two_stage import Schedule, Targets, TwoStageModel

_MAX_SAMPLES = 16_384
_NOTES = """\
It sees only the samples, at any gain, and holds no list of symbol rates, roll-offs or widths.

1. The detector reads the power spectrum against its noise floor, under two windows. A stride of 8 and eight dilated
   residual convolutions give each cell a box, and the error to expect of it. Two like boxes that touch are also
   offered as one.
2. The receiver has no weights. It finds the symbol rate and timing from the line between the band's two edges, and
   samples a matched filter. For each of the five constellations it finds the carrier from the line that the
   constellation's symmetry leaves, then fits a quadratic gain and a six-tap equaliser by EM, with the noise annealed.
3. The classifier, a dense network, weighs those likelihoods and lines with the spectrum's shape. It gives the class, a
   better box, the symbol rate, the SNR, and a score that estimates the box's overlap with the truth.

Both networks take real tensors; the FFTs, the receiver and the decoding are outside them. Each trains with AdamW at a
rate that rises over 2 % of its stage and falls to 0 over the last 60 %. The classifier trains on the detector's own
boxes, the false ones included.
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
_MIN_IOU = 0.3  # A proposal with less is a false one.


class Analysis(NamedTuple):
    samples: NDArray[np.complex64]
    spectra: Spectra
    outputs: NDArray[np.float32]  # The detector's. The receiver reads from them how sure any box is, given ones too.


class Sync(TwoStageModel[Analysis]):
    name = "sync"
    summary = "A small learnt detector, then a receiver that synchronises to each signal before it decides."
    notes, limits = _NOTES, _LIMITS
    mixture = tuple(
        ("crml23", _VARIED | {"lowpass": lowpass, "pulse_span": span, "guard": guard})
        for lowpass, span, guard in ((True, 4, 1.5), (False, 4, 2), (True, 4, 1.75), (False, 4, 1.35), (True, 10, 1.1))
    )
    receiver: ClassVar[Receiver] = Receiver()
    detector_loss, box_loss = staticmethod(detector_loss), staticmethod(box_loss)
    detector_batch = 48
    detector_schedule = Schedule(
        learning_rate=4e-3,
        weight_decay=0.02,
        batch_size=64,
        epochs=7,
        epoch_entries=100_000,
        block_entries=1280,
        validation_entries=5000,
        time_share=2,
    )
    classifier_schedule = Schedule(
        learning_rate=3e-3,
        weight_decay=0.02,
        batch_size=256,
        epochs=4,
        epoch_entries=100_000,
        block_entries=500,
        validation_entries=5000,
    )

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__(classes)
        self.detector, self.classifier = Detector(), ClassifierHead(len(classes))

    @classmethod
    def input_form(cls, recipe: Recipe) -> dict[str, Any]:
        if recipe["n_samples"] > _MAX_SAMPLES:  # `sync-wide` stands in.
            return {"n_samples": recipe["n_samples"]}
        check_length(cls.name, recipe["n_samples"], 256, _MAX_SAMPLES)
        if recipe["n_samples"] % STRIDE:
            raise CrmlError(f"sync reads a multiple of {STRIDE} samples, not {recipe['n_samples']:,}; change n_samples")
        return {"n_samples": recipe["n_samples"]}

    @classmethod
    def variant_for(cls, recipe: Recipe) -> str:
        has_other_classes = not set(recipe["classes"]) <= set(CRML23_CLASSES)
        is_long = recipe["n_samples"] > _MAX_SAMPLES
        return "sync-wide" if Setup(recipe).has_bursts or has_other_classes or is_long else cls.name

    @classmethod
    def preset_for_arrays(cls, n_samples: int) -> str:
        return "wide" if n_samples >= find_preset("wide").recipe["n_samples"] else cls.widest_preset

    def analyse(self, iq: NDArray[np.float32]) -> Analysis:
        samples = without_dc(unit_samples(iq))
        spectra = Spectra.of(samples)
        return Analysis(samples, spectra, self.run_detector(spectra.network_input()).numpy())

    def propose(self, analysis: Analysis) -> Boxes:
        return with_unions(decode(analysis.outputs, analysis.samples.shape[1]))

    def features(self, analysis: Analysis, proposals: Boxes) -> tuple[Boxes, NDArray[np.float32]]:
        samples, spectra, outputs = analysis
        return proposals, self.receiver(samples, spectra, proposals, certainty(outputs, proposals, samples.shape[1]))

    def correct(self, proposals: Boxes, corrections: NDArray[np.float64]) -> tuple[Boxes, Columns]:
        found, widths = Corrections(*corrections.T), proposals.widths
        centers, rates = proposals.centers + widths * found.center, widths * np.exp(found.log_rate) / USUAL_EXCESS
        boxes = proposals._replace(centers=centers, widths=widths * np.exp(found.log_width))
        return boxes, {"symbol_rate_hz": rates, "inband_snr_db": 10 * found.snr_bels}

    def detector_examples(self, entries: Entries) -> tuple[Tensor, Tensor]:
        iq = entries["iq"]
        return Spectra.of(unit_samples(iq)).network_input(), encode(true_boxes(entries), len(iq), iq.shape[2])

    def targets(self, entries: Entries, proposals: Boxes, truth: Boxes) -> Targets:
        which, ious = nearest(proposals, truth)
        rates = entries.signals["symbol_rate_hz"] / entries["sample_rate_hz"][truth.rows]
        corrections = Corrections(
            center=(truth.centers[which] - proposals.centers) / proposals.widths,
            log_width=np.log(truth.widths[which] / proposals.widths),
            log_rate=np.log(USUAL_EXCESS * rates[which] / proposals.widths),
            snr_bels=entries.signals["inband_snr_db"][which] / 10,
        )
        return Targets(which, ious > _MIN_IOU, np.column_stack(corrections))
