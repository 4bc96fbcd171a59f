"""What secrets look like: the names of their files, and the shapes of vendors' keys.

The scanners on PyPI report a line rather than replace a value, and try every rule on every
line, which is too slow for a large diff. The shapes are the vendors' published formats.
"""

import re
from typing import NamedTuple

# Matched against the end of a path in lower case, from a folder boundary on.
SECRET_FILES = (
    r"\.env(?:[._-][^/]*)?",
    r"[^/]*\.env",
    r"\.envrc|\.dev\.vars",
    r"[^/]*\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|keytab|ovpn|keychain(?:-db)?)",
    r"[^/]*\.(?:tfvars(?:\.json)?|tfstate(?:\.backup)?|kubeconfig)",
    r"id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^/.]*)?|ssh_host_\w+_key",
    r"[._]netrc|\.(?:npmrc|pypirc|pgpass|my\.cnf|htpasswd|git-credentials|s3cfg|boto)",
    r"\.(?:vault-token|dockercfg|terraformrc)|kubeconfig|secring\.gpg",
    r"\.?(?:credentials|secrets?)(?:\.[\w-]+)?\.(?:json|ya?ml|toml|ini|xml|properties|csv)",
    r"(?:client_secret|service[_-]?account)[^/]*\.json",
    r"application_default_credentials\.json|oauth_creds\.json",
    r"\.(?:ssh|gnupg)/.+",
    r"\.(?:aws|gem|cargo)/credentials|\.kube/config|\.docker/config\.json",
    r"\.(?:codex|grok)/auth\.json|gh/hosts\.yml",
)
# Those of them that teams often commit with nothing secret inside.
OFTEN_COMMITTED = (
    r"\.npmrc|\.envrc",
    r"\.env[._-](?:dev(?:elopment)?|test(?:ing)?|ci|defaults?)",
    r"[^/]*\.(?:pem|key|tfvars(?:\.json)?)",
    r"(?:credentials|secrets?)(?:\.[\w-]+)?\.(?:json|ya?ml|toml|ini|xml|properties)",
)
# Meant to be shared. Their content is still filtered.
TEMPLATE_ENDINGS = (".example", ".sample", ".template", ".dist", ".pub", ".schema", ".schema.json")
# Programs, which are reviewed whatever they are called. Their content is still filtered.
SOURCE_EXTENSIONS = (
    "[cm]?[jt]sx?|py[iwx]?|rb|rake|php|go|rs|java|kts?|scala|groovy|gradle|clj[cs]?|cs|fsx?|vb"
    "|swift|mm?|[ch](?:pp|xx)?|cc|hh|cu|zig|nim|dart|lua|p[lm]|r|jl|exs?|erl|hrl|hs|mli?|elm|cr"
    "|gleam|sol|coffee|vue|svelte|astro|html?|s?css|less|sql|graphql|proto|prisma|tf|nix|cue"
    "|cmake|bzl|el|lisp|scm|rkt|tcl|f90|pas|asm|sh|bash|zsh|fish|ps1|psm1|bat|cmd"
)
# Lists of values all the same: for a shell to load, for one tool, or as Symfony dumps them.
VALUE_LISTS = (
    r"\.env(?:[._-](?:local|dev(?:elopment)?|prod(?:uction)?|stag(?:e|ing)|test|ci|secrets?))*"
    r"\.(?:sh|bash|zsh|fish|ps1|bat|cmd|sql|graphql|prisma|tf)|\.env\.local\.php"
)

PLACEHOLDER = re.compile(
    r"^[$%<]|^\[\w+\]$|[{}]|\*\*\*|xxxx|\.\.\.|redacted|example|change_?me"
    r"|^(?:my|your|the|a)?(?:[_-]|%20)?(?:pass(?:word|wd)?|pwd|secret|token)(?:123)?$",
    re.IGNORECASE,
)

# In a key's format, but from a manual. The last is the subject of jwt.io's token.
SAMPLE = re.compile(
    r"(?i:example|placeholder|your[_-]|goes[_-]here|x{8})|0{10}$|\.eyJzdWIiOiIxMjM0NTY3ODkwIi"
)

# What stands between a name and its value. Both are for patterns in verbose mode.
OPENING_QUOTE = r"""[bru@]?\\?["'`]"""
ASSIGNED = r"""(?:
    (?:\\?["'])?[\])]?
    (?:\??:[ ]?(?:&(?:'static[ ])?)?[\w.\[\]?]{1,30}(?:[ ]\|[ ]\w{1,12})?(?=[ ]=)|[ ]string)?
    [ \t]{0,40}(?::=|=>|\?=|<-|:-|\|\||\?\?|[:=])  # perhaps after a type
    (?:[ ]?\(?\r?\n[+-]?(?=[ \t]{0,40}["'`]))?
    |["'],(?=[ ]?["'][^"'\n]{1,400}+["'][ ]?\))  # the last argument
    |["']?[ \t]{0,40}(?:\r?\n[+-]?[ \t]{0,40})?value[:=]  # Kubernetes, .NET
    |>(?=[^<\s]{1,400}+</)  # XML
)[ \t]{0,40}"""


