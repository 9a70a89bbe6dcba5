# The package's public names. Editors, type checkers and lazy_loader all read this list.

import crml_baselines

from .api.display import show as show
from .api.exporting import export as export
from .api.generation import generate as generate
from .api.hub import release as release
from .api.importing import import_ as import_
from .api.scoring import score as score
from .api.simulation import simulate as simulate
from .api.verification import VerificationError as VerificationError
from .api.verification import verify as verify
from .board.pages import leaderboard as leaderboard
from .board.submissions import submit as submit
from .channel.samples import apply_channel as apply_channel
from .dataset.entries import Entries as Entries
from .errors import CrmlError as CrmlError
from .kinds.selection import presets as presets
from .storage.reader import load as load
from .waveforms.user import waveform as waveform

# At run time these come from the entry point group `crml.functions`.
detect = crml_baselines.detect
predict = crml_baselines.predict
train = crml_baselines.train
