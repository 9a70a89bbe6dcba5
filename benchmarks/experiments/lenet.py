"""The CWT paper's Figures 6 to 12, on this project's data: python -m benchmarks.experiments.lenet"""

import tempfile
from pathlib import Path

import numpy as np

import crml
from benchmarks.baselines.plan import BASELINES
from benchmarks.experiments.pages import draw, panels, picture, remembered, report_under, table, write_page
from crml.kinds.selection import find_preset
from crml_baselines.lenet.model import LeNet
from crml_baselines.training.feed import Feed, Part
from crml_baselines.training.run import train_on
from crml_baselines.weight_files import read_provenance

TRAINING, TRACK, FOLDS, FOLD_EPOCHS = 6240, 31_200, 10, 20
VARIANTS = {
    "lenet-cwt12": "cwt12",
    "lenet-cwt12-varied": "cwt12-varied",
    "lenet-morl30": "cwt12, real Morlet, w0 = 30",
    "lenet-morl5": "cwt12, real Morlet, w0 = 5",
}

PAGE = """\
# The CWT paper's experiments

Figures 6 to 12 of *Deep Learning-Based Modulation Recognition for Low Signal-to-Noise Ratio Environments*, remade with
the shipped [`lenet`](../../cards/models/lenet-cwt12.md). The paper gives no waveform parameter, scale or w0, so
[the data is not its authors'](../papers.md). We take its figures as floors to reach, and ours neither reproduce nor
beat them.

## Training

Figure 6. The paper draws its test split here, and we draw the validation split. Little is gained after 30 epochs.
The paper's accuracy settles near 100 % by epoch 300.

{curves}

## Cross-validation

Figure 7: {folds} folds of the 6,240 training images, each trained for {fold_epochs} epochs on the other nine, selected
on the validation split, and scored on itself. The mean is {mean:.3f}; the paper's is over 0.80.

{fold_table}

## Accuracy against SNR

Figure 8, on 31,200 test entries. Each row has its own weights, trained on 6,240 images. The real Morlet is the paper's
equation 4, applied to the real part of the samples; at w0 = 5 its rows span 0.08 to 0.32 of the sample rate.

{by_snr}

{snr_table}

Figures 9 to 11, for each class. The paper finds P1 to P4 the weakest.

{by_class}

## Detection and false alarms

Figure 12. An image counts as a signal if its top class's probability reaches the threshold. The signals are the
track's, at all SNRs, and the false alarms are among 10,000 images of noise only, which training never saw. The paper
detects 96 % at 0.8, and has no false alarm past 0.999.

{thresholds}

{threshold_table}
"""


def training_curves() -> str:
    checks = read_provenance(BASELINES["lenet-cwt12"].shipped).stages[0].checks
    figure, (left, right) = panels(2, shared=False)
    for axes, name in ((left, "accuracy"), (right, "loss")):
        curves = {split: [getattr(check, split)[name] for check in checks] for split in ("training", "validation")}
        draw(axes, [check.entries / TRAINING for check in checks], curves)
        axes.set(xlabel="epoch", ylabel=name)
    left.legend()
    return picture(figure, "lenet-6", "Accuracy and loss in training")


@remembered
def fold_accuracy(fold: int, epochs: int) -> float:
    preset, entries = find_preset("cwt12"), crml.simulate("cwt12", entries=TRAINING)
    held = np.random.default_rng(0).permutation(TRAINING) % FOLDS == fold
    feed = Feed([Part.generated(preset, preset.recipe, 0)], "image", fold, entries[~held])
    with tempfile.TemporaryDirectory() as folder:
        train_on(LeNet, feed, Path(folder), seed=fold, epochs=epochs, progress=False)
        rows = crml.predict("lenet", entries["image"][held], weights=folder)
    return float(np.mean(rows["label"] == np.array(entries.classes["label"])[entries["label"][held]]))


