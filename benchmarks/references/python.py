"""References by Jedi. It is slow, so it resolves a seeded sample of the functions' names."""

import ast
import random
import sys
from pathlib import Path

import jedi

_NAMES = 150

root = Path(sys.argv[1]).resolve()
trees = {path: ast.parse(path.read_bytes()) for path in sorted(root.rglob("*.py"))}
nodes = (node for tree in trees.values() for node in ast.walk(tree))
defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
wanted = set(random.Random(1).sample(sorted(defined), _NAMES))
project = jedi.Project(root)

for path, tree in trees.items():
    script = jedi.Script(path=path, project=project, environment=jedi.InterpreterEnvironment())
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name | ast.alias):
            name = node.id if isinstance(node, ast.Name) else node.name
            line, column = node.lineno, node.col_offset
        elif isinstance(node, ast.Attribute):
            name, line, column = node.attr, node.end_lineno, node.end_col_offset - len(node.attr)
        else:
            continue
        for found in script.goto(line, column, follow_imports=True) if name in wanted else ():
            is_ours = found.module_path in trees and found.name == name
            if is_ours and f"def {name}(" in found.get_line_code():
                place = found.module_path.relative_to(root), found.line
                print(name, *place, path.relative_to(root), line, int(node in called), sep="\t")
