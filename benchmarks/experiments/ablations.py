"""`sync` and `pulse` with one part taken out, each trained again, and scored on the split `validation`."""

import tempfile
from pathlib import Path

import numpy as np
import torch

import crml
from benchmarks.baselines.plan import BASELINES
from benchmarks.experiments.pages import ask, likeliest, remembered, score_entries
from crml_baselines.model import Model
from crml_baselines.pulse.model import Pulse
from crml_baselines.sync.model import Sync
from crml_baselines.sync.receiver import Receiver
from crml_baselines.training.feed import fresh_feed
from crml_baselines.training.run import train_on
from crml_baselines.weight_files import read_tensors

CLASSIFIER_ENTRIES, PULSE_ENTRIES, SCENES, PULSES = 20_000, 150_000, 3000, 6000


class _ClassifierOnly(Sync):
    def stages(self):
        return super().stages()[1:]


class _NoEqualiser(_ClassifierOnly):
    receiver = Receiver(equalise=False)


class _NoFit(_ClassifierOnly):
    receiver = Receiver(rounds=0)


class _DetectorsBoxes(_ClassifierOnly):
    def examine(self, iq, given):
        return super().examine(iq, self.propose(self.analyse(iq)))


def _without(*parts: str) -> type[Pulse]:
    class Lacking(Pulse):
        def __init__(self, classes):
            super().__init__(classes)
            for part in parts:
                getattr(self.network, part).register_forward_hook(lambda _, __, output: torch.zeros_like(output))

    return Lacking


SYNC = {
    "whole": _ClassifierOnly,
    "no equaliser": _NoEqualiser,
    "no EM: the first guesses of gain and carrier only": _NoFit,
    "the detector's boxes and scores, not the classifier's": _DetectorsBoxes,
}
PULSE = {
    "whole": Pulse,
    "no dechirped views": _without("coherent"),
    "no short filters": _without("short"),
    "neither of those": _without("coherent", "short"),
    "no filters as long as the entry": _without("whole"),
}


def _trained(model_type: type[Model], entries: int, init: Path | None = None) -> Model:
    with tempfile.TemporaryDirectory() as folder:
        run = train_on(
            model_type,
            fresh_feed(model_type, 1),
            Path(folder),
            seed=1,
            epochs=entries / 100_000,
            init=init,
            progress=False,
        )
        model = model_type(run.provenance.classes)
        model.restore(read_tensors(run.weights))
    return model.eval()


@remembered
def sync_figures(variant: str, weights_sha256: str) -> list[float]:
    """Detection and joint mAP at low SNR; then on crml23 with a roll-off of 0.2, and one class for each box."""
    model = _trained(SYNC[variant], CLASSIFIER_ENTRIES, BASELINES["sync"].shipped)
    faint, narrow = (
        crml.simulate(preset, entries=SCENES, split="validation", seed=2, set=keys)
        for preset, keys in (("crml23-low-snr", {}), ("crml23", {"rolloff": 0.2}))
    )
    report, rows = score_entries(ask(model, faint), faint), ask(model, narrow)
    one = score_entries({name: values[likeliest(rows)] for name, values in rows.items()}, narrow)
    return [report["detection"]["mAP"], report["joint"]["mAP"], one["joint"]["mAP"]]


@remembered
def pulse_figures(variant: str) -> list[float]:
    """Accuracy on cwt12 at -15 dB, and on cwt12-varied at -10 and -4 dB."""
    model, figures = _trained(PULSE[variant], PULSE_ENTRIES), []
    for preset, snr_db in (("cwt12", -15), ("cwt12-varied", -10), ("cwt12-varied", -4)):
        entries = crml.simulate(preset, entries=PULSES, split="validation", seed=2, set={"snr_db": snr_db})
        figures.append(float(np.mean(ask(model, entries)["label"] == np.array(model.classes)[entries["label"]])))
    return figures