def by_snr() -> tuple[str, str]:
    curves = {
        title: report_under(name, TRACK, **BASELINES[name].recipe)["by_snr_db"] for name, title in VARIANTS.items()
    }
    figure, (axes,) = panels(1, width=7)
    draw(axes, [float(db) for db in curves["cwt12"]], {title: list(curve.values()) for title, curve in curves.items()})
    axes.plot([-15, -11], [0.75, 0.9], "k*", markersize=9, label="the paper's text")
    axes.set(xlabel="SNR (dB)", ylabel="accuracy")
    axes.legend(fontsize="small")
    shown = ("-15", "-13", "-11", "-8", "-4", "0", "10")
    epochs = [round(read_provenance(BASELINES[name].shipped).stages[0].entries / TRAINING) for name in VARIANTS]
    rows = [
        [title, count, *(curve[db] for db in shown)]
        for count, (title, curve) in zip(epochs, curves.items(), strict=True)
    ]
    rows.append(["the paper", 1000, "about 0.75", None, "over 0.90", *[None] * 4])
    return picture(figure, "lenet-8", "Accuracy against SNR"), table(
        ["images", "epochs", *(f"{db} dB" for db in shown)], rows
    )


def by_class(track: crml.Entries, rows: dict) -> str:
    names, snrs_db = np.array(track.classes["label"]), np.unique(track["snr_db"])
    true = names[track["label"]]
    figure, axes = panels(3)
    for each, group in zip(axes, (names[:4], names[4:8], names[8:]), strict=True):
        curves = {
            name: [np.mean(rows["label"][(true == name) & (track["snr_db"] == db)] == name) for db in snrs_db]
            for name in group
        }
        draw(each, snrs_db, curves)
        each.set(xlabel="SNR (dB)", ylabel="accuracy")
        each.label_outer()
        each.legend(fontsize="small")
    return picture(figure, "lenet-9", "Each class's accuracy against SNR")


def by_threshold(scores: np.ndarray) -> tuple[str, str]:
    noise = crml.simulate("cwt12", entries=10_000, split="test", set={"empty_fraction": 1, "keep_iq": False})["image"]
    sets = {"detection": scores, "false alarm": crml.predict("lenet", noise, weights="lenet-cwt12")["score"]}
    thresholds, shown = 1 - np.geomspace(0.9, 1e-4, 40), (0.5, 0.8, 0.9, 0.99, 0.999)
    figure, (axes,) = panels(1, width=7)
    draw(axes, thresholds, {name: [np.mean(values >= t) for t in thresholds] for name, values in sets.items()})
    axes.set(xlabel="threshold", ylabel="probability", xscale="logit")
    axes.set_xticks((0.1, 0.5, 0.9, 0.99, 0.999, 0.9999), ("0.1", "0.5", "0.9", "0.99", "0.999", "0.9999"))
    axes.minorticks_off()
    axes.legend()
    rows = ([name, *(f"{np.mean(values >= t):.4f}" for t in shown)] for name, values in sets.items())
    return picture(figure, "lenet-12", "Detection and false alarms against the threshold"), table(
        ["threshold", *map(str, shown)], rows
    )


def main() -> None:
    track = crml.simulate("cwt12", entries=TRACK, split="test", set={"keep_iq": False})
    rows = crml.predict("lenet", track["image"], weights="lenet-cwt12")
    accuracies = [fold_accuracy(fold, FOLD_EPOCHS) for fold in range(FOLDS)]
    parts = dict(
        zip(
            ("by_snr", "snr_table", "thresholds", "threshold_table"),
            (*by_snr(), *by_threshold(rows["score"])),
            strict=True,
        )
    )
    text = PAGE.format(
        curves=training_curves(),
        folds=FOLDS,
        fold_epochs=FOLD_EPOCHS,
        mean=np.mean(accuracies),
        fold_table=table(["fold", *range(1, FOLDS + 1)], [["accuracy", *accuracies]]),
        by_class=by_class(track, rows),
        **parts,
    )
    write_page("lenet", text)


if __name__ == "__main__":
    main()
