import contextlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pytest

import crml
from crml.cli import commands
from crml.kinds import all_kinds
from crml.waveforms.catalog import BUILT_IN
from tests.captures import noise, psk, stored_as, write_scene, write_sigmf
from tests.predictions import noisy_rows

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# What makes a documented command quick.
SMALLER = {
    r"--entries \d+": "--entries 30",
    r"--minutes \d+": "--epochs 0.002",
    r"(--init sync-wide-field)": r"\1 --epochs 1",
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def command_lines(page):
    """Those with "..." are only outlines, and a cluster has tests of its own."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith("crml ") and "..." not in line and "--scheduler" not in line]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / "cache"))
    crml.generate(entries=20, out=tmp_path / "data/crml23", progress=False)
    code = "\n".join(blocks(page, "python"))
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    if page.name == "tutorial.md":
        promised, printed = (
            list(map(float, re.findall(r"mAP (\d\.\d+)", text))) for text in (page.read_text(), result.stdout)
        )
        assert len(printed) == 2
        assert printed == pytest.approx(promised, abs=0.03)


def write_the_readers_own_files(folder):
    samples = 0.05 * (noise(2**16) + psk(2**16, 9000, 40_000, center=0.1, period=10, esn0_db=20))
    (folder / "capture.cu8").write_bytes(stored_as(samples, "u1"))
    note = {"core:sample_start": 9000, "core:sample_count": 31_000, "core:label": "mine"}
    for number in range(1, 6):
        write_scene(folder / "ChangShuo", 1, number, whole=True)
        edges = {"core:freq_lower_edge": 40e3, "core:freq_upper_edge": 160e3}
        write_sigmf(folder / f"annotated/{number}", samples * number, annotations=[note | edges])


def answer(folder, words):
    """Stand in for the reader's model."""
    entries = crml.load(folder / "sealed") if "sealed" in words else crml.simulate(split="test", entries=30)
    rows = noisy_rows(entries, decimals=6)
    pyarrow.csv.write_csv(pa.table(rows | {"data_id": entries["data_id"][rows["id"]]}), folder / words[1])


@pytest.mark.parametrize("page", [page for page in PAGES if command_lines(page)], ids=lambda page: page.name)
def test_the_commands_run(page, tmp_path, monkeypatch, small_presets):
    monkeypatch.chdir(tmp_path)
    write_the_readers_own_files(tmp_path)
    (tmp_path / "benchmarks/leaderboard").mkdir(parents=True)
    predicted = set()
    for line in command_lines(page):
        for pattern, smaller in SMALLER.items():
            line = re.sub(pattern, smaller, line)
        command, _, output = line.partition(" > ")
        words = shlex.split(command, comments=True)[1:]
        predicted |= {words[words.index("--out") + 1]} if words[0] == "predict" else set()
        if words[0] in ("score", "submit") and words[1] not in predicted:
            answer(tmp_path, words)
        with (tmp_path / (output or "printed").split()[0]).open("w") as file, contextlib.redirect_stdout(file):
            commands(words, standalone_mode=False)
        assert Path(file.name).stat().st_size, line


def test_every_preset_key_column_command_and_option_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    presets = [preset for kind in all_kinds().values() for preset in kind.presets]
    names = {f"`{name}`" for p in presets for name in (p.name, *p.recipe.keys, *crml.simulate(p.name).arrays)}
    names |= {f"`{name}`" for name in BUILT_IN if not re.match(r"\d|OFDM-|radar-", name)}  # Those are listed as ranges.
    for name in commands.list_commands(None):
        options = (option for parameter in commands.get_command(None, name).params for option in parameter.opts)
        names |= {f"crml {name}", *(option for option in options if option.startswith("--"))}
    assert {name for name in names if name not in text} == set()


@pytest.mark.parametrize("page", [*PAGES, *sorted(ROOT.glob("docs/*/*.md"))], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
