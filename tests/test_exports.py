import ast
import subprocess
import sys
from pathlib import Path

import pytest

import crml
import crml_baselines
import cwtset
from crml.cli import commands


def run(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def names_in_stub(package):
    """Type checkers take `import x as x` and assignments for a stub's public names."""
    nodes = list(ast.walk(ast.parse(Path(package.__file__).with_suffix(".pyi").read_text())))
    imported = {node.name for node in nodes if isinstance(node, ast.alias) and node.asname == node.name}
    return imported | {node.targets[0].id for node in nodes if isinstance(node, ast.Assign)}


@pytest.mark.parametrize("package", [crml, cwtset, crml_baselines], ids=lambda package: package.__name__)
def test_an_editor_sees_the_names_that_exist(package):
    assert set(dir(package)) == names_in_stub(package)
    assert [getattr(package, name).__name__ for name in dir(package)] == dir(package)
    assert not hasattr(package, "no_such_name")


def test_each_command_is_a_function():
    assert set(commands.list_commands(None)) <= {name.removesuffix("_") for name in dir(crml)}


def test_importing_the_packages_loads_no_large_library():
    loaded = run("import sys, crml.cli, cwtset, crml_baselines; print(*sys.modules)").split()
    assert {"numpy", "numba", "pyarrow", "torch"}.isdisjoint(loaded)


def test_without_the_extra_only_the_baselines_are_refused():
    code = """
import sys
sys.modules["torch"] = None
import crml
assert "detect" not in crml.__all__
try:
    crml.detect
except crml.CrmlError as error:
    print(error)
"""
    assert run(code).startswith("detect needs the baselines extra, and torch is missing")
