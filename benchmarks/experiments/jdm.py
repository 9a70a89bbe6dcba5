"""The JDM paper's Figures 6 to 13, on this project's data: python -m benchmarks.experiments.jdm"""

from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.axes import Axes

from benchmarks.baselines.plan import CONVENTIONAL
from benchmarks.experiments.pages import draw, panels, picture, report_under, table, track_report, write_page

ENTRIES = 300
SNRS_DB = (-8, -2, 4, 8, 12, 16, 20, 24, 30)
SETTINGS = {"AWGN": "crml23-awgn", "simulated": "crml23"}
CLASSES = ("BPSK", "QPSK", "8PSK", "16QAM", "64QAM")
METRICS = ("mAP", "AP50", "AP75", "AP_small", "AP_medium", "AP_large", "AR@4", "AR@5", "AR@6")
METRICS += ("AR_small", "AR_medium", "AR_large")

# The authors' readings of their plots, in the order of METRICS or CLASSES.
PAPER_DETECTION = {
    "ideal": (0.91, 1.00, 0.96, 0.91, 0.91, 0.92, 0.92, 0.92, 0.92, 0.90, 0.91, 0.96),
    "simulated": (0.76, 0.95, 0.81, 0.71, 0.75, 0.82, 0.81, 0.81, 0.81, 0.71, 0.76, 0.88),
    "matched": (0.55, 0.91, 0.65),
    "energy": (0.46, 0.81, 0.51),
}
PAPER_JOINT = {"ideal": (0.85, 0.95, 0.72), "simulated": (0.67, 0.76, 0.62)}
PAPER_ACCURACY_AT_30_DB = (0.98, 0.77, 0.63, 0.62, 0.43)

PAGE = """\
# The JDM paper's experiments

Figures 6 to 13 of Xing et al., *Joint Signal Detection and Automatic Modulation Classification via Deep Learning*
(arXiv:2405.00736), remade with the shipped [`jdm`](../../cards/models/jdm.md). Each point of a sweep is {entries}
entries of the split `test`, with the same layouts at every point; a class's figure is good to about 0.05. A grey band
is the range that the paper tried. "Simulated" is `crml23`, "ideal" is `crml23-ideal`, and "AWGN" is `crml23-awgn`.

The data is [not the authors'](../papers.md), and is easier in places:
our widths take three exact values, and our SNR is as labelled. So we take the published figures as floors to reach,
and ours neither reproduce nor beat them. They are the authors' readings of their plots, good to 0.04, from
`configs/jdm` in github.com/Singingkettle/ChangShuoRadioRecognition.

## The detector

Figure 6, against Doppler, with K = 4. The paper's 0 to 12 m/s at 900 MHz is 0 to 36 Hz.

{doppler}

Figure 7, against SNR.

{detection_by_snr}

Figure 8, on the tracks. The conventional detectors are on `crml23`. Most entries hold over four signals, which
caps AR@4.

{detection}

## The classifier, given the true boxes

Figure 9, against the Rician K-factor. The preset's three paths add as one, so its envelope stays near Rayleigh at any
K. With one path the envelope has the K that is asked for.

{k_factor}

Figure 10, against SNR.

{accuracy_by_snr}

{accuracy}

## Both together

Figure 11, against the largest clock offset. Boxes are labelled as received, so an offset only tells once it moves the
widths away from those that the detector was trained on.

{clock}

Figure 12, against SNR.

{joint_by_snr}

Figure 13, on the tracks. The conventional pairs are on `crml23`; the paper has all four under 0.5.

{joint}

## At the paper's true SNR

In January 2024 the authors' generator added noise for each signal, putting its SNR 6 to 7 dB under the label. On 2,000
entries of `crml23` with `snr_db` from 5 to 23:

{true_snr}
"""


def _of_detection(report: dict[str, Any]) -> dict[str, float]:
    return {name: report["detection"][name] for name in METRICS[:3]}


def _of_classes(report: dict[str, Any]) -> dict[str, float]:
    return report.get("accuracy_by_class") or report["joint"]["by_class"]


def _sweep(
    axes: Axes,
    xs: Sequence[float],
    tried: tuple[float, float],
    figures_at: Callable[[float], dict[str, float]],
    **labels: str,
) -> None:
    points = [figures_at(x) for x in xs]
    draw(axes, xs, {name: [point[name] for point in points] for name in points[0]})
    axes.axvspan(*tried, color="0.9", zorder=0)
    axes.set(**labels)
    axes.label_outer()
    if axes.get_subplotspec().is_first_col():
        axes.legend(fontsize="small")


def _under(preset: str, boxes: str | None = None, **keys: Any) -> dict[str, Any]:
    return report_under("jdm", ENTRIES, boxes=boxes, preset=preset, set=keys)


