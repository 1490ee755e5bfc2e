"""No module imports itself by way of others. The layers are import-linter's to check, in pyproject.toml."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def test_no_modules_import_each_other_in_a_cycle():
    graph = grimp.build_graph("bitao", cache_dir=None)
    assert {"bitao.trainer.estimators", "bitao.compiler.stamp", "bitao.runtime.explainer"} <= graph.modules
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))
