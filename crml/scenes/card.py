"""What a dataset card says about scenes."""

from crml.channel.impairment_keys import RECEIVER_KEYS, keys_in_use
from crml.channel.keys import has_tdl
from crml.kinds import CardText
from crml.recipes.recipe import Recipe
from crml.scenes.setup import Setup

_ALIKE = (
    (("8ASK", "16ASK", "32ASK", "64ASK"), "their levels lie closer than the noise"),
    (("16PSK", "32PSK", "64PSK"), "their phases lie closer than the noise and any fading's drift"),
    (("128QAM", "512QAM"), "a burst has too few symbols to fill either cross"),
    (("256QAM", "1024QAM"), "a burst has too few symbols to fill either square"),
    (("8GFSK", "16GFSK", "8GMSK", "16GMSK"), "the Gaussian filter blurs their tones into one band"),
    (("radar-Frank", "radar-P3"), "their pulses correlate at about 0.96"),
    (("radar-P1", "radar-P4"), "their pulses correlate at about 0.97"),
)

_SNIPPET = """\
names = dataset.features["modulation"].feature.names

row = dataset.with_format("numpy")[0]
samples = row["iq"][0] + 1j * row["iq"][1]
spectrum = np.fft.fftshift(np.fft.fft(samples))
bins_per_hz = len(samples) / row["sample_rate_hz"]
for label, center_hz, bandwidth_hz in zip(row["modulation"], row["center_hz"], row["bandwidth_hz"]):
    low = len(samples) // 2 + (center_hz - bandwidth_hz / 2) * bins_per_hz
    high = low + bandwidth_hz * bins_per_hz
    print(f"{names[label]} fills bins {low:.1f} to {high:.1f} of the spectrum")

# Entries differ in their number of signals, so a batch pads the labels and carries a mask.
import torch
from torch.nn.utils.rnn import pad_sequence


def collate(rows):
    batch = {"iq": torch.stack([row["iq"] for row in rows])}
    for name in ("modulation", "center_hz", "bandwidth_hz"):
        batch[name] = pad_sequence([row[name] for row in rows], batch_first=True)
    batch["mask"] = batch["bandwidth_hz"] > 0
    return batch


loader = torch.utils.data.DataLoader(dataset.with_format("torch"), batch_size=32, shuffle=True, collate_fn=collate)
batch = next(iter(loader))"""

_LISTS = """\
Each list has one item for each signal, by rising centre, and is empty in an entry with no signal. Without noise the
SNRs are infinite. Noise is added once for each entry, and Es/N0 is `signal_snr_db + 10 log10(samples per symbol)`.

"""

_EMITTERS = """\
Each burst is a signal with its own box. The bursts of one emitter share an `emitter_id`, a waveform, a clock and a
channel. A box holds only what is inside the entry and the band, and `visible_fraction` is under 1 if it was cut.

"""

_BEYOND = """\
Labels describe each signal at the antenna. The receiver's images, spurs and DC get no box, and its gain and passband
change no label. What has no meaning for a class, such as a tone's symbol rate, is NaN. These are not the rows of
RadioML, of TorchSig or of any paper, whatever names they share.
"""

_LOOK_ALIKES = """
## Classes that only the family score can separate

In a short burst, or at the SNRs here, the classes of each line look alike. `crml score` reports `joint_family`, which
asks only for the family.

"""

_NOTES = """\
## What to know about the paper's settings

These hold for the preset `crml23`, and for any recipe that keeps its values.

- The three paths lie within 0.05 samples and add as one, so `k_factor` 1, 4 and 10 give an envelope K of only 0.41,
  0.86 and 1.11. A profile of one path gives the textbook K.
- 5 ppm moves the clock by 0.006 samples over an entry, and the carrier by under 0.4 Hz.
- The 4-symbol pulse leaves about -22 dB of inter-symbol interference after a matched filter.

## These are not the authors' rows

The signal model follows "Joint Signal Detection and Automatic Modulation Classification via Deep Learning", with the
numbers that it omits taken from its authors' generator, ChangShuoRadioData. Scores on this data do not reproduce
theirs:

- Their code of January 2024 added noise once for each signal, which put the true SNR 6 to 7 dB under the label.
- Their code of May 2024, which made their published files, adds it once, and fades at most the first signal of a
  mixed set. It has a guard of 2, which gives 3 or 4 signals an entry instead of 4 or 5.
- They measure each bandwidth from the signal's own samples, which scatters the label by about 2 FFT bins.
- Their signals all start at symbol phase 0 and carrier phase 0, their centres fall on FFT bins, and their mixed set
  fixes K at 5."""


def card_text(recipe: Recipe) -> CardText:
    setup = Setup(recipe)
    has_several = setup.has_tables or recipe["max_signals"].high > 1 or recipe["bursts"].high > 1
    held = "in which several signals may share the band" if has_several else "with one signal"
    summary = (
        f"Synthetic radio scenes for signal detection and modulation classification. Each entry is "
        f"{recipe['n_samples']:,} complex samples at {recipe['sample_rate_hz']:,.9g} Hz, {held}. Each signal has a "
        "box in frequency, a class, and its power as received."
    )
    if not recipe["noise"]:
        summary += " The noise is left out of `iq`; the SNR labels describe the same rows with it."
    if setup.has_papers_signals and not (keys_in_use(recipe, RECEIVER_KEYS) or has_tdl(setup.channels)):
        return CardText(summary, _SNIPPET, _LISTS + _NOTES)
    sent = {label for table in setup.tables for label in table.classes}
    alike = [
        f"- {', '.join(both)}: {why}.\n"
        for names, why in _ALIKE
        if len(both := [name for name in names if name in sent]) > 1
    ]
    hard = _LOOK_ALIKES + "".join(alike) if alike else ""
    notes = _LISTS + (_EMITTERS if setup.has_emitter_columns else "") + _BEYOND + hard
    return CardText(summary.replace("in frequency", "in time and frequency"), _SNIPPET, notes.rstrip())
