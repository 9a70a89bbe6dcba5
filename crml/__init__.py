"""Generators of RF machine-learning datasets. Each command of `crml` is the function of the same name here."""

from typing import TYPE_CHECKING

from crml.system.lazy import lazy_exports

if TYPE_CHECKING:
    from crml.api.display import show
    from crml.api.exporting import export
    from crml.api.generation import generate
    from crml.api.hub import release
    from crml.api.importing import import_
    from crml.api.simulation import simulate
    from crml.api.verification import VerificationError, verify
    from crml.board.pages import leaderboard
    from crml.board.submissions import submit
    from crml.channel.samples import apply_channel
    from crml.dataset.entries import Entries
    from crml.errors import CrmlError
    from crml.recipes.selection import presets
    from crml.scoring.score import score
    from crml.storage.reader import load
    from crml.waveforms.user import waveform

__all__ = [
    "CrmlError",
    "Entries",
    "VerificationError",
    "apply_channel",
    "export",
    "generate",
    "import_",
    "leaderboard",
    "load",
    "presets",
    "release",
    "score",
    "show",
    "simulate",
    "submit",
    "verify",
    "waveform",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    CrmlError="errors",
    Entries="dataset.entries",
    VerificationError="api.verification",
    apply_channel="channel.samples",
    export="api.exporting",
    generate="api.generation",
    import_="api.importing",
    leaderboard="board.pages",
    score="scoring.score",
    submit="board.submissions",
    load="storage.reader",
    presets="recipes.selection",
    release="api.hub",
    show="api.display",
    simulate="api.simulation",
    verify="api.verification",
    waveform="waveforms.user",
)
