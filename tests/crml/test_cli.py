import os
import shutil
import subprocess
import sys
from pathlib import Path

import click
import matplotlib.image
import pytest

import crml
from crml.cli import commands


def test_generate_verify_and_show(run, tmp_path):
    made = run("generate", "--preset", "crml23-awgn", "--entries", 40, "--set", "modulation=BPSK,QPSK", "--seed", 3)
    assert "datasets.load_dataset('data/crml23-awgn')" in made.stdout
    assert "100%" in made.stderr
    assert run("verify", "data/crml23-awgn").stdout.endswith("passed.\n")
    assert "8PSK: 0.0%" in run("show", "data/crml23-awgn", "--png", "a.png").stdout
    assert matplotlib.image.imread(tmp_path / "a.png").std() > 0.1
    assert "--png" in run("show", "data/crml23-awgn").stderr


@pytest.mark.parametrize(
    "keys", [{"empty_fraction": 1, "noise": False}, {"samples_per_symbol": 90, "n_samples": 9999}, {}]
)
def test_show_draws_each_box_where_its_label_says(keys, tmp_path):
    made = crml.generate(entries=1, set=keys, out=tmp_path, progress=False)
    boxes = crml.show(made, png=tmp_path / "a.png").figure.axes[0].patches
    row = crml.load(made)[0]
    assert [box.get_x() + box.get_width() / 2 for box in boxes] == pytest.approx(row["center_hz"].tolist())
    assert [box.get_width() for box in boxes] == pytest.approx(row["bandwidth_hz"].tolist())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("generate --set snr=3", "did you mean 'snr_db'"),
        ("generate --set snr_db=nan", "nan"),
        ("generate --set guard=20", "slot"),
        ("generate --entries -5", "-5"),
        ("generate --entries many", "many"),
        ("generate --seed -1", "seed"),
        ("generate --jobs 0", "jobs"),
        ("generate --format csv", "arrow, parquet"),
        ("generate --splits all=1", "'all'"),
        ("generate --splits a=1,b=-1", "'b'"),
        ("generate --splits 0.8", "train=0.8"),
        ("generate --set snr_db=1 --set snr_db=2", "twice"),
        ("generate --splits a=1,a=2", "twice"),
        ("generate --preset crml", "did you mean 'crml23'"),
        ("generate --recipe absent.toml", "absent.toml"),
        ("generate --recipe a.toml --preset crml23", "not both"),
        ("generate --recipe a.toml --recipe=b.toml", "--recipe is given 2 times"),
        ("verify absent", "no such folder"),
        ("show .", "manifest.json"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(arguments, cause, run, tmp_path):
    result = run(*arguments.split())
    assert result.returncode != 0
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("argument", ["--help", "presets"])
def test_light_commands_import_no_heavy_library(argument, run):
    result = run(argument, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numba", "pyarrow", "datasets", "scipy", "matplotlib", "torch"}


def test_kernels_are_compiled_once_and_again_when_a_callee_changes(tmp_path):
    shutil.copytree(Path(crml.__file__).parent, tmp_path / "crml", ignore=shutil.ignore_patterns("__pycache__"))
    code = (
        "import logging, numpy; logging.basicConfig(level='INFO'); from crml.channel.noise import fill_noise;"
        "iq = numpy.empty((1, 2, 64), 'f4'); fill_noise(0, numpy.arange(1), numpy.ones(1), iq); print(iq.sum())"
    )

    def noise():
        result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
        return "Compiling" in result.stderr, float(result.stdout)

    first = noise()
    assert (first[0], noise()) == (True, (False, first[1]))
    callee = tmp_path / "crml/randomness/philox.py"
    callee.write_text(callee.read_text().replace("radius = amplitude *", "radius = 2 * amplitude *"))
    assert noise() == (True, pytest.approx(2 * first[1]))


def test_the_closing_line_never_names_a_builder_of_datasets(run, tmp_path):
    made = run("generate", "--entries", 5, "--out", "parquet")
    assert f"load_dataset({(tmp_path / 'parquet').resolve().as_posix()!r})" in made.stdout


def test_no_option_of_any_command_drops_a_repeated_value():
    context, refused = click.Context(commands), set()
    for name in commands.list_commands(context):
        for option in commands.get_command(context, name).params:
            if isinstance(option, click.Option) and not option.is_flag and not option.multiple:
                with pytest.raises(click.UsageError, match=f"{option.opts[0]} is given 2 times"):
                    commands([name, option.opts[0], "1", f"{option.opts[0]}=2"], standalone_mode=False)
                refused.add((name, option.opts[0]))
    assert {("generate", "--recipe"), ("predict", "--weights")} <= refused
    assert ("train", "--recipe") not in refused
