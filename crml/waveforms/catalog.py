"""The registry: every waveform that a file in `families/` declares, and those that users add."""

import importlib
import pkgutil

from crml.recipes.keys import Key
from crml.waveforms import families
from crml.waveforms.waveform import FAMILIES, Waveform


def _built_in() -> list[Waveform]:
    modules = (f"{families.__name__}.{module.name}" for module in pkgutil.iter_modules(families.__path__))
    declared = [importlib.import_module(module).WAVEFORMS for module in modules]
    names: set[str] = set()
    keys: dict[str, Key] = {}
    for waveform in (waveform for own in declared for waveform in own):
        if waveform.family not in FAMILIES:
            raise TypeError(f"the family of the waveform {waveform.name} must be one of {', '.join(FAMILIES)}")
        for name in (waveform.name, *waveform.aliases):
            if name.casefold() in names:
                raise TypeError(f"two waveforms are named {name}; rename one")
            names.add(name.casefold())
        for key in waveform.keys:
            if keys.setdefault(key.name, key) != key:
                raise TypeError(
                    f"the key {key.name} is declared twice; import the first, or name the other differently"
                )
    declared.sort(key=lambda own: FAMILIES.index(own[0].family))
    return [waveform for own in declared for waveform in own]


_DECLARED = _built_in()
BUILT_IN = {waveform.name: waveform for waveform in _DECLARED}
BUILT_IN |= {alias: waveform for waveform in _DECLARED for alias in waveform.aliases}
FAMILY_OF = {name: waveform.family for name, waveform in BUILT_IN.items()}
# The keys that only some waveforms use. Each is also a column, where a recipe has such a waveform.
WAVEFORM_KEYS = tuple({key.name: key for waveform in _DECLARED for key in waveform.keys}.values())
ADDED: dict[str, Waveform] = {}  # By `crml.waveform`, in this process.


def family_by_name(name: str) -> str:
    """A class that is not crml's own may still be named for its family.

    >>> [family_by_name(name) for name in ("OOK", "GFSK", "DQPSK", "64APSK", "AM", "meter")]
    ['ASK', 'FSK', 'PSK', 'APSK', 'AM', 'other']
    """
    endings = (family for family in ("APSK", "PSK", "ASK", "QAM", "FSK", "OFDM") if name.endswith(family))
    return FAMILY_OF.get(name) or (name if name in FAMILIES else next(endings, "other"))
