"""Each box against the samples: the power that it holds, its centre, its width and its length."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crml.dataset.entries import Entries
from crml.dataset.measurement import Measurement, pooled, share_of
from crml.scenes.setup import Setup
from crml.scenes.verifying.bands import LEAST_GAIN, band_energies
from crml.scenes.verifying.emissions import Air
from crml.scenes.verifying.receiver import Receiver
from crml.scenes.verifying.spectra import EDGE_BAND
from crml.waveforms.catalog import FAMILY_OF
from crml.waveforms.waveform import FAMILIES, MIN_BOX_BINS

# Where a box is cut into bands, in widths from its centre.
_CUTS = np.array([-EDGE_BAND[1], -0.5, -EDGE_BAND[0], -0.25, 0, 0.25, EDGE_BAND[0], 0.5, EDGE_BAND[1]])
_BOX, _MIDDLE, _LOWER, _UPPER, _EDGES = [1, 2, 3, 4, 5, 6], [3, 4], [1, 2, 3], [4, 5, 6], [0, 1, 6, 7]
_END = 1 / 8  # Each end of a box is this share of its length.
_LEAST_END_SHARE = 0.13  # The two hold a quarter of a steady signal, less what its ramps take.
_LEAST_CARRIER_SIDE_SHARE = 0.66  # It is 0.7 for speech that falls by 7 dB.
_UNCLEAR = (
    f"no box is {MIN_BOX_BINS} FFT bins wide, well over its Doppler spread and its linewidth, and clear of stronger "
    "neighbours and of the receiver's faults"
)


@dataclass(frozen=True)
class _Boxes:
    """Each array has one item, or row, for each signal. Shares are of its labelled energy."""

    bands: NDArray[np.float64]  # The share between each two of `_CUTS`, less the noise.
    band_noise: NDArray[np.float64]  # The noise that was taken off.
    noise_density: NDArray[np.float64]  # The noise in one FFT bin.
    cycles: NDArray[np.float64]  # Its length times its width: the number of independent values in a box.
    spill: NDArray[np.float64]  # About the most that the box loses to the FFT, the transmitter and clipping.
    stray: NDArray[np.float64]  # About the most that it gains from elsewhere.
    stray_variance: NDArray[np.float64]
    is_clear: NDArray[np.bool_]

    def share(self, bands: list[int], expected: NDArray | float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the share in some of the bands, and the variance that the noise and the strays give it."""
        noise = self.band_noise[:, bands].sum(axis=1)
        variance = self.noise_density * (2 * expected + noise) + self.stray_variance * expected
        return self.bands[:, bands].sum(axis=1), variance

    def pooled(self, name: str, chosen: NDArray | bool, *values: NDArray | float, why: str = _UNCLEAR) -> Measurement:
        """Pool the shares, limits and variances of the clear boxes. Those that can tell least count least."""
        shares, lows, highs, variances = np.broadcast_arrays(*values)
        weights = 1 / (variances + (self.spill + self.stray) ** 2 + 1e-4)
        used = self.is_clear & chosen
        return pooled(name, *(each[used] for each in (shares, lows, highs, variances, weights)), ruled_out=why)


