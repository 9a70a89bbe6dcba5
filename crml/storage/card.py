"""The dataset card, `README.md`. Its header is what lets `datasets.load_dataset` open the folder."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any

import yaml

from crml.dataset.columns import Column
from crml.kinds import all_kinds
from crml.kinds.selection import find_preset
from crml.recipes.text import recipe_toml
from crml.storage.manifest import Manifest

CARD = "README.md"
_SIGNATURE = re.compile(rb"<!-- written by crml ([0-9a-f]{16}) -->\n\Z")

NEEDS = "This needs `datasets` 3.6 or later, Pillow for images, and PyTorch for the last part. It does not need crml."
_BODY = """\
# {title}

{text.summary}

{splits}

## Use

{needs}

```python
import numpy as np
from datasets import load_dataset

folder = "path/to/this/folder"
dataset = load_dataset(folder)["{split}"]
{text.snippet}
```

`load_dataset` keeps a second copy of the data in its cache. {without_copy}

## Columns

{columns}

{text.notes}

## Recipe

crml's generator version {manifest.generator_version} made these rows. To make them again, save this as `recipe.toml`:

```toml
preset = "{manifest.preset}"
{recipe}```

{command}

`manifest.json` holds each shard's checksum. `crml verify` checks those, and measures the labels again from the samples.

"""

_COMMAND = """\
```sh
crml generate --recipe recipe.toml --entries {manifest.entries} --splits {sizes} --seed {manifest.seed}
```"""
_CALL = """\
It names waveforms that are its author's own functions. Define those with `@crml.waveform`, and then call
`crml.generate(recipe="recipe.toml", entries={manifest.entries}, splits="{sizes}", seed={manifest.seed})`."""

_WITHOUT_COPY = {
    "arrow": """This maps the shards where they are:

```python
from pathlib import Path
from datasets import Dataset, concatenate_datasets

shards = sorted(Path(folder).glob("{split}-{data_id}-*.arrow"))
dataset = concatenate_datasets([Dataset.from_file(str(shard)) for shard in shards])
assert len(dataset) == {entries}, "a shard is missing"
```""",
    "parquet": """This reads the shards where they are:

```python
dataset = load_dataset(folder, split="{split}", streaming=True)
```""",
}


def _type_text(column: Column) -> str:
    text = f"ClassLabel ({', '.join(column.classes)})" if column.classes else column.dtype
    text = "Image, an 8-bit grey PNG" if column.dtype == "image" else text
    text = f"list of {text}" if column.per_signal else text
    return f"{text}, shape {column.shape}" if column.shape else text


def column_table(columns: Sequence[Column]) -> str:
    rows = (f"| `{column.name}` | {_type_text(column)} | {column.meaning} |" for column in columns)
    return "\n".join(["| column | type | meaning |", "|---|---|---|", *rows])


def split_table(manifest: Manifest) -> str:
    rows = (f"| `{name}` | {split.entries:,} | `{split.data_id}` |" for name, split in manifest.splits.items())
    return "\n".join(["| split | entries | `data_id` |", "|---|---:|---|", *rows])


def config_header(manifest: Manifest, name: str, prefix: str = "") -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a folder's item of the header's `configs`, and its `dataset_info`."""
    config = {
        "config_name": name,
        # `datasets` keys its cache on this header. Without the fingerprint it would return stale rows.
        "description": f"crml content {manifest.fingerprint}.{manifest.rewrites}",
        # Named one by one: under a glob, streaming would skip a missing shard in silence.
        "data_files": [
            {"split": name, "path": [prefix + shard.file for shard in split.shards]}
            for name, split in manifest.splits.items()
        ],
    }
    splits = [
        {"name": name, "num_examples": split.entries, "num_bytes": sum(shard.bytes for shard in split.shards)}
        for name, split in manifest.splits.items()
    ]
    return config, {"splits": splits}


def signed(header: dict[str, Any], body: str) -> bytes:
    content = f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n\n{body}".encode()
    return content + f"<!-- written by crml {digest(content)} -->\n".encode()


def render_card(manifest: Manifest, body: str) -> bytes:
    """Return the card for a body whose first line is its title."""
    title, (config, info) = body.partition("\n")[0].removeprefix("# "), config_header(manifest, "default")
    tags = list(all_kinds()[manifest.kind].tags)
    return signed({"pretty_name": title, "tags": tags, "configs": [config], "dataset_info": info}, body)


def generated_card_body(manifest: Manifest, columns: Sequence[Column]) -> str:
    recipe = manifest.read_recipe()
    text = all_kinds()[manifest.kind].card_text(recipe)
    own = recipe.changes_from(find_preset(manifest.preset).recipe)
    title = manifest.preset + (f", with its own {', '.join(own)}" if own else "")
    name, first = next(iter(manifest.splits.items()))
    sizes = ",".join(f"{name}={split.entries}" for name, split in manifest.splits.items())
    return _BODY.format(
        title=title,
        needs=NEEDS,
        text=text,
        manifest=manifest,
        split=name,
        splits=split_table(manifest),
        without_copy=_WITHOUT_COPY[manifest.format].format(split=name, data_id=first.data_id, entries=first.entries),
        columns=column_table(columns),
        recipe=recipe_toml(recipe),
        command=(_CALL if first.code_digest else _COMMAND).format(manifest=manifest, sizes=sizes),
    )


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def is_unedited(card: bytes) -> bool:
    """Whether crml wrote this card and nobody has edited it."""
    signature = _SIGNATURE.search(card)
    return signature is not None and signature[1].decode() == digest(card[: signature.start()])
