"""A leaderboard row, as `submissions/<track>/<name>.json` holds it."""

import re
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from crml.errors import CrmlError
from crml.kinds import all_kinds
from crml.kinds.selection import find_preset

FOLDER = "benchmarks/leaderboard"
MAX_TEXT = 300
_LINK = r"https?://[\w.-]+(:\d+)?([/?#][^\s<>\"`\\]*)?"
_CARD = r"\.\./\.\./cards/[\w/-]+\.md"  # A bundled baseline's link may be its card in this repository.
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Score(msgspec.Struct, forbid_unknown_fields=True):
    value: Share | None
    ci95: tuple[Share, Share] | None

    def __post_init__(self) -> None:
        if self.ci95 and self.ci95[0] > self.ci95[1]:
            raise ValueError(f"the interval {list(self.ci95)} runs backward")


class Record(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    format_version: Literal[1] = 1
    track: str
    name: str
    who: str
    what: str
    link: str
    parameters: Annotated[int, msgspec.Meta(ge=0, le=10**15)]
    training_data: str
    training_time: str
    device: str
    generator_version: Annotated[int, msgspec.Meta(ge=1)]
    sealed_seed: Annotated[str, msgspec.Meta(pattern=r"^\d{20,39}$")] | None = None  # Only a verified row has one.
    weights_sha256: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{64}$")] | None = None  # Only a bundled baseline's.
    command: str | None = None
    scores: dict[str, Score] = {}
    by_snr_db: dict[str, dict[str, Share | None]] = {}  # For each curve, its value at each SNR.

    def __post_init__(self) -> None:
        for field in ("name", "who", "what", "link", "training_data", "training_time", "device", "command"):
            text = getattr(self, field)
            if text is not None and not (text.strip() and len(text) <= MAX_TEXT and text.isprintable()):
                raise ValueError(f"{field} must be one line of 1 to {MAX_TEXT} characters, not {text[:40]!r}")
        if not (re.fullmatch(_LINK, self.link) or (self.command and re.fullmatch(_CARD, self.link))):
            raise ValueError(f"link must be an http or https address, not {self.link!r}")
        if (self.weights_sha256 is None) != (self.command is None):
            raise ValueError("a bundled baseline needs both its weights and its command")

    @property
    def status(self) -> str:
        return "verified" if self.sealed_seed else "self-reported"

    @property
    def keeps_predictions(self) -> bool:
        """Anyone can remake a bundled baseline's on a track. A verified row is trusted, so it must be checkable."""
        return self.weights_sha256 is None or self.sealed_seed is not None

    @property
    def is_current(self) -> bool:
        """Whether it was scored on the track's rows as this crml makes them."""
        return self.generator_version == track_version(self.track)

    @property
    def path(self) -> Path:
        """Where it lies within the leaderboard's folder."""
        stem = "-".join(re.findall(r"[^\W_]+", self.name.casefold()))[:60] or "model"
        version = f"-v{self.generator_version}" if self.generator_version > 1 else ""
        return Path("submissions", self.track, f"{stem}-{self.status}{version}.json")


def track_version(track: str) -> int:
    recipe = find_preset(track).recipe
    return all_kinds()[recipe.kind].version_of(recipe)


def read_records(folder: Path) -> list[Record]:
    if not folder.is_dir():
        raise CrmlError(f"there is no folder {folder}; run this at the root of a clone of crml, or pass --folder")
    records = []
    for path in sorted(folder.glob("submissions/**/*.json")):
        try:
            record = msgspec.json.decode(path.read_bytes(), type=Record)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise CrmlError(f"{path} is not a valid submission: {error}") from None
        if find_preset(record.track, f" in {path}", "track").name != record.track or folder / record.path != path:
            raise CrmlError(f"{path} does not suit its track and name; make it again with crml submit")
        if record.generator_version > (newest := track_version(record.track)):
            raise CrmlError(f"{path} is for generator version {record.generator_version}, after {newest}; upgrade crml")
        records.append(record)
    return records