def _fft_spill(cycles: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the share of a flat spectrum that a plain FFT spreads outside a box of so many bins."""
    return (1 + np.log(np.maximum(cycles, 1))) / (np.pi**2 * cycles)


def _own_spill(air: Air, cycles: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return about the most of a signal that leaves its box before the receiver's faults."""
    signals, edge_weight = air.signals, air.shapes.edge_weight
    skirt = 0.02 * (air.shapes.band_share**-2 - 1)  # Against a piece at the band's edge, its skirt counts for more.
    phase_noise = signals.linewidth * (1 + edge_weight * np.log(np.maximum(cycles, 1)))
    return (
        _fft_spill(cycles) * (1 + 2 * edge_weight)
        + skirt
        + signals.regrowth
        + (signals.doppler + phase_noise) / signals.width
    )


def _read_boxes(iq: NDArray[np.float32], air: Air, receiver: Receiver) -> _Boxes:
    signals, rows = air.signals, air.signals.row
    edges = signals.center[:, None] + _CUTS * signals.width[:, None]
    energies = band_energies(iq, receiver, np.column_stack([rows, signals.start, signals.stop]), edges)
    heard, cycles = signals.stop - signals.start, signals.width * air.heard_length
    noise = (receiver.noise_power * (1 + receiver.image_gain))[rows] / signals.energy
    band_noise = (noise * heard * signals.width)[:, None] * np.diff(_CUTS)

    # Undoing the passband also raises whatever the FFT or the converter put where its gain is low.
    most_gain, least_gain = receiver.passband_range(rows, signals.center, EDGE_BAND[1] * signals.width)
    boost = 1 / np.maximum(least_gain, LEAST_GAIN)
    leaked = (most_gain / least_gain - 1) * _fft_spill(cycles) + (boost - 1) * noise / np.pi**2
    clipping = receiver.clipped_energy[rows] * boost / signals.energy
    rounding = receiver.rounding_power[rows] * heard * boost / signals.energy
    # Without dither the rounding error follows the signal, and its square can be 3 times that of a uniform one.
    is_dithered = receiver.is_dithered[rows]
    coarse = np.where(is_dithered, 0, (1 + np.sqrt(3 * rounding)) ** 2 - 1)
    spill = _own_spill(air, cycles) + 2 * clipping + coarse
    stray = air.stray_energy * boost / signals.energy + leaked + clipping + coarse + rounding * signals.width
    return _Boxes(
        bands=energies / signals.energy[:, None] - band_noise,
        band_noise=band_noise,
        noise_density=noise * (1 + receiver.image_gain[rows]) + rounding / heard,
        cycles=cycles,
        spill=spill,
        stray=stray,
        stray_variance=2 * stray / air.independent_looks + stray**2 + spill**2,
        is_clear=(cycles >= MIN_BOX_BINS * (1 - 1e-9)) & (spill < 0.25) & (stray < 0.3) & (least_gain >= LEAST_GAIN),
    )


def _power(air: Air, boxes: _Boxes) -> list[Measurement]:
    share, variance = boxes.share(_BOX, 1)
    # Where few symbols are sent, or a fade puts a null on the box, more of what is left lies outside it.
    few = 1 / np.minimum(boxes.cycles, air.shapes.symbols)
    chance = 7 * np.sqrt(variance) + 20 * boxes.noise_density
    near = (share > 0.85 - 6 * boxes.spill - 3 * few - chance) & (share < 1.05 + 8 * boxes.stray + chance)
    is_sure = (air.echo == 0) | ((boxes.cycles >= 32) & (air.shapes.far_share < 0.01))
    is_sure &= air.shapes.band_share == 1
    tilt = 0.02 * np.minimum(10 * air.echo, 1) * np.where(air.shapes.far_share < 0.01, 1, 3)
    variance = variance + 0.02 * few + (3 * tilt) ** 2 + np.where(is_sure, 0, 0.01)
    low, high = 0.98 - boxes.spill - tilt, 1.005 + boxes.stray
    return [
        share_of("boxes that hold their own signal_power_db", near[boxes.is_clear & is_sure], _UNCLEAR),
        boxes.pooled("share of a signal's power in its box", True, share, low, high, variance),
    ]


def _pulse_spectrum(setup: Setup, air: Air, boxes: _Boxes) -> list[Measurement]:
    """A constellation's spectrum is its pulse's, which fixes both its width and its centre."""
    expected = air.shapes.middle_share
    is_known = ~np.isnan(expected)
    why = f"no signal is a constellation under a root-raised cosine, or {_UNCLEAR}"
    # Symbols move power between the bands, and so do echoes. On average a null takes most from where there is most.
    scatter = 1 / boxes.cycles + np.minimum(1.5 * air.echo, 0.3) ** 2
    slack = 0.015 * (1 - air.shapes.carrier_share) + 1 / boxes.cycles + np.minimum(15 * air.echo**2, 0.15)
    slack += boxes.spill + boxes.stray
    middle, variance = boxes.share(_MIDDLE, expected)
    values = middle / expected, 1 - slack / expected, 1 + slack / expected, (variance + scatter) / expected**2
    widths = [boxes.pooled("width: power in the middle half of a box, against the pulse's", is_known, *values, why=why)]
    families = [name for name in ("ASK", "PSK", "QAM", "APSK") if name in map(FAMILY_OF.get, setup.sent_waveforms)]
    for family in families if setup.has_families and len(families) > 1 else ():
        chosen = is_known & (air.shapes.family == family)
        widths.append(boxes.pooled(f"width: the same for {family} alone", chosen, *values, why=why))

    (lower, variance), (upper, _) = boxes.share(_LOWER, 0.5), boxes.share(_UPPER, 0.5)
    # A carrier lies on the centre, and falls to one side of it or the other with the FFT's bins.
    variance = variance / 2 + scatter + air.shapes.carrier_share**2 / 4
    shift = air.signals.doppler / air.signals.width + air.shapes.carrier_share * (air.signals.doppler > 0)
    slack = 0.01 + boxes.stray / 2 + shift
    name = "centre: share of the power above the box's centre"
    return [*widths, boxes.pooled(name, is_known, (1 + upper - lower) / 2, 0.5 - slack, 0.5 + slack, variance, why=why)]


def _sidebands(air: Air, boxes: _Boxes) -> Measurement:
    """Speech is strongest near its carrier, which tells the upper sideband from the lower."""
    is_lower = air.shapes.name == "AM-LSB"
    is_single = (is_lower | np.isin(air.shapes.name, ("AM-USB", "AM-SSB-WC"))) & ~np.isnan(air.shapes.edge_share)
    (lower, variance), (upper, _) = boxes.share(_LOWER, 0.7), boxes.share(_UPPER, 0.7)
    variance += 1 / boxes.cycles + np.minimum(1.5 * air.echo, 0.3) ** 2
    low = _LEAST_CARRIER_SIDE_SHARE - boxes.spill - np.minimum(air.echo, 0.1)
    name = "share of a single sideband's power on its carrier's side of the box"
    return boxes.pooled(name, is_single, np.where(is_lower, upper, lower), low, np.inf, variance)


def _families_with_edge_shares(setup: Setup) -> list[str]:
    families = {"FSK", "OFDM", "AM", "FM", "CSS", "radar"}
    if setup.highest("nrz_bt"):
        families |= {"ASK", "PSK", "QAM", "APSK"}
    if "OQPSK" in setup.sent_waveforms:
        families.add("PSK")
    families &= {FAMILY_OF.get(name) for name in setup.sent_waveforms}
    return [family for family in FAMILIES if family in families]


def _edges(setup: Setup, air: Air, boxes: _Boxes) -> list[Measurement]:
    """A box that is too wide has empty edges."""
    least = air.shapes.edge_share * (1 - 2 * boxes.spill)
    share, variance = boxes.share(_EDGES, least)
    variance += least / np.minimum(boxes.cycles / 4, air.shapes.symbols) + (least * np.minimum(10 * air.echo, 1)) ** 2
    low = least * (1 - np.minimum(3 * air.echo, 0.3))
    found = []
    for family in _families_with_edge_shares(setup):
        name, chosen = f"width: share of the power at the edges of {family} boxes", air.shapes.family == family
        found.append(boxes.pooled(name, chosen & ~np.isnan(least), share, low, np.inf, variance))
    return found


def _ends(iq: NDArray[np.float32], air: Air, receiver: Receiver, boxes: _Boxes) -> Measurement:
    """A box that is too long has empty ends."""
    signals = air.signals
    is_steady = (signals.stop - signals.start <= 1.02 * signals.length) & (air.heard_length >= 0.98 * signals.length)
    is_steady &= (boxes.cycles * _END >= MIN_BOX_BINS) & (air.shapes.family != "") & boxes.is_clear
    is_steady &= (air.shapes.band_share == 1) & ~(air.shapes.is_cut & (air.shapes.family == "radar"))
    some, end = signals.take(is_steady), np.ceil(_END * signals.length[is_steady]).astype(np.int64)
    edges, share = some.center[:, None] + np.array([-0.5, 0.5]) * some.width[:, None], np.zeros(len(signals))
    for start in (some.start, some.start + some.length - end):
        energy = band_energies(iq, receiver, np.column_stack([some.row, start, start + end]), edges)[:, 0]
        share[is_steady] += energy / some.energy
    noise = 2 * _END * boxes.band_noise[:, _BOX].sum(axis=1)
    variance = boxes.noise_density * (0.5 + noise) + boxes.stray_variance + 1 / boxes.cycles + 0.01
    low = _LEAST_END_SHARE * (1 - 3 * boxes.spill)
    why = f"no box is long enough for its ends to be told apart, or {_UNCLEAR}"
    name = "length: share of the power in the first and the last eighth of a box"
    return boxes.pooled(name, is_steady, share - noise, low, np.inf, variance, why=why)


def measure_boxes(setup: Setup, entries: Entries, air: Air, receiver: Receiver) -> list[Measurement]:
    boxes = _read_boxes(entries["iq"], air, receiver)
    found = [*_power(air, boxes), *_pulse_spectrum(setup, air, boxes), *_edges(setup, air, boxes)]
    if not {"AM-USB", "AM-LSB", "AM-SSB-SC", "AM-SSB-WC"}.isdisjoint(setup.sent_waveforms):
        found.append(_sidebands(air, boxes))
    return [*found, _ends(entries["iq"], air, receiver, boxes)] if air.has_bursts else found
