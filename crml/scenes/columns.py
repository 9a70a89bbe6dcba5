"""The columns of a scene."""

from crml.channel.impairment_keys import RECEIVER_KEYS, keys_in_use
from crml.channel.keys import channel_names
from crml.dataset.columns import Column
from crml.recipes.keys import Key, Word
from crml.scenes.presets import WIDE
from crml.scenes.setup import Setup
from crml.waveforms.catalog import BUILT_IN
from crml.waveforms.waveform import FAMILIES


def of_signal(name: str, dtype: str, meaning: str, classes: tuple[str, ...] | None = None) -> Column:
    return Column(name, dtype, meaning, per_signal=True, classes=classes)


_PAYLOAD = of_signal(
    "payload", "string", "The bytes that its whole packet carries, as hex. Empty where there are none."
)


def _key_column(key: Key) -> Column:
    if isinstance(key.limits, Word):
        return of_signal(key.name, "int64", f"{key.meaning} -1 for other classes.", key.limits.words)
    return of_signal(key.name, "float64", f"{key.meaning} NaN for other classes.")


def _emitter_columns(setup: Setup) -> list[Column]:
    columns = [
        of_signal("emitter_id", "int64", "Which of the entry's emitters sent it, from 0."),
        of_signal("visible_fraction", "float64", "The share of the burst's box that is inside the entry and the band."),
    ]
    if setup.has_tables:
        columns.insert(0, of_signal("waveform", "int64", "What was sent.", setup.waveform_names))
    if setup.has_packets:
        columns.append(_PAYLOAD)
    return columns


def scene_columns(setup: Setup) -> tuple[Column, ...]:
    """The paper's recipes have the first 18. The others come with the keys and classes that they describe."""
    recipe = setup.recipe
    columns = [
        Column("iq", "float32", "The samples: I, then Q. A 0 dB signal has power 1.", shape=(2, recipe["n_samples"])),
        Column("sample_rate_hz", "float64", "Complex samples a second. The band is minus to plus half of it, in Hz."),
        Column("snr_db", "float32", "The power of one 0 dB signal over the noise in the whole band, in dB."),
        of_signal("modulation", "int64", "The class.", recipe["classes"]),
        of_signal("center_hz", "float64", "The centre of the box, in Hz from the middle of the band."),
        of_signal("bandwidth_hz", "float64", "The width of the box, in Hz: the signal's 99 % occupied bandwidth."),
        of_signal("start_sample", "int64", "The first sample of the box."),
        of_signal("stop_sample", "int64", "One past the last sample of the box."),
        of_signal("symbol_rate_hz", "float64", "Symbols a second, as received."),
        of_signal("rolloff", "float64", "The roll-off of the root-raised-cosine pulse, from 0 to 1."),
        of_signal("signal_power_db", "float32", "The signal's mean power in this entry, after fading, in dB."),
        of_signal("signal_snr_db", "float32", "That power over the noise in the whole band, in dB."),
        of_signal("inband_snr_db", "float32", "That power over the noise in `bandwidth_hz`, in dB."),
        of_signal("channel", "int64", "The kind of fading.", channel_names(setup.channels)),
        of_signal("k_factor", "float64", "The first path's line-of-sight over scattered power, linear; else 0."),
        of_signal("doppler_hz", "float64", "The largest Doppler shift, in Hz; 0 without fading."),
        of_signal("clock_ppm", "float64", "How fast the transmitter's clock runs, in parts per million."),
        of_signal("carrier_offset_hz", "float64", "How far that clock moved the carrier, in Hz; part of `center_hz`."),
    ]
    if setup.has_families:
        columns.append(of_signal("family", "int64", "The class's family.", FAMILIES))
    if setup.has_emitter_columns:
        columns += _emitter_columns(setup)
    columns += [_key_column(key) for key in setup.waveform_keys if key.name != "rolloff"]
    columns += [of_signal(key.name, "float64", key.meaning) for key in setup.transmitter_keys]
    columns += [Column(key.name, "float64", key.meaning) for key in keys_in_use(recipe, RECEIVER_KEYS)]
    if recipe["spurs"].high:
        columns.append(
            Column("spur_hz", "float64", "The spurs lie at 1, 2, ... times this, in Hz, wrapped into the band.")
        )
    return tuple(columns)


def every_scene_column() -> list[Column]:
    """Return the columns of a recipe that has them all."""
    table = {"waveform": list(BUILT_IN), "class": "waveform", "nrz_bt": 1}
    setup = Setup(WIDE.with_keys({"emitter": {"every": table}}))
    return [*scene_columns(setup), _PAYLOAD]
