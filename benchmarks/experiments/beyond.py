"""`sync` and `pulse` beside the papers' models: python -m benchmarks.experiments.beyond"""

from typing import Any

import numpy as np
import pyarrow.parquet as pq

import crml
from benchmarks.baselines.plan import BASELINES, SCENE_TRACKS, sha256_of, track_predictions
from benchmarks.experiments import ablations
from benchmarks.experiments.authors_way import authors_scenes
from benchmarks.experiments.pages import (
    draw,
    likeliest,
    panels,
    picture,
    score_entries,
    table,
    track_report,
    write_page,
)
from crml.dsp.boxes import Boxes, nearest, true_boxes

ENTRIES = 2000
CONTINUOUS = {"samples_per_symbol": {"min": 8, "max": 20}}
CONDITIONS = {
    "8 samples a symbol": {"samples_per_symbol": 8},
    "20 samples a symbol": {"samples_per_symbol": 20},
    "roll-off 0.2": {"rolloff": 0.2},
    "roll-off 0.5": {"rolloff": 0.5},
    "20 samples a symbol, roll-off 0.2, no low-pass": {"samples_per_symbol": 20, "rolloff": 0.2, "lowpass": False},
    "powers from -15 to 15 dB": {"power_db": {"min": -15, "max": 15}},
    "boxes that touch (`guard = 1`)": {"guard": 1},
    "outside its training: 4 samples a symbol": {"samples_per_symbol": 4},
    "outside its training: 40 samples a symbol": {"samples_per_symbol": 40},
}

PAGE = """\
# `sync` and `pulse`

The cards of [`sync`](../../cards/models/sync.md) and [`pulse`](../../cards/models/pulse.md) say how they work. Each has
one set of weights for everything on this page. All comparisons are on this project's data, with this project's training
of the papers' models.

## `sync`

On the track `crml23-low-snr`, beside `jdm` and the best conventional pair:

{scene_curves}

A box has a row for each class that is at least 1 % likely. "One class" keeps only the likeliest. "Continuous rates" is
10,000 test entries of the same preset, with 8 to 20 samples a symbol.

{headline}

### Away from the preset

Each row is {entries:,} test entries of `crml23` with one change. The authors' way is rendered by separate NumPy code
(`benchmarks/experiments/authors_way.py`), with their fixed phases, centres on bins and measured widths.

{conditions}

Of 10,000 entries of noise only, {false_alarms} get a box that scores over 0.5.

### What it measures

Errors of the boxes that match a signal (IoU over 0.5), on {entries:,} test entries of each preset. The SNR reads at
most 45 dB, and signals above that are left out of its figure.

{measures}

### What each part is worth

The shipped detector is kept, and the classifier is tuned again on {classifier_entries:,} entries. The scores
are on {scenes:,} validation entries of `crml23-low-snr`, or for the last column of `crml23`. Once the classifier
has the symbol instants and the carrier lines, EM and the equaliser add little.

{sync_parts}

## `pulse`

`pulse` reads the samples and trains on millions of fresh entries. `lenet` has the paper's 6,240 images.

{radar_curves}

{radar}

### What each part is worth

Each variant is trained from scratch, once, on only {pulse_entries:,} entries, and scored on {pulses:,} validation
entries for each column. A difference under 0.01 is within the noise. At this budget the dechirped views and
the short filters stand in for each other: neither shows a gain alone.

{pulse_parts}
"""


def _sync(entries: crml.Entries, gain: float = 1) -> dict[str, Any]:
    return crml.predict("sync", entries["iq"] * np.float32(gain), sample_rate_hz=float(entries["sample_rate_hz"][0]))


def _both(report: dict[str, Any]) -> list[float]:
    return [report[task]["mAP"] for task in ("detection", "joint")]


def _test(preset: str, entries: int = ENTRIES, **keys: Any) -> crml.Entries:
    return crml.simulate(preset, entries=entries, split="test", set=keys)


def scene_curves() -> str:
    groups = {name: track_report(name, "crml23-low-snr")["by_snr_db"] for name in ("sync", "jdm", "matched-svm")}
    figure, axes = panels(2)
    for each, task in zip(axes, ("detection", "joint"), strict=True):
        draw(
            each,
            [float(db) for db in groups["sync"]],
            {name: [g[task] for g in by.values()] for name, by in groups.items()},
        )
        each.set(title=task, xlabel="SNR (dB)", ylabel="mAP")
        each.label_outer()
    axes[0].legend()
    return picture(figure, "sync", "sync, jdm and matched-svm against SNR")


