"""Recipes as text: TOML files, and the values of `--set`."""

import json
import re
import textwrap
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from crml.errors import CrmlError
from crml.recipes.keys import Key
from crml.recipes.recipe import Recipe

MAX_FILE_BYTES = 2**20


def read_recipe_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise CrmlError(f"{path} is over 1 MiB, the limit for a recipe file")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise CrmlError(f"cannot read the recipe {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise CrmlError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise CrmlError(f"{path} is not valid TOML: {error}; 'crml presets crml23' prints an example") from None


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Parse `KEY=VALUE` texts, whose values are TOML with the quotes and a list's brackets optional.

    >>> parse_assignments(["modulation=BPSK,8PSK", "snr_db=inf", "rolloff={min=.2,max=0.5}", "noise=False"])
    {'modulation': ['BPSK', '8PSK'], 'snr_db': inf, 'rolloff': {'min': 0.2, 'max': 0.5}, 'noise': False}
    """
    parsed = {}
    for assignment in assignments:
        name, _, text = assignment.partition("=")
        quoted = re.sub(r""""[^"]*"|'[^']*'|[^\s,=\[\]{}]+""", lambda token: _toml_token(token[0]), text)
        try:
            items = tomllib.loads(f"items = [{quoted}]")["items"]
        except (tomllib.TOMLDecodeError, RecursionError):
            items = []
        if not items:
            raise CrmlError(f"cannot read {assignment!r}; write KEY=1, KEY=a,b,c or 'KEY={{min=1,max=2}}'")
        if name.strip() in parsed:
            raise CrmlError(f"{name.strip()} is given twice; keep one, or list its values as KEY=a,b")
        parsed[name.strip()] = items[0] if len(items) == 1 else items
    return parsed


def _toml_token(token: str) -> str:
    if token[0] in "\"'":
        return token
    if token.lower() in ("true", "false"):
        return token.lower()
    try:
        return token if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", token) else repr(float(token))
    except ValueError:
        return toml_value(token)


def _toml_name(name: str) -> str:
    return name if re.fullmatch(r"(?a)[\w-]+", name) else toml_value(name)


def toml_value(value: Any) -> str:
    """Spell a plain value in TOML.

    >>> toml_value({"values": ["BPSK", 2.0, 1e-7, float("inf")], "log": True})
    '{values = ["BPSK", 2, 1e-07, inf], log = true}'
    """
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml_name(name)} = {toml_value(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    return repr(value).removesuffix(".0") if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def _lines(values: Mapping[str, Any]) -> str:
    return "".join(f"{name} = {toml_value(value)}\n" for name, value in values.items())


def _assignment(key: Key, value: Any) -> str:
    """Tables are written as sections. Those run to the end of a file, so such a key is a recipe's last."""
    if key.scope != "tables":
        return _lines({key.name: value})
    return "".join(f"\n[{key.name}.{_toml_name(name)}]\n{_lines(table)}" for name, table in value.items())


def recipe_toml(recipe: Recipe) -> str:
    """Return the keys that are set, one on each line."""
    return "".join(_assignment(recipe.keys[name], value) for name, value in recipe.plain().items())


def commented_toml(recipe: Recipe) -> str:
    """Return every key under a comment with its meaning, scope and limits."""
    values = recipe.plain()
    blocks = []
    for name, key in recipe.keys.items():
        limits = f"a list, each item {key.limits}" if key.is_list else key.limits
        comments = [*textwrap.wrap(key.meaning, 100), *textwrap.wrap(f"Scope: {key.scope}. Limits: {limits}.", 100)]
        lines = _assignment(key, values[name]) if name in values else f"# {name} is not set\n"
        blocks.append("".join(f"# {comment}\n" for comment in comments) + lines)
    return "\n".join(blocks)
