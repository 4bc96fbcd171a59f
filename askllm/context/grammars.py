"""The languages that have a parser, and which of their nodes are definitions.

Each pattern captures a `name`, and the whole under its kind. `owner` and `body` are captured
where the tree does not show them in the usual way.
"""

import posixpath
import re
from typing import Literal, NamedTuple

LAYOUT = re.compile(r"(?:#|//) .*|,(?=\s*[)\]>}])|\s+")

Kind = Literal["function", "type", "value", "import", "block"]
Role = Literal["call", "code", "definition", "string", "comment"]


class Definition(NamedTuple):
    """Lines count from 1, and each range holds its end."""

    name: str
    kind: Kind  # a `block`, such as Rust's `impl`, adds to a type that is defined elsewhere
    first: int  # with its decorators
    signature_end: int
    last: int
    signature: str  # without its layout: to compare, not to show
    owner: str = ""  # the definition that it belongs to
    is_local: bool = False  # to a function


class Grammar(NamedTuple):
    module: str
    definitions: str  # a tree-sitter query
    entry: str = "language"
    functions: tuple[str, ...] = ()  # nodes that make a value a function


def _named(kind: str, nodes: str) -> str:
    return "".join(f"({node} name: (_) @name) @{kind}\n" for node in nodes.split())


_PYTHON = Grammar(
    "tree_sitter_python",
    _named("function", "function_definition")
    + _named("type", "class_definition")
    + """
    (assignment left: (identifier) @name) @value
    (assignment left: (pattern_list (identifier) @name)) @value
    (type_alias_statement left: (type (identifier) @name)) @value
    (import_from_statement name: (dotted_name (identifier) @name) @import)
    (import_statement name: (dotted_name . (identifier) @name) @import)
    (aliased_import alias: (identifier) @name) @import
    """,
)

_SCRIPT = (
    _named("function", "function_declaration generator_function_declaration method_definition")
    + _named("type", "class_declaration")
    + """
    (variable_declarator name: (identifier) @name) @value
    (pair key: (property_identifier) @name value: [(arrow_function) (function_expression)]) @value
    (assignment_expression left: (member_expression property: (_) @name)) @value
    (assignment_expression right: (object (shorthand_property_identifier) @name @value))
    (export_specifier name: (_) @name !alias) @value
    (export_specifier alias: (_) @name) @value
    (import_specifier name: (_) @name !alias) @import
    (import_specifier alias: (_) @name) @import
    (import_clause (identifier) @name @import)
    """
)
_FUNCTIONS = ("arrow_function", "function_expression", "generator_function")
_JAVASCRIPT = Grammar(
    "tree_sitter_javascript",
    _SCRIPT + "(field_definition property: (_) @name) @value",
    functions=_FUNCTIONS,
)
_TYPESCRIPT = Grammar(
    "tree_sitter_typescript",
    _SCRIPT
    + _named("function", "function_signature method_signature abstract_method_signature")
    + _named("type", "abstract_class_declaration interface_declaration enum_declaration")
    + _named("type", "type_alias_declaration")
    + _named("value", "public_field_definition enum_assignment")
    + """
    (interface_body (property_signature name: (_) @name) @value)
    (type_alias_declaration value: (object_type (property_signature name: (_) @name) @value))
    (enum_body name: (_) @name @value)
    """,
    "language_typescript",
    _FUNCTIONS,
)

_GO = Grammar(
    "tree_sitter_go",
    _named("function", "function_declaration method_elem")
    + _named("type", "type_alias")
    + _named("value", "const_spec var_spec field_declaration")
    + """
    (type_spec name: (_) @name type: (_) @body) @type
    (method_declaration
      receiver: (parameter_list (parameter_declaration type: [
        (type_identifier) @owner
        (generic_type type: (_) @owner)
        (pointer_type [(type_identifier) @owner (generic_type type: (_) @owner)])]))
      name: (_) @name) @function
    """,
)

_RUST = Grammar(
    "tree_sitter_rust",
    _named("function", "function_item function_signature_item")
    + _named("type", "struct_item enum_item union_item trait_item type_item mod_item")
    + _named("value", "const_item static_item enum_variant field_declaration")
    + """
    (macro_definition name: (_) @name . (macro_rule) @body) @function
    (impl_item type: [(type_identifier) @name (generic_type type: (_) @name)]) @block
    (use_declaration (visibility_modifier) argument: [
      (scoped_identifier name: (_) @name @value)
      (use_as_clause alias: (_) @name @value)
      (scoped_use_list list: (use_list (identifier) @name @value))])
    """,
)

_JAVA = Grammar(
    "tree_sitter_java",
    _named("function", "method_declaration constructor_declaration")
    + _named("type", "class_declaration interface_declaration enum_declaration")
    + _named("type", "record_declaration annotation_type_declaration")
    + """
    (enum_constant name: (_) @name) @value
    (field_declaration declarator: (variable_declarator name: (_) @name value: (_)? @body)) @value
    (constant_declaration declarator: (variable_declarator name: (_) @name value: (_) @body)) @value
    """,
)

_GRAMMARS = {
    **dict.fromkeys((".py", ".pyi"), _PYTHON),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), _JAVASCRIPT),
    **dict.fromkeys((".ts", ".mts", ".cts"), _TYPESCRIPT),
    ".tsx": _TYPESCRIPT._replace(entry="language_tsx"),
    ".go": _GO,
    ".rs": _RUST,
    ".java": _JAVA,
}


def grammar_of(path: str) -> Grammar | None:
    return _GRAMMARS.get(posixpath.splitext(path)[1].lower())
