"""The error that a user's mistake raises."""

import difflib
import re
from collections.abc import Iterable


class CrmlError(ValueError):
    """A mistake in the input. The message is one line that names the value and the mend."""


def match_name(name: object, known: Iterable[str], what: str, where: str = "") -> str:
    """Return the one of `known` that `name` spells, in any letter case.

    >>> match_name("qpsk", ["BPSK", "QPSK"], "modulation")
    'QPSK'
    >>> match_name("snr", ["snr_db", "guard"], "key", " in scene.toml")
    Traceback (most recent call last):
    crml.errors.CrmlError: unknown key 'snr' in scene.toml; did you mean 'snr_db'?
    """
    spellings = {item.casefold(): item for item in known}
    spelled = str(name).strip().casefold()
    if spelled in spellings:
        return spellings[spelled]
    reordered = [item for item in spellings if sorted(item) == sorted(re.sub(r"[ -]", "", spelled))]  # QAM-16
    close = reordered or difflib.get_close_matches(spelled, spellings, n=1)
    mend = f"did you mean {spellings[close[0]]!r}?" if close else f"choose from {', '.join(spellings.values())}"
    raise CrmlError(f"unknown {what} {name!r}{where}; {mend}")


def whole_number(value: object, what: str, low: int, high: int) -> int:
    """Return `value` as an int, if it is a whole number from `low` to `high`."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not hasattr(value, "__index__") or not low <= value.__index__() <= high:
        raise CrmlError(f"{what} must be a whole number from {low:,} to {high:,}, not {value!r}")
    return int(value.__index__())


def hertz(text: str | None, what: str = "the sample rate") -> float | None:
    """
    >>> hertz("2.4e6"), hertz("2.4M"), hertz("48 kHz")
    (2400000.0, 2400000.0, 48000.0)
    """
    if text is None:
        return None
    if not (found := re.fullmatch(r"(?i)(\d+\.?\d*(?:e\+?\d{1,2})?) ?([kmg]?)(?:hz|s/s|sps)?", text.strip())):
        raise CrmlError(f"cannot read {what} {text!r}; write it as 2400000, 2.4e6 or 2.4M")
    return round(float(found[1]) * 1000 ** " kmg".index(found[2].lower() or " "), 6)
