"""The names of the variables that a host must pass on to askllm, for `setup` to write down."""

import attrs

from askllm.core.settings import Settings, Variable
from askllm.hosts.planning import Variables
from askllm.providers.registry import create_providers

_PREFIXES = ("ASK_", "GMCPT_", "AGY_")
_OWN = """
    ASK_LLM_CONFIG ASK_LLM_HISTORY ASK_LLM_PAGE_CHARS ASK_LLM_PANEL ASK_LLM_PATH ASK_LLM_PROVIDER
    ASK_LLM_ROOTS ASK_LLM_STATE_DIR ASK_LLM_WARM GMCPT_LOG_LEVEL GMCPT_TIMEOUT_MS
    ASK_LLM_BROWSE ASK_LLM_HISTORY_DAYS ASK_LLM_HISTORY_MEGABYTES
    ASK_LLM_BROKER ASK_LLM_BROKER_IDLE_MS ASK_CODEX_BROKER ASK_CODEX_BROKER_IDLE_MS
"""
_FOLDERS = "XDG_CONFIG_HOME XDG_STATE_HOME XDG_CACHE_HOME XDG_RUNTIME_DIR"
_PROXIES = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY"
_CERTIFICATES = "SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS CURL_CA_BUNDLE AWS_CA_BUNDLE"


def needed_variables(settings: Settings) -> Variables:
    environ, providers = settings.environ, create_providers(settings)
    keys = set(providers[0].runtime.secrets)
    names = set(f"{_OWN} {_FOLDERS} {_PROXIES} {_PROXIES.lower()} {_CERTIFICATES}".split())
    names |= {name for name in environ if name.startswith(_PREFIXES)}
    for provider in providers:
        spec = provider.spec
        keys |= set(provider.variable_names()).difference(spec.variables)
        fields = (*attrs.astuple(spec, recurse=False), *attrs.astuple(spec.models, recurse=False))
        names |= {*spec.variables, *(field.name for field in fields if isinstance(field, Variable))}
    ordered = tuple(sorted(filter(str.isidentifier, names | keys)))
    in_use = tuple(name for name in ordered if environ.get(name, "").strip())
    return Variables(ordered, in_use, frozenset(keys))
