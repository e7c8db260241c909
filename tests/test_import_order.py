"""Any module can be the first that a command imports.

Most tests fork their commands from a process that has every module loaded, which would hide a
cycle that only one order of imports runs into.
"""

import ast
import graphlib

from tests.support.programs import ROOT

MODULES = {
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "src").rglob("*.py")
}


def loaded_by(name):
    """The modules that importing this one runs, apart from the packages that it lies in."""
    named = []
    for node in ast.parse(MODULES[name].read_text()).body:
        if isinstance(node, ast.Import):
            named += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            named += [f"{node.module}.{alias.name}" for alias in node.names]
    with_packages = {each.rsplit(".", n)[0] for each in named for n in range(each.count(".") + 1)}
    return {
        each for each in with_packages & MODULES.keys() if not f"{name}.".startswith(f"{each}.")
    }


def test_imports_at_the_top_of_modules_form_no_cycle():
    graph = {name: loaded_by(name) for name in MODULES}
    assert "replaykit.errors" in graph["replaykit.cli.main"]
    graphlib.TopologicalSorter(graph).prepare()  # Raises CycleError, which lists the cycle.
