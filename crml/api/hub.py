"""The folders to upload to the Hugging Face Hub: a repository for each kind, with a config for each preset."""

import os
from collections.abc import Mapping
from pathlib import Path

from crml.api.generation import generate
from crml.errors import CrmlError
from crml.kinds import DatasetKind, Preset, all_kinds
from crml.kinds.source import Source
from crml.storage.card import CARD, NEEDS, column_table, config_header, is_unedited, signed
from crml.storage.folder import foreign_files
from crml.storage.manifest import Manifest
from crml.storage.plan import plan_dataset
from crml.storage.splits import split_sizes
from crml.system.outputs import check_folder, write_whole
from crml.system.pictures import is_drawn_by

_BODY = """\
# {name}

{text.summary} Those figures are for the default config, `{first.name}`.

{pictures}

| config | content | {split_names} | scored as |
|---|---|{split_rules}|---|
{configs}

crml, a Python toolkit, generated every row, at seed 0. Where a config is a track of its benchmark, the split `test`
is exactly that track. An entry is a pure function of its recipe, seed, split and id, so `crml generate --track
{first.name}` makes those rows again, and `--preset {first.name}` as many more as you want. Each config's folder has a
card of its own, with its recipe, columns and limits.

## Use

{needs}

```python
import numpy as np
from datasets import load_dataset

repository = "OWNER/{name}"  # Its name on the Hub, or its folder.
dataset = load_dataset(repository, "{first.name}", split="test")
{text.snippet}
```

With `streaming=True` nothing is downloaded, and you iterate over the rows instead of indexing them.

## Writing predictions

Answer the split `test` in a CSV, JSON Lines or Parquet file. {guide} Add the column `data_id`, copied from the rows, so
that a mix-up of configs is refused. Then, with crml installed:

```sh
crml score predictions.csv --track {first.name}
```

Choose models on other splits than `test`. `crml submit` adds a row to the leaderboard.

## Columns of `{first.name}`

{columns}

{text.notes}

## Licence and citation

The data is under [CC BY 4.0](https://creativecommons.org/licenses/by/4.0/): credit crml. It is synthetic, and is
neither paper's own data. If you use it, please also cite the papers whose settings crml follows.

- For scenes: H. Xing, X. Zhang, S. Chang, J. Ren, Z. Zhang, J. Xu and S. Cui, "Joint Signal Detection and Automatic
  Modulation Classification via Deep Learning", IEEE Transactions on Wireless Communications 23(11), 17129-17142, 2024,
  [doi:10.1109/TWC.2024.3450972](https://doi.org/10.1109/TWC.2024.3450972).
- For radar images: "Deep Learning-Based Modulation Recognition for Low Signal-to-Noise Ratio Environments".

"""


def _sizes(preset: Preset) -> dict[str, int]:
    return split_sizes(preset.entries, preset.splits) | ({"test": preset.track_entries} if preset.track_entries else {})


def _plan(preset: Preset) -> Manifest:
    """Its sizes in bytes are estimates, so that a card does not change with the Parquet library."""
    sizes = {Source(preset.recipe, 0, name): count for name, count in _sizes(preset).items()}
    return plan_dataset(sizes, preset=preset.name, format="parquet", seed_is_random=False)


def _presets_to_plot(kind: DatasetKind) -> list[Preset]:
    """Presets that share their classes look alike, so the first of each stands for them."""
    return list({preset.recipe["classes"]: preset for preset in reversed(kind.presets)}.values())[::-1]


def repository_card(kind: DatasetKind) -> bytes:
    first, plans = kind.presets[0], {preset.name: _plan(preset) for preset in kind.presets}
    headers = [config_header(plan, name, f"{name}/") for name, plan in plans.items()]
    headers[0][0]["default"] = True
    header = {
        "pretty_name": f"crml {kind.name}",
        "license": "cc-by-4.0",
        "tags": list(kind.tags),
        "configs": [config for config, _ in headers],
        "dataset_info": [{"config_name": name, **info} for name, (_, info) in zip(plans, headers, strict=True)],
    }
    splits = list(dict.fromkeys(name for plan in plans.values() for name in plan.splits))

    def config_row(preset: Preset, sizes: Mapping[str, int]) -> str:
        scored = f"`--track {preset.name}`" if preset.track_entries else "not a track"
        cells = [
            f"[`{preset.name}`]({preset.name}/README.md)",
            preset.summary,
            *(f"{sizes.get(s, 0):,}" for s in splits),
        ]
        return f"| {' | '.join([*cells, scored])} |"

    body = _BODY.format(
        name=f"crml-{kind.name}",
        first=first,
        needs=NEEDS,
        text=kind.card_text(first.recipe),
        pictures="\n\n".join(
            f"![Entries of {p.name}, with their labels]({p.name}.png)" for p in _presets_to_plot(kind)
        ),
        split_names=" | ".join(splits),
        split_rules="|".join(["---:"] * len(splits)),
        configs="\n".join(config_row(preset, _sizes(preset)) for preset in kind.presets),
        guide=kind.scorer().guide,
        columns=column_table(Source(first.recipe, 0, "test").columns),
    )
    return signed(header, body)


def release(out: str | os.PathLike[str] = "dist/hub", *, progress: bool = True) -> list[Path]:
    """Build the Hub's repositories in `out`, about 7 GB, and return their folders. It resumes, and uploads nothing."""
    from crml.api.display import show

    folders = {check_folder(Path(out, f"crml-{name}")): kind for name, kind in all_kinds().items()}
    for folder, kind in folders.items():
        ours = {CARD, *(name for preset in kind.presets for name in (preset.name, f"{preset.name}.png"))}
        others = [path.name for path in foreign_files(folder) if path.name not in ours] if folder.is_dir() else []
        if (folder / CARD).exists() and not is_unedited((folder / CARD).read_bytes()):
            others.append(CARD)
        others += [path.name for path in folder.glob("*.png") if not is_drawn_by("show", path)]
        if others:
            raise CrmlError(f"{folder} holds {others[0]!r}, which crml did not write; move it, or choose another --out")
    for folder, kind in folders.items():
        card = repository_card(kind)
        if not (folder / CARD).exists():  # It names every shard, so half a folder does not load.
            write_whole(folder / CARD, card)
        for preset in kind.presets:
            sizes, own = _sizes(preset), folder / preset.name
            generate(
                preset.name, entries=sum(sizes.values()), splits=sizes, out=own, format="parquet", progress=progress
            )
        for preset in _presets_to_plot(kind):
            show(folder / preset.name, png=folder / f"{preset.name}.png")
        write_whole(folder / CARD, card)  # An earlier release keeps its card until now.
    return list(folders)
