"""Finding and loading the file. Nothing that it holds stops askllm from starting."""

import codecs
import json
import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path

from askllm.core.errors import InvalidInputError
from askllm.core.settings import Settings, Variable
from askllm.core.text import inert
from askllm.providers.registry import BUILT_IN
from askllm.service.config.reading import Reading
from askllm.system.broker import wish_in
from askllm.system.files import content_of, write_atomically
from askllm.system.toml_file import parse_toml, read_source
from askllm.system.user_folders import config_folder, with_home

CONFIG = Variable(
    "ASK_LLM_CONFIG", "The config.toml to read. Default: the one in the platform's config folder."
)

_log = logging.getLogger(__name__)

_TABLE = re.compile(r"""^\s*\[+\s*providers?\s*\.\s*["']?([\w-]+)""", re.MULTILINE)
_KEY_VARIABLE = re.compile(r"^\s*api_key_env\W+(\w+)", re.MULTILINE)
_BROKER = re.compile(r"""(?<![^\r\n])([ \t]*["']?broker["']?[ \t]*=[ \t]*)[^\s#]+""")
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def config_path(settings: Settings) -> Path:
    if chosen := settings.given(CONFIG):
        path = Path(with_home(settings.environ, chosen))
        return path / "config.toml" if os.path.isdir(path) else path
    return Path(config_folder(settings.environ), "config.toml")


def load_settings(environ: Mapping[str, str]) -> Settings:
    """The environment over the file. What is wrong with the file is logged, and in `mistakes`."""
    settings = read_settings(environ)
    log_mistakes(settings)
    return settings


def log_mistakes(settings: Settings) -> None:
    for message in dict.fromkeys(str(mistake.error) for mistake in settings.mistakes):
        _log.warning("%s", inert(message))


def read_settings(environ: Mapping[str, str]) -> Settings:
    bare = Settings(dict(environ))
    path = config_path(bare)
    reading = Reading(path, [provider.spec for provider in BUILT_IN], environ)
    text = None
    try:
        text = _source(path, is_chosen=bool(bare.given(CONFIG)))
        if text:
            reading.take(parse_toml(text, path))
    except InvalidInputError as error:
        reading.give_up(error, _glimpse_endpoints(text or ""))
    return Settings(bare.environ, reading.saved, tuple(reading.endpoints), tuple(reading.mistakes))


def save_broker(settings: Settings) -> Path:
    """Write `broker = true`, and leave every other byte of the file as it is."""
    path = config_path(settings)
    is_there = "broker" in parse_toml(_source(path, is_chosen=False) or "", path)
    data = content_of(path)
    mark = next(filter(data.startswith, _MARKS), b"")
    encoding = _MARKS.get(mark) or json.detect_encoding(data)
    by_hand = f"Write `broker = true` at the top of {path}."
    try:
        text = data.removeprefix(mark).decode(encoding, "surrogateescape")
        if is_there:
            text = _BROKER.sub(r"\1true", text, count=1)
        else:
            text = "broker = true" + ("\r\n" if "\r\n" in text else "\n") + text
        data = mark + text.encode(encoding, "surrogateescape")
        if not wish_in(data):
            raise InvalidInputError("config.toml is in a form that askllm cannot change", by_hand)
        write_atomically(path, data, synced=True)
    except (OSError, UnicodeError) as error:
        raise InvalidInputError(f"config.toml cannot be changed: {error}", by_hand) from error
    return path


def _source(path: Path, *, is_chosen: bool) -> str | None:
    # Hosts start askllm inside a project, whose files must never say where keys are sent.
    if not path.is_absolute():
        culprit = CONFIG.name if is_chosen else "HOME"
        raise InvalidInputError(f"{culprit} is a relative path", "Set it to a full path.")
    text = read_source(path)
    if text is None and is_chosen:
        raise InvalidInputError(f"{path} does not exist", f"Create it, or unset {CONFIG.name}.")
    return text


def _glimpse_endpoints(text: str) -> dict[str, str | None]:
    """Names and key variables in a file that cannot be used: one to explain, one to withhold."""
    _, *pieces = _TABLE.split(text)
    return {
        name.lower(): found[1] if (found := _KEY_VARIABLE.search(body)) else None
        for name, body in zip(pieces[::2], pieces[1::2], strict=True)
    }
