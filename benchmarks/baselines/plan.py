"""The baselines that ship: what each trains on, and where it is scored."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import crml
from crml.kinds.selection import find_preset
from crml.kinds.source import Source
from crml_baselines.shipped import FOLDER
from crml_baselines.weight_files import read_provenance

HERE = Path(__file__).parent
DATA = Path("data")
PREDICTIONS = DATA / "predictions"
SCENE_TRACKS = ("crml23", "crml23-awgn", "crml23-ideal", "crml23-low-snr")


@dataclass(frozen=True)
class Baseline:
    name: str  # Of its weights.
    model: str
    tracks: tuple[str, ...]
    recipe: dict[str, Any]  # As `crml.train` and `crml.generate` take it.
    stored: bool = False  # Whether it trains on the preset's own split, and not on fresh entries.
    on_cpu: dict[str, float] = field(default_factory=dict)  # The shorter budget, where there is no GPU.
    time_share: float = 1  # Of a time limit, against the others in its queue.
    starts_from: str | None = None  # The run whose weights it goes on from.
    ships: bool = True
    half_precision: bool = False  # Whether its matrices ship as float16, to keep the package small.

    @property
    def shipped(self) -> Path:
        return FOLDER / f"{self.name}.safetensors"

    def training_data(self) -> dict[str, Any]:
        if not self.stored:
            return self.recipe
        return {"data": crml.generate(**self.recipe, out=DATA / "baselines" / self.name, progress=False).folder}


def _lenet(name: str, preset: str, **keys: Any) -> Baseline:
    tracks, on_cpu = ((), {"epochs": 100}) if keys else ((preset,), {})
    return Baseline(f"lenet-{name}", "lenet", tracks, {"preset": preset, "set": keys}, stored=True, on_cpu=on_cpu)


_MIXED = {"recipe": HERE / "scenes.toml"}
_FIELD = sorted((HERE / "field").glob("*.toml"))  # For crml detect: four recipes of bursts, then two of steady signals.
CONVENTIONAL = ("energy-svm", "energy-tree", "matched-svm", "matched-tree")
BASELINES = {
    baseline.name: baseline
    for baseline in (
        Baseline("jdm", "jdm", SCENE_TRACKS, _MIXED, on_cpu={"minutes": 60}, time_share=6),
        *(Baseline(name, name, SCENE_TRACKS, _MIXED) for name in CONVENTIONAL),
        _lenet("cwt12", "cwt12"),
        _lenet("cwt12-varied", "cwt12-varied"),
        # Equation 4's real Morlet. At w0 = 5 each row is wide, so the rows span as wide a band as will not alias.
        _lenet("morl5", "cwt12", wavelet="morl", real_part=True, image_band_hz=[8e6, 32e6]),
        _lenet("morl30", "cwt12", wavelet="morl30", real_part=True),
        Baseline("sync", "sync", SCENE_TRACKS, {}),
        Baseline("sync-wide", "sync-wide", ("wide",), {}),
        Baseline(
            "sync-wide-field-start",
            "sync-wide",
            (),
            {"recipe": _FIELD[:4], "init": "sync-wide"},
            on_cpu={"minutes": 56},
            time_share=2,
            ships=False,
        ),
        Baseline(
            "sync-wide-field",
            "sync-wide",
            (),
            {"recipe": _FIELD},
            on_cpu={"minutes": 24},
            starts_from="sync-wide-field-start",
            half_precision=True,
        ),
        Baseline("pulse", "pulse", ("cwt12", "cwt12-varied"), {}),
    )
}


SHIPPED = {name: baseline for name, baseline in BASELINES.items() if baseline.ships}
FIRST_MODELS = ("jdm", "lenet")  # The papers' own, which the others yield the processor to.
# Each queue runs beside the others if there are cores enough, or else after an earlier one.
QUEUES = (
    ("jdm",),
    ("lenet-cwt12", "lenet-morl5"),
    ("lenet-cwt12-varied", "lenet-morl30"),
    ("sync",),
    ("pulse",),
    ("sync-wide",),
    ("sync-wide-field-start", "sync-wide-field"),
    CONVENTIONAL,
)


def sha256_of(weights: Path) -> str:
    return hashlib.sha256(weights.read_bytes()).hexdigest()


def kept_predictions(weights: Path) -> list[Path]:
    return sorted(PREDICTIONS.glob(f"{sha256_of(weights)[:12]}-*.parquet"))


def track_predictions(weights: Path, track: str, device: str | None = None) -> Path:
    """Return a file of the weights' predictions. It is kept until they or the track change, as `jdm` takes minutes."""
    data_id = Source(find_preset(track, what="track").recipe, 0, "test").data_id
    path = PREDICTIONS / f"{sha256_of(weights)[:12]}-{track}-{data_id}.parquet"
    if not path.exists():
        model = read_provenance(weights).settings.model
        crml.predict(model, track=track, weights=weights, out=path, device=device, progress=False)
    return path
