from graphlib import TopologicalSorter

import pytest


def test_no_imports_form_a_circle_counting_those_for_types():
    graph = pytest.importorskip("grimp").build_graph("cns_bridge", cache_dir=None)
    modules = graph.find_descendants("cns_bridge.integrations.coding")
    imports = {module: graph.find_modules_directly_imported_by(module) & modules for module in modules}
    assert set(TopologicalSorter(imports).static_order()) == modules
