"""Generators of RF machine-learning datasets. Each command of `crml` is the function of the same name here."""

from typing import TYPE_CHECKING

from crml.lazy import lazy_exports

if TYPE_CHECKING:
    from crml.board.pages import leaderboard
    from crml.board.submissions import submit
    from crml.channel.samples import apply_channel
    from crml.display import show
    from crml.entries import Entries
    from crml.errors import CrmlError
    from crml.exporting import export
    from crml.generation import generate
    from crml.hub import release
    from crml.importing import import_
    from crml.recipes.selection import presets
    from crml.scoring.score import score
    from crml.simulation import simulate
    from crml.storage.reader import load
    from crml.verification import VerificationError, verify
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
    Entries="entries",
    VerificationError="verification",
    apply_channel="channel.samples",
    export="exporting",
    generate="generation",
    import_="importing",
    leaderboard="board.pages",
    score="scoring.score",
    submit="board.submissions",
    load="storage.reader",
    presets="recipes.selection",
    release="hub",
    show="display",
    simulate="simulation",
    verify="verification",
    waveform="waveforms.user",
)
