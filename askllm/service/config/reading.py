"""From the file's tables to settings. A mistake costs one default, or one endpoint."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from askllm.actors.browsing import BROWSE
from askllm.core.errors import InvalidInputError
from askllm.core.question import EFFORTS
from askllm.core.receipt import BROWSES
from askllm.core.settings import BROKER, Mistake, SavedEndpoint
from askllm.providers.base import Spec
from askllm.service.config import values
from askllm.service.config.values import Check, UnfitError
from askllm.store import retention

VERSION = 1

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
_ABOUT_HISTORY = re.compile(r"(^|\.)(hist|days$|megabytes$)", re.IGNORECASE)
_SEAT_VARIABLES = {"provider": "ASK_LLM_PROVIDER", "panel": "ASK_LLM_PANEL"}
_TOP_VARIABLES = _SEAT_VARIABLES | {"browse": BROWSE.name, "broker": BROKER.name}
_HISTORY_VARIABLES = {"days": retention.DAYS.name, "megabytes": retention.MEGABYTES.name}


class Reading:
    """Gathers what one file says, and all that is wrong with it."""

    def __init__(self, path: Path, built_in: Sequence[Spec], environ: Mapping[str, str]) -> None:
        self.saved: dict[str, str] = {}
        self.endpoints: list[SavedEndpoint] = []
        self.mistakes: list[Mistake] = []
        self._path = path
        self._built_in = built_in
        self._names = list(dict.fromkeys(spec.name for spec in built_in))
        self._endpoint_checks: dict[str, Check] = {
            "base_url": values.address,
            "model": values.model,
            "api": values.one_of("chat", "responses"),
            "api_key_env": values.key_variable(environ),
            "fallback_model": values.model,
            "reasoning_effort": values.one_of(*EFFORTS),
            "max_output_tokens": values.count,
            "temperature": values.temperature,
            "timeout_seconds": values.seconds,
        }

    def take(self, document: Mapping[str, Any]) -> None:
        """Raises, before it has taken anything, if the format is not one that we know."""
        self._check_version(document.get("version", VERSION))
        tables = document.get("providers", {})
        if not isinstance(tables, dict):
            self._note("providers", "is not a table", "Write [providers.NAME], or use `panel`.")
            tables = {}
        seen: set[str] = set()
        for written, table in tables.items():
            name, place = written.lower(), f"providers.{written}"
            if isinstance(table, dict) and name not in seen:
                self._make_way(name, table)
            if name in seen:
                self._note(place, "is there twice", "Keep one of the two.", name)
            elif not isinstance(table, dict):
                self._note(place, "is not a table", "Put its keys under [providers.NAME].")
            elif name in self._names:
                self._take_defaults(name, table)
            elif _NAME.fullmatch(name):
                self._take_endpoint(name, table)
            else:
                self._note(place, "is no name for a provider", "Use up to 40 of a-z, 0-9, - and _.")
            seen.add(name)
        known = self._names + [endpoint.name for endpoint in self.endpoints]
        checks = {key: values.seats(known, several=key == "panel") for key in _SEAT_VARIABLES}
        checks |= dict.fromkeys(("version", "providers", "history"), lambda value: value)
        checks["browse"] = values.one_of(*BROWSES)
        checks["broker"] = values.switch
        checked = self._checked("", document, checks)
        self._take_history(document.get("history", {}))
        self.saved |= {name: checked[key] for key, name in _TOP_VARIABLES.items() if key in checked}

    def give_up(self, error: InvalidInputError, endpoints: Mapping[str, str | None]) -> None:
        """The whole file is of no use. `endpoints` has the key variable of each that it names."""
        error = InvalidInputError(error.cause, f"{error.remedy} Until then the file is ignored.")
        self.mistakes.append(Mistake(error, variables=None))
        for name, key in endpoints.items():
            self._make_way(name, None)
            if name not in self._names and _NAME.fullmatch(name):
                self.endpoints.append(SavedEndpoint(name=name, api_key_env=key))
                self.mistakes.append(Mistake(error, name))

    def _make_way(self, name: str, table: Mapping[str, Any] | None) -> None:
        """A table that is or may be an endpoint's must not send prompts to the built-in address."""
        routes = [spec for spec in self._built_in if spec.name == name and spec.yields_to_endpoint]
        if not (routes and name in self._names):
            return
        if table is None or not table.keys() <= _default_keys(routes).keys() - {"base_url"}:
            self._names.remove(name)

    def _check_version(self, version: object) -> None:
        if type(version) is int and version > VERSION:
            raise InvalidInputError(
                f"{self._path} is in format version {version}, and this askllm reads {VERSION}",
                "Upgrade askllm.",
            )
        if str(version) != str(VERSION):
            raise InvalidInputError(
                f"{self._path}: `version` is no known format", f"Write version = {VERSION}."
            )

    def _take_history(self, table: object) -> None:
        if not isinstance(table, dict):
            self._note("history", "is not a table", "Put `days` or `megabytes` under [history].")
            return
        checks = dict.fromkeys(_HISTORY_VARIABLES, values.amount)
        for key, value in self._checked("history.", table, checks).items():
            self.saved[_HISTORY_VARIABLES[key]] = str(value)

    def _take_defaults(self, name: str, table: Mapping[str, Any]) -> None:
        keys = _default_keys([spec for spec in self._built_in if spec.name == name])
        checks = {key: check for key, (_, check) in keys.items()}
        for key, value in self._checked(f"providers.{name}.", table, checks).items():
            self.saved[keys[key][0]] = str(value * 1000 if key == "timeout_seconds" else value)

    def _take_endpoint(self, name: str, table: Mapping[str, Any]) -> None:
        place = f"providers.{name}"
        fields = self._checked(f"{place}.", table, self._endpoint_checks, name)
        if "base_url" not in table:
            remedy = f"Add it, unless you meant one of {', '.join(self._names)}."
            self._note(f"{place}.base_url", "is missing", remedy, name)
        if "model" not in table:
            self._note(f"{place}.model", "is missing", "Name the model to ask by default.", name)
        self.endpoints.append(SavedEndpoint(name=name, **fields))

    def _checked(
        self,
        prefix: str,
        table: Mapping[str, Any],
        checks: Mapping[str, Check],
        endpoint: str | None = None,
    ) -> dict[str, Any]:
        fit = {}
        for key, value in table.items():
            if key not in checks:
                self._note(prefix + key, "is not a setting", _advice(key, checks), endpoint)
                continue
            try:
                fit[key] = checks[key](value)
            except UnfitError as wanted:
                self._note(prefix + key, "cannot be used", f"Set it to {wanted}.", endpoint)
        return fit

    def _note(self, key: str, fault: str, remedy: str, endpoint: str | None = None) -> None:
        error = InvalidInputError(f"{self._path}: `{repr(key[:100])[1:-1]}` {fault}", remedy)
        lost = tuple(_HISTORY_VARIABLES.values()) if _ABOUT_HISTORY.search(key) else ()
        lost += (BROWSE.name,) if "brows" in key.lower() else ()
        self.mistakes.append(Mistake(error, None if endpoint in self._names else endpoint, lost))


