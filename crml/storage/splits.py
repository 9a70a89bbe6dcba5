"""How many entries each split gets."""

import math
import numbers
from collections.abc import Mapping
from fractions import Fraction

from crml.errors import CrmlError
from crml.kinds.source import check_split

MAX_SPLITS = 100


def parse_splits(text: str) -> dict[str, float]:
    """
    >>> parse_splits("train=2, test=1")
    {'train': 2.0, 'test': 1.0}
    """
    shares: dict[str, float] = {}
    for item in text.split(","):
        name, _, share = (part.strip() for part in item.partition("="))
        if name in shares:
            raise CrmlError(f"the split {name!r} is given twice; keep one")
        try:
            shares[name] = float(1 if text.strip().isidentifier() else share)
        except ValueError:
            raise CrmlError(f"cannot read the split {item!r}; write splits as train=0.8,test=0.2") from None
    return shares


def split_sizes(entries: int, shares: Mapping[str, float]) -> dict[str, int]:
    """Give each entry in turn to the split with the largest `share / (2 n + 1)`, the first on a tie.

    No split then shrinks as the total grows. Empty splits are left out.

    >>> split_sizes(5, {"train": 0.8, "validation": 0.1, "test": 0.1})
    {'train': 4, 'validation': 1}
    """
    if not isinstance(shares, Mapping):
        raise CrmlError(f"splits must map names to shares, as in {{'train': 0.8, 'test': 0.2}}, not {shares!r}")
    for name, share in shares.items():
        check_split(name)
        if not isinstance(share, numbers.Real) or not 0 <= float(share) < math.inf:
            raise CrmlError(f"the share of the split {name!r} must be a number from 0 up, not {share!r}")
    exact = {name: Fraction(str(float(share))) for name, share in shares.items() if share}
    if not 1 <= len(exact) <= MAX_SPLITS:
        raise CrmlError(f"from 1 to {MAX_SPLITS} splits must have a share above 0, not {len(exact)}")
    # Rounding at one common scale is a state that the turns pass through. This scale stops short of the total.
    scale = max(entries - len(exact), 0) / sum(exact.values())
    sizes = {name: math.floor(share * scale + Fraction(1, 2)) for name, share in exact.items()}
    for _ in range(entries - sum(sizes.values())):
        sizes[max(sizes, key=lambda name: exact[name] / (2 * sizes[name] + 1))] += 1
    return {name: size for name, size in sizes.items() if size}
