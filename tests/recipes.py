"""Random scene recipes, over the whole range of every key."""

import numpy as np

from crml.waveforms.catalog import FAMILY_OF

FS = 150e3
_EXTREMES = {
    "rolloff": [0.05, 0.2, 1, {"min": 0.05, "max": 1}],
    "pulse_span": [2, 3, 16],
    "lowpass": [False],
    "guard": [1, 1.2, 3],
    "max_signals": [1, 2, 6],
    "empty_fraction": [0, 0.5],
    "power_db": [-30, 20, {"min": -30, "max": 30}],
    "snr_db": [-30, -5, 45, 60, 100, np.inf],
    "noise": [False],
    "channel": ["none", "none", "rayleigh", "TDL-A", "TDL-D", ["none", "rician", "TDL-C", "TDL-E"]],
    "doppler_hz": [0, 300, 1500],
    "path_delays_s": [[0, 2e-5, 9e-5], [0, 1e-3, 3e-3]],
    "delay_spread_s": [1e-5, 3e-4],
    "clock_ppm": [{"min": -5e4, "max": 5e4}],
    "nrz_bt": [0.4, 8, [0, 1, 2]],
    "fsk_index": [0.2, 4, 24, {"min": 0.2, "max": 8}],
    "gaussian_bt": [0.25, 1],
    "cyclic_prefix": [0, {"min": 0, "max": 0.5}],
    "am_depth": [0.5],
    "fm_index": [0.5, 10],
    "spreading_factor": [3, 7],
    "duty_cycle": [0.01, 0.8],
}
_FAULTS = {
    "overlap_fraction": [0.3, 1],
    "edge_fraction": [1],
    "class_limits": [True],
    "center_hz": [0, {"min": -2e4, "max": 2e4}],
    "backoff_db": [-10, 0, 3, 12],
    "linewidth_hz": [1, 100, 1500],
    "passband_edge_db": [3, 20, 100],
    "dc_below_db": [-20, 10, 40],
    "spurs": [1, 5, 64],
    "image_rejection_db": [6, 30],
    "headroom_db": [0, 6, 14, 40],
    "adc_bits": [1, 4, 8, 12],
    "gain_db": [1e-9, {"min": -100, "max": 100}],
}


def clear_keys(seed):
    """Keys to set on wide: random classes, channels and faults, in signals long and strong enough to measure."""
    random = np.random.default_rng(seed)
    families = sorted(set(FAMILY_OF.values()) - {"tone"})
    names = [name for name in FAMILY_OF if FAMILY_OF[name] == families[seed % len(families)]]
    return {
        "classes": random.choice(names, min(len(names), 2), replace=False).tolist(),
        "bandwidth_hz": {"min": 8e4, "max": 4e5},
        "duration_s": [np.inf, {"min": 4e-3, "max": 16e-3}][random.integers(2)],
        "class_limits": False,
        "max_signals": int(random.integers(1, 4)),
        "inband_snr_db": random.uniform(15, 30),
        "snr_db": random.uniform(0, 30),
        "channel": str(random.choice(["none", "rician", "rayleigh", "TDL-A", "TDL-D"])),
        "delay_spread_s": 1e-7,
        "backoff_db": [np.inf, 15][random.integers(2)],
        "receiver": bool(random.integers(2)),
    }


def random_keys(seed):
    """Keys to set on crml23. Some of the recipes are refused."""
    random = np.random.default_rng(seed)

    def pick(values):
        return values[random.integers(len(values))]

    keys = {"n_samples": pick([64, 101, 256, 1200, 1200, 5000, 5000, 16384])}
    if random.random() < 0.7:
        family = pick([None, *sorted(set(FAMILY_OF.values()))])
        names = [name for name in FAMILY_OF if family in (None, FAMILY_OF[name])]
        keys["classes"] = sorted({pick(names) for _ in range(pick([1, 3]))})
    if "classes" in keys or random.random() < 0.3:
        keys["bandwidth_hz"] = pick([3e3, 2e4, 9e4, {"min": 1e3, "max": 9e4, "log": True}])
    else:
        keys["samples_per_symbol"] = pick([2, 3.3, 12, 30, 300, {"min": 3, "max": 200, "log": True}])
    if random.random() < 0.45:
        longest = keys["n_samples"] / FS
        keys["duration_s"] = pick([longest / 3, {"min": 16 / FS, "max": longest, "log": True}])
    for choices, chance in ((_EXTREMES, 0.3), (_FAULTS, pick([0, 0.1, 0.3]))):
        keys |= {name: pick(values) for name, values in choices.items() if random.random() < chance}
    if "tone" in keys.get("classes", ()):  # Thousands would fit.
        keys.setdefault("max_signals", 30)
    if "spurs" in keys:
        keys["spur_below_db"] = pick([0, 20, 50])
    if "adc_bits" in keys:
        keys.setdefault("headroom_db", 14)
    return keys


def random_tables(seed):
    """A recipe of one to three emitter tables, with bursts, hops and cuts. Some of the recipes are refused."""
    random = np.random.default_rng(seed)

    def pick(values):
        return values[random.integers(len(values))]

    n_samples, tables = pick([2048, 5000, 16384]), {}
    longest, placement = n_samples / FS, pick(["apart", "free"])
    for name in "abc"[: pick([1, 2, 3])]:
        table = {"waveform": pick(list(FAMILY_OF)), "count": pick([1, [0, 1, 2]]), "power_db": pick([0, -20, 20])}
        table["bandwidth_hz"] = pick([1e4, {"min": 5e3, "max": 4e4}, 2e5 if placement == "free" else 2e4])
        table["channel"] = pick(["none", "rician", "TDL-D"])
        if random.random() < 0.8:
            table["duration_s"] = pick([longest / 8, {"min": longest / 30, "max": longest / 4}, 1.5 * longest])
            if random.random() < 0.7:
                table |= {"bursts": pick([2, np.inf]), "gap_s": pick([0, {"min": 0, "max": longest / 4}, 10 * longest])}
        reach_hz = 1e5 if placement == "free" else 5e4
        table |= pick([{}, {}, {"hop_hz": {"min": -reach_hz, "max": reach_hz}}, {"center_hz": [-reach_hz, 0]}])
        table |= {key: pick(_FAULTS[key]) for key in ("backoff_db", "linewidth_hz") if random.random() < 0.15}
        tables[name] = table
    keys = {"n_samples": n_samples, "placement": placement, "emitter": tables}
    shared = {key: _EXTREMES[key] for key in ("lowpass", "snr_db", "doppler_hz", "path_delays_s", "nrz_bt", "guard")}
    shared |= {key: _FAULTS[key] for key in ("edge_fraction", "overlap_fraction", "passband_edge_db", "headroom_db")}
    return keys | {name: pick(values) for name, values in shared.items() if random.random() < 0.2}
