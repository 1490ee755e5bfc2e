"""No module imports itself by way of others. The layers are import-linter's to check, in pyproject.toml."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib import import_module
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import ModuleType

import grimp
import pytest

LAZY_PACKAGES = [
    "bitao",
    *(f"bitao.{name}" for name in ("compiler", "data.files", "explanation", "report", "runtime", "trainer")),
]


def lazy_imports(module):
    """The modules behind a package's lazy names, which only its stub lists."""
    stub = Path(find_spec("bitao").origin).parent.joinpath(*module.split(".")[1:], "__init__.pyi")
    statements = ast.parse(stub.read_bytes()).body if stub.exists() else []
    return {
        resolve_name("." * one.level + one.module, module)
        for one in statements
        if isinstance(one, ast.ImportFrom)
    }


def test_no_modules_import_each_other_in_a_cycle():
    graph = grimp.build_graph("bitao", cache_dir=None)
    assert {"bitao.trainer.estimators", "bitao.compiler.stamp", "bitao.runtime.explainer"} <= graph.modules
    imports = {one: graph.find_modules_directly_imported_by(one) | lazy_imports(one) for one in graph.modules}
    assert "bitao.faces" in imports["bitao"]
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


@pytest.mark.parametrize("path", LAZY_PACKAGES)
def test_every_lazy_name_leads_somewhere(path):
    package = import_module(path)
    assert package.__all__
    for name in package.__all__:
        assert not isinstance(getattr(package, name), ModuleType), name
