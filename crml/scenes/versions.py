"""Which recipes' rows each generator version changed. A recipe that uses none of these features is at version 1."""

import functools

from crml.channel.keys import has_moving_line_of_sight
from crml.kinds import RowChange
from crml.recipes.recipe import Recipe, sent_classes
from crml.recipes.values import Choice, Range
from crml.scenes.setup import Setup
from crml.system.lazy import deferred
from crml.waveforms.catalog import BUILT_IN, FAMILY_OF
from crml.waveforms.families.fsk import LOWPASSED_BT


def _sends(recipe: Recipe, family: str) -> bool:
    return any(FAMILY_OF.get(name) == family for name in sent_classes(recipe))


@functools.lru_cache(maxsize=64)
def _users_functions(recipe: Recipe) -> list[str]:
    return Setup(recipe).users_functions


def _has_strong_carrier(recipe: Recipe) -> bool:
    has_am = not {"AM-DSB", "AM-DSB-WC", "AM-SSB-WC"}.isdisjoint(sent_classes(recipe))
    return has_am or (_sends(recipe, "FM") and recipe["fm_index"].low < 1)


def _has_rounded_prefix(recipe: Recipe) -> bool:
    """The shortest OFDM symbol has 128 samples of its own."""
    prefix = recipe["cyclic_prefix"]
    is_whole = isinstance(prefix, Choice) and all(128 * value % 1 == 0 for value in prefix.values)
    return _sends(recipe, "OFDM") and not is_whole


def _skips_lowpass(recipe: Recipe) -> bool:
    is_sharp = _sends(recipe, "FSK") and recipe["gaussian_bt"].high > LOWPASSED_BT
    return recipe["lowpass"] and (is_sharp or recipe["nrz_bt"].high > 0)


def _has_emitters_to_place(recipe: Recipe) -> bool:
    """One steady signal at a given centre lies where it always did."""
    setup = Setup(recipe)
    is_fixed = recipe["center_hz"] and recipe["max_signals"].high == 1 and not setup.has_bursts
    return setup.has_emitter_columns or (setup.placement != "packed" and not is_fixed)


def _packs_unlike_classes(recipe: Recipe) -> bool:
    """Only constellations without a carrier are sure to be equally wide."""
    sent = set(sent_classes(recipe))
    are_alike = all(FAMILY_OF.get(name) in ("PSK", "QAM", "APSK") and name != "OQPSK" for name in sent)
    return Setup(recipe).placement == "packed" and len(sent) > 1 and not are_alike


def _draws_steps_of_a_waveform_key(recipe: Recipe) -> bool:
    used = {key.name for name in sent_classes(recipe) if name in BUILT_IN for key in BUILT_IN[name].keys}
    has_other_design = recipe["nrz_bt"].high or "OQPSK" in sent_classes(recipe)
    keys = used if has_other_design else used - {"rolloff"}
    return any(isinstance(recipe[name], Range) and recipe[name].step is not None for name in keys)


ROW_CHANGES = (
    RowChange(2, _has_strong_carrier),
    RowChange(2, _has_rounded_prefix),
    RowChange(2, has_moving_line_of_sight),
    RowChange(2, _skips_lowpass),
    RowChange(3, _has_emitters_to_place),
    RowChange(3, _draws_steps_of_a_waveform_key),
    RowChange(3, _packs_unlike_classes),
    RowChange(3, lambda recipe: _sends(recipe, "radar")),
    RowChange(3, lambda recipe: bool(_users_functions(recipe))),
)


def code_digest(recipe: Recipe) -> str:
    names = _users_functions(recipe)
    return deferred("crml.waveforms.user:digest_of")(names) if names else ""