def by_doppler() -> str:
    figure, axes = panels(2)
    for each, channel in zip(axes, ("rayleigh", "rician"), strict=True):
        _sweep(
            each,
            (0, 12, 24, 36, 100, 300, 1000),
            (0, 36),
            lambda hz, channel=channel: _of_detection(_under("crml23", channel=channel, k_factor=4, doppler_hz=hz)),
            title=channel.title(),
            xlabel="Doppler (Hz)",
            ylabel="detection",
        )
        each.set_xscale("symlog", linthresh=40)
        each.set_xticks([0, 12, 24, 36, 100, 300, 1000], ["0", "12", "24", "36", "100", "300", "1000"])
    return picture(figure, "jdm-6", "Detection against Doppler")


def by_snr(number: int, what: str, read: Callable[[dict[str, Any]], dict[str, float]], boxes: str | None = None) -> str:
    figure, axes = panels(2)
    for each, (title, preset) in zip(axes, SETTINGS.items(), strict=True):
        _sweep(
            each,
            SNRS_DB,
            (12, 30),
            lambda db, preset=preset: read(_under(preset, boxes, snr_db=db)),
            title=title,
            xlabel="SNR (dB)",
            ylabel=what,
        )
    return picture(figure, f"jdm-{number}", f"{what} against SNR")


def by_k_factor() -> str:
    figure, axes = panels(2)
    profiles = {"the preset's three paths": {}, "one path": {"path_delays_s": [0], "path_gains_db": [0]}}
    for each, (title, paths) in zip(axes, profiles.items(), strict=True):
        _sweep(
            each,
            (0.1, 1, 2, 4, 10, 30, 100, 1000),
            (1, 10),
            lambda k, paths=paths: _of_classes(_under("crml23", "truth", channel="rician", k_factor=k, **paths)),
            title=title,
            xlabel="K-factor (linear)",
            ylabel="accuracy",
            xscale="log",
        )
    return picture(figure, "jdm-9", "Accuracy against the K-factor")


def _clock_keys(ppm: float) -> dict[str, Any]:
    """Past the limit of `clock_ppm`, the same offsets are made by moving the symbol rates."""
    if ppm <= 50_000:
        return {"clock_ppm": {"min": -ppm, "max": ppm}}
    return {
        "samples_per_symbol": [period / (1 + ppm / 1e6 * k / 10) for period in (10, 12, 15) for k in range(-10, 11)]
    }


def by_clock() -> str:
    figure, (axes,) = panels(1, width=7)
    _sweep(
        axes,
        (1, 3, 5, 100, 1000, 10_000, 50_000, 100_000, 200_000),
        (1, 5),
        lambda ppm: _of_classes(_under("crml23", **_clock_keys(ppm))),
        xlabel="largest clock offset (ppm)",
        ylabel="joint AP",
        xscale="log",
    )
    return picture(figure, "jdm-11", "Joint AP against the clock offset")


def metric_table(task: str, published: dict[str, Sequence[float]], others: dict[str, str]) -> str:
    """`others` gives the weights for each further column."""
    ours = {"ideal": track_report("jdm", "crml23-ideal"), "simulated": track_report("jdm", "crml23")}
    ours |= {title: track_report(name, "crml23") for title, name in others.items()}

    def cell(title: str, k: int) -> str:
        paper = published.get(title, ())
        return f"{ours[title][task][METRICS[k]]:.3f}" + (f" ({paper[k]:.2f})" if k < len(paper) else "")

    rows = ([name, *(cell(title, k) for title in ours)] for k, name in enumerate(METRICS))
    return table(["ours (the paper's)", *(title if title in others else f"jdm, {title}" for title in ours)], rows)


def main() -> None:
    at_30_db = _of_classes(_under("crml23", "truth", snr_db=30))
    true_snr = {
        name: report_under(name, 2000, set={"snr_db": list(range(5, 24, 2))}) for name in ("jdm", *CONVENTIONAL)
    }
    text = PAGE.format(
        entries=ENTRIES,
        doppler=by_doppler(),
        detection_by_snr=by_snr(7, "detection", _of_detection),
        detection=metric_table("detection", PAPER_DETECTION, {"matched": "matched-svm", "energy": "energy-svm"}),
        k_factor=by_k_factor(),
        accuracy_by_snr=by_snr(10, "accuracy", _of_classes, "truth"),
        accuracy=table(
            ["simulated, 30 dB", *CLASSES],
            [
                ["ours", *(f"{at_30_db[name]:.2f}" for name in CLASSES)],
                ["the paper", *(f"{x:.2f}" for x in PAPER_ACCURACY_AT_30_DB)],
            ],
        ),
        clock=by_clock(),
        joint_by_snr=by_snr(12, "joint AP", _of_classes),
        joint=metric_table("joint", PAPER_JOINT, {name: name for name in CONVENTIONAL}),
        true_snr=table(
            ["mAP", *true_snr],
            ([task, *(r[task]["mAP"] for r in true_snr.values())] for task in ("detection", "joint")),
        ),
    )
    write_page("jdm", text)


if __name__ == "__main__":
    main()
