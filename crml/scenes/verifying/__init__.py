"""A scene's labels, measured again from its samples. Nothing here shares code with the renderer.

The labels say what was on the air (`emissions`) and what the receiver did to it (`receiver`). From those, each check
works out the range in which a measurement must lie, and its variance. Nothing is assumed of the recipe: where its
impairments could move a measurement far, the range is wide, and that item counts for little.
"""

import numpy as np

from crml.dataset.entries import Entries
from crml.dataset.measurement import Measurement, share_of
from crml.recipes.recipe import Recipe
from crml.scenes.setup import Setup
from crml.scenes.verifying.boxes import measure_boxes
from crml.scenes.verifying.emissions import read_air
from crml.scenes.verifying.labels import check_labels
from crml.scenes.verifying.noise import measure_noise_floor
from crml.scenes.verifying.power import measure_total_power
from crml.scenes.verifying.receiver import read_receiver


@np.errstate(all="ignore")  # What cannot be measured comes out as NaN, and is left out.
def measure_scenes(recipe: Recipe, entries: Entries) -> list[Measurement]:
    iq, setup, receiver = entries["iq"], Setup(recipe), read_receiver(recipe, entries)
    air = read_air(setup, entries, receiver)
    return [
        share_of("entries whose samples are finite", np.isfinite(receiver.stored_energy)),
        *check_labels(setup, entries, air),
        *measure_noise_floor(recipe, iq, air, receiver),
        measure_total_power(air, receiver),
        *measure_boxes(setup, entries, air, receiver),
    ]