class Key(NamedTuple):
    kind: str
    prefixes: str
    """Literal beginnings, separated by spaces."""
    rest: str
    """A pattern. A repeat that something must follow is bounded, which keeps the search linear."""
    wordlike: bool = False
    """Ordinary names can have this shape, so a match counts only if it looks random."""


_ALNUM = "[A-Za-z0-9]"
_HEX = "[0-9a-f]"
_URLSAFE = "[A-Za-z0-9_-]"
_BASE64 = "[A-Za-z0-9+/=]"

# Where one prefix begins another, the longer comes first.
KEYS = (
    Key("Anthropic API key", "sk-ant-", _URLSAFE + "{24,}"),
    Key("OpenRouter API key", "sk-or-v1-", _HEX + "{32,}"),
    Key("OpenAI API key", "sk-proj- sk-svcacct- sk-admin-", _URLSAFE + "{32,}"),
    Key("API key", "sk-", _URLSAFE + "{20,}", wordlike=True),
    Key("xAI API key", "xai-", _ALNUM + "{32,}"),
    Key("Groq API key", "gsk_", _ALNUM + "{32,}"),
    Key("Perplexity API key", "pplx-", _ALNUM + "{32,}"),
    Key("Hugging Face token", "hf_", _ALNUM + "{34,}"),
    Key("Replicate token", "r8_", _ALNUM + "{32,}"),
    Key("Google API key", "AIza", _URLSAFE + "{35,}"),
    Key("Google OAuth secret", "GOCSPX-", _URLSAFE + "{24,}"),
    Key("Google OAuth token", "ya29.", "[A-Za-z0-9_.-]{30,}"),
    Key("AWS access key", "AKIA ASIA ABIA ACCA", "[A-Z0-9]{16}(?![A-Za-z0-9])"),
    Key("Azure storage key", "AccountKey= SharedAccessKey=", _BASE64 + "{40,}"),
    Key("DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", _HEX + "{64}"),
    Key("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", _ALNUM + "{30,}"),
    Key("GitHub token", "github_pat_", "[A-Za-z0-9_]{40,}"),
    Key("GitLab token", "glpat- glptt- gldt- glrt-", "[A-Za-z0-9_.-]{20,}"),
    Key("npm token", "npm_", _ALNUM + "{36,}"),
    Key("PyPI token", "pypi-AgE", _URLSAFE + "{40,}"),
    Key("RubyGems key", "rubygems_", _HEX + "{48}"),
    Key("Docker Hub token", "dckr_pat_", _URLSAFE + "{24,}"),
    Key("Slack token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xapp-", r"\d[A-Za-z0-9-]{20,}"),
    Key("Slack webhook", "hooks.slack.com/services/", "[A-Za-z0-9/]{30,}"),
    Key("Discord webhook", "discord.com/api/webhooks/", r"\d{15,22}/" + _URLSAFE + "{40,}"),
    Key("Telegram bot token", ":AA", r"(?<=\d{8}:AA)" + _URLSAFE + "{32,}"),
    Key("Stripe key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", _ALNUM + "{20,}"),
    Key("Square token", "sq0atp- sq0csp-", _URLSAFE + "{22,}"),
    Key("Shopify token", "shpat_ shpss_ shpca_ shppa_", "[0-9a-fA-F]{32}"),
    Key("SendGrid key", "SG.", _URLSAFE + r"{22}\." + _URLSAFE + "{43}"),
    Key("Twilio key", "SK", _HEX + "{32}(?![A-Za-z0-9])", wordlike=True),
    Key("Mailgun key", "key-", _HEX + "{32}(?![A-Za-z0-9])", wordlike=True),
    Key("Atlassian token", "ATATT3", "[A-Za-z0-9_=-]{40,}"),
    Key("Linear key", "lin_api_", _ALNUM + "{40,}"),
    Key("Notion token", "ntn_", _ALNUM + "{40,}"),
    Key("Postman key", "PMAK-", "[0-9a-f-]{50,}"),
    Key("Databricks token", "dapi", _HEX + "{32}"),
    Key("Supabase key", "sbp_ sb_secret_", _URLSAFE + "{30,}", wordlike=True),
    Key("Sentry token", "sntrys_ sntryu_", "[A-Za-z0-9+/=_]{40,}"),
    Key("Grafana token", "glsa_ glc_", "[A-Za-z0-9+/=_]{32,}", wordlike=True),
    Key("Vault token", "hvs. hvb.", _URLSAFE + "{24,}", wordlike=True),
    Key("Doppler token", "dp.pt. dp.st. dp.sa.", "[A-Za-z0-9_.-]{40,}"),
    Key("Tailscale key", "tskey-", "[A-Za-z0-9-]{24,}", wordlike=True),
    Key("age secret key", "AGE-SECRET-KEY-1", "[A-Z0-9]{50,}"),
    Key(  # the first line of a PEM block, as Kubernetes stores it
        "private key in Base64",
        "LS0tLS1CRUdJTiBSU0EgUFJJ LS0tLS1CRUdJTiBQUklWQVRF "
        "LS0tLS1CRUdJTiBFQyBQUklW LS0tLS1CRUdJTiBPUEVOU1NI",
        _BASE64 + "{40,}",
    ),
    Key("JSON web token", "eyJ", _URLSAFE + r"{8,400}+\.eyJ[A-Za-z0-9_.-]{20,}"),
)
