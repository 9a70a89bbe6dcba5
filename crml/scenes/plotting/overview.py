"""A picture of scenes: spectra with their boxes, over the four statistics of the paper's Figure 2."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from crml.dataset.entries import Entries
from crml.dsp.spectrum import power_spectra
from crml.scenes.plotting.spectrogram import box_name, plot_spectrogram, text_size

_MAX_POINTS = 2400
_MAX_NAMES = 40
_MAX_BARS = 16
_MAX_LANES = 6


def _name_overlapping(axes: Axes, entry: dict, classes: tuple[str, ...]) -> None:
    """Give each band a bar with its name, in the highest lane that has room."""
    lows, widths = (entry["center_hz"] - entry["bandwidth_hz"] / 2, entry["bandwidth_hz"]) / entry["sample_rate_hz"]
    ends = np.full(_MAX_LANES, -np.inf)
    for k in np.argsort(lows):
        label, low, high = entry["modulation"][k], lows[k] + 0.5, lows[k] + widths[k] + 0.5
        text = box_name(classes[label], entry["inband_snr_db"][k])
        length, height = text_size(axes, text)
        left = min(low, 1 - length)
        if (is_free := ends < left).any():
            ends[lane := is_free.argmax()] = max(high, left + length)
            level = 1 - 1.25 * height * (lane + 1)
            axes.hlines(level, low, high, f"C{label % 10}", linewidth=2, transform=axes.transAxes)
            axes.text(left, level + 0.1 * height, text, size=8, va="bottom", transform=axes.transAxes)


def _plot_entry(axes: Axes, entry: dict, classes: tuple[str, ...]) -> None:
    n_samples, sample_rate_hz = entry["iq"].shape[1], entry["sample_rate_hz"]
    spectrum = power_spectra(entry["iq"][None], windowed=True)[0] * n_samples
    frequencies_hz = (np.arange(n_samples) - n_samples // 2) * sample_rate_hz / n_samples
    group = -(-n_samples // _MAX_POINTS)
    spectrum, frequencies_hz = (
        x[: len(x) // group * group].reshape(-1, group).mean(1) for x in (spectrum, frequencies_hz)
    )
    level_db = 10 * np.log10(spectrum + 1e-30)
    axes.plot(frequencies_hz, level_db, color="0.25", linewidth=0.5)
    steps_hz, widths_hz = np.diff(entry["center_hz"]), entry["bandwidth_hz"]
    overlaps = np.any(steps_hz < 0.99 * (widths_hz[1:] + widths_hz[:-1]) / 2)
    crowded = overlaps or steps_hz.min(initial=np.inf) < 0.09 * sample_rate_hz
    for label, center_hz, width_hz, snr_db in zip(
        entry["modulation"], entry["center_hz"], entry["bandwidth_hz"], entry["inband_snr_db"], strict=True
    ):
        axes.axvspan(center_hz - width_hz / 2, center_hz + width_hz / 2, color=f"C{label % 10}", alpha=0.25)
        if len(entry["modulation"]) <= _MAX_NAMES and not overlaps:
            text = classes[label] + (("  " if crowded else "\n") + f"{snr_db:z.0f} dB" if np.isfinite(snr_db) else "")
            style = {"size": 6, "rotation": 90} if crowded else {"size": 8}
            axes.text(center_hz, 0.97, text, style, transform=axes.get_xaxis_transform(), ha="center", va="top")
    if overlaps:
        _name_overlapping(axes, entry, classes)
    top, bottom = level_db.max(), max(np.percentile(level_db, 1) - 3, level_db.max() - 90)
    axes.set(
        xlim=(-sample_rate_hz / 2, sample_rate_hz / 2),
        ylim=(bottom, top + (0.6 if crowded else 0.3) * (top - bottom)),
        ylabel="dB",
    )
    axes.set_title(f"entry {entry['id']}, snr_db {entry['snr_db']:.3g}".removesuffix(", snr_db nan"), size=10)
    axes.xaxis.set_major_formatter(EngFormatter("Hz"))
    axes.xaxis.set_major_locator(MaxNLocator(6, symmetric=True))


def plot_scenes(figure: Figure, entries: Entries) -> str:
    classes, signals = entries.classes["modulation"], entries.signals
    figure.set_size_inches(12, 9 if "family" in signals else 7.5)
    top, bottom = figure.subfigures(2, 1, height_ratios=(2.2, 1), squeeze=False).flat
    n_samples = entries["iq"].shape[2]
    has_bursts = bool(np.any(signals["stop_sample"] - signals["start_sample"] < n_samples))
    top.suptitle(
        f"{'Spectrograms' if has_bursts else 'Power spectra'}. "
        "A box has its class's colour and, where there is room, its name and in-band SNR"
        + (", once for each emitter" if has_bursts and "emitter_id" in signals else ""),
        size=11,
    )
    for row, axes in enumerate(top.subplots(2, 2).flat):
        if row < len(entries):
            (plot_spectrogram if has_bursts else _plot_entry)(axes, entries[row], classes)
        else:
            axes.set_axis_off()

    n_signals = len(signals["modulation"])
    counts, tallies = np.unique(np.diff(entries.offsets), return_counts=True)
    label = "family" if len(classes) > _MAX_BARS and "family" in signals else "modulation"
    classes = entries.classes[label]
    class_shares = np.bincount(signals[label], minlength=len(classes)) / max(n_signals, 1)
    by_count, by_class, by_width, by_center = panels = bottom.subplots(1, 4)
    by_count.bar(counts, tallies / len(entries), color="0.45")
    by_count.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    colours = [f"C{k % 10}" for k in range(len(classes))] if label == "modulation" else "0.1"
    by_class.bar(classes, class_shares, color=colours, alpha=0.6)
    by_class.tick_params("x", labelrotation=90 if "family" in signals else 0)
    for axes, name in ((by_width, "bandwidth_hz"), (by_center, "center_hz")):
        values = signals[name]
        span = (
            (0, 1.1 * values.max(initial=1))
            if axes is by_width
            else np.array([-0.5, 0.5]) * entries["sample_rate_hz"][0]
        )
        axes.hist(values, 50, range=tuple(span), weights=np.full(n_signals, 1 / max(n_signals, 1)), color="0.45")
        axes.xaxis.set_major_formatter(EngFormatter("Hz"))
        axes.xaxis.set_major_locator(MaxNLocator(4))
    for axes, title in zip(panels, ("Signals in an entry", label.title(), "Bandwidth", "Centre"), strict=True):
        axes.set_title(title, size=10)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.tick_params(labelsize=8)
        axes.set_visible(bool(n_signals) or axes is by_count)

    listed = ", ".join(f"{count}: {tally / len(entries):.1%}" for count, tally in zip(counts, tallies, strict=True))
    lines = [
        f"signals in an entry: {listed if len(counts) <= 12 else f'{counts[0]} to {counts[-1]}'}",
        f"{label}: " + ", ".join(f"{name}: {share:.1%}" for name, share in zip(classes, class_shares, strict=True)),
    ]
    for name in ("bandwidth_hz", "center_hz") if n_signals else ():
        lines.append(f"{name}: {signals[name].min():.6g} to {signals[name].max():.6g}, mean {signals[name].mean():.6g}")
    return "\n".join(lines)
