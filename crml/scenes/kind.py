"""The scenes kind."""

from crml.kinds import DatasetKind
from crml.scenes.presets import PRESETS
from crml.scenes.versions import ROW_CHANGES, code_digest
from crml.system.lazy import deferred

SCENES = DatasetKind(
    name="scenes",
    generator_version=1,
    presets=PRESETS,
    renderer=deferred("crml.scenes.rendering.renderer:SceneRenderer"),
    measure=deferred("crml.scenes.verifying:measure_scenes"),
    plot=deferred("crml.scenes.plotting.overview:plot_scenes"),
    card_text=deferred("crml.scenes.card:card_text"),
    tags=("radio", "signal-detection", "modulation-classification", "synthetic"),
    scorer=deferred("crml.scenes.scoring.scorer:SceneScorer"),
    row_changes=ROW_CHANGES,
    code_digest=code_digest,
)
