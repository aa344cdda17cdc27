"""No file imports itself by way of others. The import rules in pyproject.toml check the same of folders."""

from graphlib import CycleError, TopologicalSorter

import pytest

grimp = pytest.importorskip("grimp", reason="reading the imports needs the lint extra")


def test_no_files_import_one_another_in_a_circle():
    graph = grimp.build_graph("lspray", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) - {module} for module in graph.modules}
    assert imports["lspray.cli"]
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail("these files import one another: " + " <- ".join(error.args[1]))