def _default_keys(routes: Sequence[Spec]) -> dict[str, tuple[str, Check]]:
    """The keys of a built-in provider's table, each with the variable that it stands for."""
    spec = routes[0]
    models = {
        "model": spec.models.default,
        "fallback_model": spec.models.fallback,
        "preferred_model": spec.models.preferred,
    }
    keys: dict[str, tuple[str, Check]] = {
        key: (variable.name, values.model) for key, variable in models.items() if variable
    }
    keys["timeout_seconds"] = spec.timeout.name, values.seconds
    if choice := next(filter(None, (route.harness_choice for route in routes)), None):
        harnesses = (route.harness_name for route in routes)
        keys["harness"] = choice.name, values.one_of(*harnesses)
    if spec.effort_choice:
        keys["reasoning_effort"] = spec.effort_choice.name, values.one_of(*spec.efforts)
    if spec.address:
        keys["base_url"] = spec.address.name, values.address_without(spec.foreign_path)
    return keys


def _advice(key: str, known: Mapping[str, Check]) -> str:
    from difflib import get_close_matches

    if key in _TOP_VARIABLES or key == "version":
        return "Move it above the first [table]."
    if key.removeprefix("history_") in _HISTORY_VARIABLES:
        return f"Write `{key.removeprefix('history_')}` under [history]."
    if key in ("api_key", "key", "token") and "api_key_env" in known:
        return "Keep the key in an environment variable, and name that in `api_key_env`."
    if close := get_close_matches(key.lower(), known, 1, 0.75):
        return f"Did you mean `{close[0]}`?"
    return f"Those that can go there are {', '.join(known)}."
