"""pyproject.toml against the source and constraints.txt."""

import ast
import sys
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from askllm.context import grammars
from tests.packaging.check import PROJECT, ROOT

EXTRAS = PROJECT["optional-dependencies"]


def by_name(lines):
    return {canonicalize_name(wanted.name): wanted for wanted in map(Requirement, lines)}


def imported_packages():
    yield from (one.module for one in vars(grammars).values() if isinstance(one, grammars.Grammar))
    for path in (ROOT / "askllm").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_the_dependencies_are_exactly_what_is_imported():
    packages = set(imported_packages()) - sys.stdlib_module_names - {"askllm"}
    distributions = packages_distributions()
    imported = {canonicalize_name(distributions.get(name, [name])[0]) for name in packages}
    assert imported == by_name(PROJECT["dependencies"] + EXTRAS["local"]).keys()


def test_each_dependency_is_pinned_within_its_bounds():
    pins = by_name((ROOT / "constraints.txt").read_text().split())
    for name, wanted in by_name(PROJECT["dependencies"] + EXTRAS["local"] + EXTRAS["dev"]).items():
        (pin,) = pins[name].specifier
        assert pin.version in wanted.specifier, name
