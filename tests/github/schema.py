"""GitHub's OpenAPI description: cut down once by `make tools`, then used to check each call."""

import functools
import json
import re
import shutil

from jsonschema import Draft4Validator

from tests.support import programs

FOLDER = programs.TOOLS / "github"
_EDITIONS = {False: "api.github.com.json", True: "ghes-3.17.json"}  # by whether it is Enterprise
_WANTED = re.compile(
    r"/user|/repos/\{owner\}/\{repo\}(/(pulls|collaborators)\b.*|/compare/\{basehead\}"
    r"|/issues/(comments|\{issue_number\}/comments).*)?"
)
_BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


def extract():
    """The package is 400 MB, so only the paths about pull requests are kept."""
    package = FOLDER / "node_modules"
    if not package.exists():
        return
    for name in _EDITIONS.values():
        whole = json.loads((package / "@octokit/openapi/generated" / name).read_bytes())
        paths = {path: item for path, item in whole["paths"].items() if _WANTED.fullmatch(path)}
        (FOLDER / name).write_text(json.dumps(_inlined(paths, whole)))
    shutil.rmtree(package)


def _inlined(node, whole):
    """Without references or examples, and with `nullable` as JSON Schema says it."""
    if isinstance(node, list):
        return [_inlined(item, whole) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        target = functools.reduce(dict.get, node["$ref"].split("/")[1:], whole)
        return _inlined(target, whole)
    kept = {k: _inlined(v, whole) for k, v in node.items() if k not in ("example", "examples")}
    if isinstance(kept.get("description"), str):
        del kept["description"]
    return {"anyOf": [{"type": "null"}, kept]} if kept.get("nullable") is True else kept


@functools.cache
def operations(enterprise):
    file = FOLDER / _EDITIONS[enterprise]
    if not file.exists():
        programs.skip("GitHub's schema")
    paths = json.loads(file.read_bytes())
    found = [Operation(verb, path, item[verb]) for path, item in paths.items() for verb in item]
    return sorted(found, key=lambda operation: operation.pattern.groups)  # a fixed word wins


class Operation:
    def __init__(self, verb, path, described):
        self.name = described["operationId"]
        self.method = verb.upper()
        self.pattern = re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", path))
        self._parameters = {p["name"]: p["schema"] for p in described.get("parameters", ())}
        self._request = _json_schema(described.get("requestBody", {}))
        self._replies = {int(code): _json_schema(r) for code, r in described["responses"].items()}

    def request_faults(self, parameters, body):
        for name, text in parameters.items():
            if name not in self._parameters:
                yield f"there is no parameter {name}"
            else:
                schema = self._parameters[name]
                is_number = schema.get("type") == "integer" and text.isdecimal()
                yield from _faults(schema, int(text) if is_number else text)
        if self._request:
            yield from _faults(self._request, body)
            yield from _unknown_fields(self._request, body)
        elif body is not None:
            yield "it takes no body"

    def reply_faults(self, status, body):
        """Any call can meet a bad token, a limit or an outage, and few list those."""
        if status in self._replies:
            yield from _faults(self._replies[status] or {}, _without_null_lines(body))
        elif status not in (401, 403, 404, 422, 429) and status < 500:
            yield f"it never answers {status}"

    def completed(self, status, body):
        """With a blank for each required field that the stand-in has no opinion on."""
        return _completed(self._replies.get(status) or {}, body)


def _json_schema(message):
    return message.get("content", {}).get("application/json", {}).get("schema")


def _faults(schema, value):
    for error in Draft4Validator(schema).iter_errors(value):
        yield f"{error.json_path}: {error.message[-200:]}"


def _unknown_fields(schema, value):
    """GitHub passes over them in silence, which would hide a misspelt name."""
    if isinstance(value, list):
        for item in value:
            yield from _unknown_fields(schema.get("items", {}), item)
    elif isinstance(value, dict) and "properties" in schema:
        for name, field in value.items():
            if name in schema["properties"]:
                yield from _unknown_fields(schema["properties"][name], field)
            else:
                yield f"there is no field {name}"


def _without_null_lines(body):
    """An outdated comment has `line: null`, though the description allows only a number."""
    if isinstance(body, list):
        return [_without_null_lines(item) for item in body]
    if isinstance(body, dict) and body.get("line", 0) is None:
        return {name: value for name, value in body.items() if name != "line"}
    return body


def _completed(schema, value):
    if value is None:
        return None
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return _completed(options[-1], value)
    if isinstance(value, list):
        return [_completed(schema.get("items", {}), item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = schema.get("properties", {})
    blanks = {name: _blank(fields.get(name, {})) for name in schema.get("required", ())}
    return {name: _completed(fields.get(name, {}), v) for name, v in (blanks | value).items()}


def _blank(schema):
    if "anyOf" in schema:
        return None
    return schema["enum"][0] if "enum" in schema else _BLANKS.get(schema.get("type"), {})