def headline() -> str:
    rows = []
    for track in SCENE_TRACKS:
        stored = pq.read_table(track_predictions(BASELINES["sync"].shipped, track))
        found = {name: stored[name].to_numpy() for name in stored.column_names}
        one = crml.score({name: values[likeliest(found)] for name, values in found.items()}, track=track)["joint"][
            "mAP"
        ]
        varied = _test(track, 10_000, **CONTINUOUS)
        rows.append(
            [f"`{track}`", *_both(track_report("sync", track)), one, *_both(score_entries(_sync(varied), varied))]
        )
    return table(
        ["mAP", "detection", "joint", "joint, one class", "detection, continuous rates", "joint, continuous rates"],
        rows,
    )


def conditions() -> str:
    cases = {f"samples times {gain:g}": (_test("crml23"), gain) for gain in (1, 1e-4, 1e4)}
    for month in ("January", "May"):
        for lowpass in (True, False):
            name = f"the authors' way, {month} 2024" + ("" if lowpass else ", no low-pass")
            cases[name] = authors_scenes(ENTRIES, month=month, lowpass=lowpass), 1
    cases |= {name: (_test("crml23", **keys), 1) for name, keys in CONDITIONS.items()}
    rows = ([name, *_both(score_entries(_sync(entries, gain), entries))] for name, (entries, gain) in cases.items())
    return table(["mAP", "detection", "joint"], rows)


def measures() -> str:
    rows = []
    for preset in ("crml23", "crml23-low-snr"):
        entries = _test(preset)
        found, rate_hz = _sync(entries), entries["sample_rate_hz"][0]
        found = {name: values[likeliest(found)] for name, values in found.items()}
        boxes = Boxes(found["id"], found["center_hz"] / rate_hz, found["bandwidth_hz"] / rate_hz, found["score"])
        which, overlaps = nearest(boxes, true_boxes(entries))
        true = {name: values[which] for name, values in entries.signals.items()}
        errors = (
            100 * np.abs(found["symbol_rate_hz"] / true["symbol_rate_hz"] - 1)[overlaps > 0.5],
            np.abs(found["center_hz"] - true["center_hz"])[overlaps > 0.5],
            np.abs(found["inband_snr_db"] - true["inband_snr_db"])[(overlaps > 0.5) & (true["inband_snr_db"] < 45)],
        )
        rows.append([f"`{preset}`", *("{:.2g} / {:.3g}".format(*np.percentile(each, [50, 95])) for each in errors)])
    return table(["median / 95th percentile", "symbol rate (%)", "centre (Hz)", "in-band SNR (dB)"], rows)


def radar() -> tuple[str, str]:
    figure, axes = panels(2)
    rows = []
    for each, track in zip(axes, ("cwt12", "cwt12-varied"), strict=True):
        reports = {"pulse": track_report("pulse", track), "lenet": track_report(f"lenet-{track}", track)}
        curves = {name: list(report["by_snr_db"].values()) for name, report in reports.items()}
        draw(each, range(-15, 11), curves)
        each.set(title=track, xlabel="SNR (dB)", ylabel="accuracy")
        each.label_outer()
        rows += [
            [f"`{name}` on `{track}`", curve[0], curve[5], min(curve[11:]), f"{1 - reports[name]['accuracy']:.2%}"]
            for name, curve in curves.items()
        ]
    axes[0].legend()
    header = ["accuracy", "-15 dB", "-10 dB", "lowest from -4 dB up", "errors at all SNRs"]
    return picture(figure, "pulse", "pulse and lenet against SNR"), table(header, rows)


def main() -> None:
    noise, digest = _sync(_test("crml23", 10_000, empty_fraction=1)), sha256_of(BASELINES["sync"].shipped)
    radar_curves, radar_table = radar()
    text = PAGE.format(
        entries=ENTRIES,
        scene_curves=scene_curves(),
        headline=headline(),
        conditions=conditions(),
        false_alarms=len(np.unique(noise["id"][noise["score"] > 0.5])),
        measures=measures(),
        classifier_entries=ablations.CLASSIFIER_ENTRIES,
        scenes=ablations.SCENES,
        sync_parts=table(
            ["mAP", "detection, low SNR", "joint, low SNR", "joint, roll-off 0.2, one class"],
            ([name, *ablations.sync_figures(name, digest)] for name in ablations.SYNC),
        ),
        radar_curves=radar_curves,
        radar=radar_table,
        pulse_entries=ablations.PULSE_ENTRIES,
        pulses=ablations.PULSES,
        pulse_parts=table(
            ["accuracy", "`cwt12`, -15 dB", "`cwt12-varied`, -10 dB", "-4 dB"],
            ([name, *ablations.pulse_figures(name)] for name in ablations.PULSE),
        ),
    )
    write_page("beyond", text)


if __name__ == "__main__":
    main()
