"""The Python source has no import cycles, and the package documents its public names."""

import ast
import graphlib
import importlib.util
import inspect
from pathlib import Path

import pytest

import tgrt

ROOT = Path(__file__).parents[2]


def imported_names(path, package):
    """Yields (module, name) for every import, even inside a function or an `if`."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ((module, alias.name) for alias in node.names)


def import_graph(root):
    """Maps each module under the `sys.path` entry `root` to the modules that it imports."""
    graph = {}
    paths = {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
        for path in root.rglob("*.py")
    }
    for importer, path in paths.items():
        package = ".".join(path.parent.relative_to(root).parts)
        graph[importer] = {
            f"{module}.{name}" if f"{module}.{name}" in paths else module
            for module, name in imported_names(path, package)
        }
    return graph


def find_cycle(root):
    try:
        graphlib.TopologicalSorter(import_graph(root)).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def test_no_modules_import_each_other():
    # A script or a test imports its neighbours by their bare names, so its folder is a root.
    trees = ["benches", "examples_c", "integrations", "scripts", "tests"]
    roots = {path.parent for tree in trees for path in (ROOT / tree).rglob("*.py")}
    assert "tgrt._buffer" in import_graph(ROOT / "python")["tgrt._device"]
    for root in ROOT / "python", *roots:
        assert find_cycle(root) is None, root


@pytest.mark.parametrize(
    "statement",
    ["from . import a", "def f():\n import pkg.a", "if TYPE_CHECKING:\n from .a import A"],
)
def test_the_check_finds_a_cycle_through_any_kind_of_import(tmp_path, statement):
    (tmp_path / "pkg").mkdir()
    (tmp_path / "pkg/a.py").write_text("from .b import B")
    (tmp_path / "pkg/b.py").write_text(statement)
    assert set(find_cycle(tmp_path)) == {"pkg.a", "pkg.b"}


def test_every_public_class_method_and_function_has_a_docstring():
    public = {name: getattr(tgrt, name) for name in tgrt.__all__}
    for name, value in list(public.items()):
        for member, attribute in inspect.getmembers(value):
            is_code = inspect.isfunction(attribute) or isinstance(attribute, property)
            function = getattr(attribute, "fget", attribute)
            if is_code and not member.startswith("_") and function.__module__.startswith("tgrt"):
                public[f"{name}.{member}"] = attribute
    assert "Device.alloc" in public
    assert [name for name, value in public.items() if not value.__doc__] == []
