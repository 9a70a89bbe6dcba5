"""Which recipes' rows each generator version changed. A recipe that uses none of these features is at version 1."""

from crml.channel.keys import has_moving_line_of_sight
from crml.kinds import RowChange
from crml.recipes.recipe import Recipe, sent_classes
from crml.recipes.values import Choice, Constellations
from crml.system.lazy import deferred
from crml.waveforms.catalog import FAMILY_OF
from crml.waveforms.keys import LOWPASSED_BT


def _sends(recipe: Recipe, family: str) -> bool:
    return any(FAMILY_OF.get(name) == family for name in sent_classes(recipe))


def _users_functions(recipe: Recipe) -> list[str]:
    constellations = dict((recipe["constellations"] or Constellations()).items)
    return [name for name in sent_classes(recipe) if name not in FAMILY_OF and name not in constellations]


def _has_strong_carrier(recipe: Recipe) -> bool:
    has_am = not {"AM-DSB", "AM-DSB-WC", "AM-SSB-WC"}.isdisjoint(sent_classes(recipe))
    return has_am or (_sends(recipe, "FM") and recipe["fm_index"].low < 1) or bool(_users_functions(recipe))


def _has_rounded_prefix(recipe: Recipe) -> bool:
    """The shortest OFDM symbol has 128 samples of its own."""
    prefix = recipe["cyclic_prefix"]
    is_whole = isinstance(prefix, Choice) and all(128 * value % 1 == 0 for value in prefix.values)
    return _sends(recipe, "OFDM") and not is_whole


def _skips_lowpass(recipe: Recipe) -> bool:
    is_sharp = _sends(recipe, "FSK") and recipe["gaussian_bt"].high > LOWPASSED_BT
    return recipe["lowpass"] and (is_sharp or recipe["nrz_bt"].high > 0)


ROW_CHANGES = (
    RowChange(2, _has_strong_carrier),
    RowChange(2, _has_rounded_prefix),
    RowChange(2, has_moving_line_of_sight),
    RowChange(2, lambda recipe: _sends(recipe, "radar")),
    RowChange(2, _skips_lowpass),
)


def code_digest(recipe: Recipe) -> str:
    names = _users_functions(recipe)
    return deferred("crml.waveforms.user:digest_of")(names) if names else ""
