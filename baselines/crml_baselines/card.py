"""A model's card, from its weights' provenance."""

from crml.recipes.text import toml_value
from crml_baselines.catalog import find_model
from crml_baselines.provenance import Data, Progress, Provenance

_CARD = """\
# {title}

{model.summary} It has {provenance.size:,} weights, and names the classes {classes}.

## Training

- Data: {entries} of {what}, split `train`.
- Run: seed {settings.seed}, {provenance.time_text} on {devices}.{init}
- Budget: {budget}

| stage | entries seen | of the full budget | examples seen | examples/s | {source} the entries | validation |
|---|---:|---:|---:|---:|---:|---|
{stages}

Each stage keeps the weights that did best on the split `validation`. No test split was read. The sixth column is a
share of the training steps' time. Times are by the clock, whatever else the machine was doing.

{recipes}

## Method

{model.notes}
## Limits

It has seen {seen}.
{model.limits}"""
_SYNTHETIC = "only synthetic data, as above, which is not the data of any paper's authors"


def _stage_row(stage: Progress) -> str:
    cells = (
        stage.name,
        f"{stage.entries:,}",
        f"{stage.entries / stage.full_entries:.1%}",
        f"{stage.examples:,}",
        f"{stage.examples / stage.step_seconds:,.0f}",
        f"{stage.generation_seconds / stage.step_seconds:.1%}",
        ", ".join(f"{name} {value:.3f}" for name, value in stage.best.validation.items())
        + f", after {stage.best.entries:,} entries",
    )
    return f"| {' | '.join(cells)} |"


def _recipe_block(data: Data) -> str:
    keys = (f"{name} = {toml_value(value)}" for name, value in {"preset": data.preset, **data.changes}.items())
    return "\n".join(["```toml", f"# data id {data.data_id}", *keys, "```"])


def model_card(provenance: Provenance, title: str | None = None) -> str:
    settings = provenance.settings
    what = "the recipes below, in equal shares" if settings.mixed_with else "the recipe below"
    return _CARD.format(
        title=title or settings.model,
        model=find_model(settings.model),
        provenance=provenance,
        settings=settings,
        what=settings.data_name if settings.is_imported else what,
        recipes="\n\n".join(map(_recipe_block, settings.mixed_with if settings.is_imported else settings.parts)),
        seen="the data above" if settings.is_imported else _SYNTHETIC,
        classes=", ".join(provenance.classes),
        entries=f"{settings.stored_entries:,} stored entries" if settings.stored_entries else "fresh entries",
        devices=" and ".join(provenance.devices),
        init=f" It started from the weights with SHA-256 `{settings.init_sha256}`." if settings.init_sha256 else "",
        budget="full." if provenance.budget_share >= 1 else "**under the full budget.**",
        source="reading" if settings.stored_entries else "generating",
        stages="\n".join(map(_stage_row, provenance.stages)),
    )
