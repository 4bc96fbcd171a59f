"""Passwords that are arguments: of a command, of a statement or of a call.

The less its place says that a value is a password, the more the value has to look like one.
Every pattern begins with a literal or a quote and repeats nothing without bound, so that the
search is quick and linear.
"""

import re
from collections.abc import Callable, Iterator

from askllm.context.secret_rules import PLACEHOLDER

_CONTEXT = 300  # characters before a value in which its command or call is looked for

_STOCK = re.compile(
    r"(?i:(?:root|admin|test|guest|user|postgres|mysql|mariadb|redis|default|dummy|fake|foo|bar"
    r"|wrong|bad|new|old|some|my|your|the|pass(?:word|wd|phrase)?|pwd|secret|here|[ _-])+\d{0,3})"
    r"|[A-Z_]+|[:@]\w+|[-~/\s+,.)].*|\*+\w+\*+|.*(?:://|\$\(|\$[A-Z_]{3}|%[sd(]).*"
)
_PART = r"(?:[A-Za-z][a-z]*+(?:[A-Z][a-z]{2,}+)*+(?![A-Z])|[A-Z]++)\d*+"
_TECHNICAL = re.compile(  # a name in parts, a file, a number, an address, an algorithm or a type
    rf"{_PART}(?:[_.:/-]++(?:{_PART}|\d++))++|[a-z\d_-]+\.[a-z\d]{{1,4}}|[\d.:/,_-]+|0x\w+"
    r"|(?:[a-z_]+\.){2,}\w+|v?\d+\.\d.*|.+@.+\.[a-z]{2,}|(?i:(?:sha|md|utf|base|aes|pbkdf|argon|oauth|pkcs|rfc"
    r"|n?varchar|u?int|ipv|http|tls|x)\d+\w{0,2})"
)
_WORDS = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")
_UNSPEAKABLE = re.compile(r"^[^aeiouy]+$|[^aeiouy]{4}|q[^u]", re.IGNORECASE)


def _is_literal(value: str) -> bool:
    """For a place that takes nothing but a password."""
    return len(value) >= 6 and not (PLACEHOLDER.search(value) or _STOCK.fullmatch(value))


def _is_likely(value: str) -> bool:
    """For a place where a word of prose or a name may stand as well."""
    value = value.rstrip(".:?")
    return (
        _is_literal(value)
        and (re.search(r"\d|[^\W\d][!@#$%^&*]", value) is not None or _is_gibberish(value))
        and re.search(r"[\s\[\]=\\]|^[^A-Za-z]*$", value.rstrip("=")) is None
        and _TECHNICAL.fullmatch(value) is None
    )


def _is_random(value: str) -> bool:
    """For a place that mostly holds something else."""
    if not 8 <= len(value) <= 40 or not _is_likely(value) or re.search(r"[/:|=]|\.\w+$", value):
        return False
    if re.search(r"\w[!@#$%^&*]", value):
        return value not in (value.lower(), value.upper()) and re.search(r"\d", value) is not None
    return len(re.findall(r"\d+", value)) >= 2 and _is_gibberish(value)


def _is_gibberish(value: str) -> bool:
    spoken = sum(len(word) for word in _WORDS.findall(value) if not _UNSPEAKABLE.search(word))
    return value not in (value.lower(), value.upper()) and 2 * spoken < len(value) >= 8


# Commands and statements. These patterns meet the text in lower case.

_BREAK = r"\r?\n[+-]?[ \t]{0,40}"
# Between two words: in a shell, in a list of strings, or in a YAML list.
_GAP = rf"""(?:[ \t]{{1,40}}+(?:\\{_BREAK})?|["']?{_BREAK}-[ ]
    |["'],[ \t]{{0,40}}(?:{_BREAK})?(?=["']))"""
_QUOTE = r"""(?P<quote>[neb]?\\?["'])?"""
_TEXT = r"""(?P<value>(?(quote)[^"'\n\\]|[^\s"'`;|<>(),\\]){4,200}+)(?!\()"""
_VALUE = _QUOTE + _TEXT
_USER = r"""[\w.@\\$%{}-]{0,80}"""
_WORD = r"""["']?[^\s"'|;&]{1,200}+"""

_TAKES_P = (
    r"sshpass|login|mongo(?:sh|dump|restore|import|export|stat)?|cqlsh|cypher-shell|rabbitmqadmin"
)
# The short options that take a password, in the programs where they do.
_SHORT_OPTIONS = {
    "p": _TAKES_P,
    "P": r"sqlcmd|bcp|isql|osql|(?:un)?zip|mosquitto_[ps]ub|ipmitool|sshpass",
    "a": r"(?:redis|valkey|keydb)-(?:cli|benchmark)",
    "w": r"ldap(?:search|add|modify|delete|whoami|passwd)|add-generic-password",
    "k": r"openssl",
    "N": r"ssh-keygen",
}
_GLUES_P = r"mysql\w*|mariadb[\w-]*|7z[ar]?|(?:un)?rar|sshpass"


def _follows(programs: str, match: re.Match[str]) -> bool:
    """Whether one of `programs` begins the command, with no other command in between."""
    before = match.string[max(match.start() - _CONTEXT, 0) : match.start()]
    command = re.split(r"[|;&]|(?<![\\,\r\[])\r?\n(?![+-]?[ \t]*- )", before)[-1]
    if re.search(r"sshpass\W+-[pf].*\b(?:ssh|scp|sftp|rsync)\b", command):
        return False  # its own `-p` is a port
    return re.search(rf"(?<![\w-])(?:{programs})(?:\.exe)?[\s\"']", command) is not None


def _short_option(match: re.Match[str], text: str, value: str) -> bool:
    letter = text[match.start("letter")]
    if not match["gap"]:
        return letter == "p" and _is_literal(value) and _follows(_GLUES_P, match)
    if not _is_literal(value):
        return False
    if letter in _SHORT_OPTIONS and _follows(_SHORT_OPTIONS[letter], match):
        return _is_likely(value) or not (match["quote"] is None and _follows("login", match))
    return letter in "pPwa" and _is_random(value) and not _follows("mkdir|cp|git", match)


def _after_name(match: re.Match[str], text: str, value: str) -> bool:
    """`--password X` and `ENV DB_PASSWORD X` say more than the word does in a sentence."""
    if not _is_literal(value):
        return False
    before = match.string[max(match.start() - 80, 0) : match.start()].rpartition("\n")[2]
    name = before[len(before.rstrip("abcdefghijklmnopqrstuvwxyz0123456789_.-")) :]
    before = before.removesuffix(name)
    is_option = name.startswith("-")
    is_set = re.search(r"\b(?:env|arg|set|setenv|setx|define)(?: +-\w+)* +$", before) is not None
    if match["gap"] == "=" and not (is_option or is_set):
        return False  # an assignment, whose value may be a variable
    if not match[0].startswith(("pass", "pwd")):  # a secret or a token may be given by its name
        return (is_option or is_set) and _is_random(value)
    if match["quote"] and re.search(r"\b(?:with|login|encrypted|(?:role|user) \S+) $", before):
        return not name  # SQL
    if is_option and match["quote"] and match["gap"].isspace() and not name.endswith("by"):
        return True
    if name and re.search(r"(?:^\W*(?:env|arg)|setenv|setx) +$", before):
        return _TECHNICAL.fullmatch(value) is None and value.lower() not in ("enabled", "required")
    is_directive = name and not before.strip("+- \t") and not name.endswith(("by", "com", "proxy_"))
    return _is_likely(value) if is_option or is_set or is_directive else _is_random(value)


def _with_user(match: re.Match[str], text: str, value: str) -> bool:
    if _follows(r"curl|https?|xh|lftp|smbclient|rpcclient|ab", match):
        return _is_literal(value) and value.lower() != match["user"]
    return _is_random(value)  # `docker run -u app:staff`


def _if(test: Callable[[str], bool]) -> Callable[[re.Match[str], str, str], bool]:
    return lambda match, text, value: test(value)


_NAMED = rf"(?P<gap>{_GAP}|=){_VALUE}"
_PIPED = (
    r"""["']?[ ]?\|[^|\n]{0,200}?"""
    r"(?:chpasswd|passwd|sudo[ ]-\w{0,3}s\b|-password-stdin|kinit|cryptsetup|-passphrase-fd)"
)
_RULES = [
    (re.compile(pattern, re.VERBOSE), accepts)
    for pattern, accepts in (
        (rf"pass(?:word|wd|phrase)?{_NAMED}", _after_name),
        *((word + _NAMED, _after_name) for word in ("pwd", "secret", "token", "key")),
        (rf"""-(?<![^\s"'\[]-)(?P<letter>[pawkn])(?P<gap>{_GAP}|=)?{_VALUE}""", _short_option),
        (
            rf"""-(?<![^\s"'\[]-)(?:[a-z]{{0,4}}u|a|-(?:proxy-)?user|-auth|-(?:src-|dest-)?creds)
            (?:{_GAP}|=)?{_QUOTE}(?P<user>{_USER})[:%,]{_TEXT}""",
            _with_user,
        ),
        (rf"pass:(?<![^\s\"']pass:){_VALUE}", _if(_is_likely)),  # OpenSSL
        (
            rf"""identified\s{{1,40}}(?:with\s{{1,40}}\S{{1,40}}\s{{1,40}})?by\s{{1,40}}
            (?:password[ ])?{_VALUE}""",
            lambda match, _, value: _is_literal(value) if match["quote"] else _is_likely(value),
        ),
        (rf"password[ ]for[ ]\S{{1,100}}[ ]?=[ ]?(?:password\()?{_VALUE}", _if(_is_likely)),
        (rf"auth{_GAP}(?:[a-z]{{1,30}}[ ])?{_VALUE}", _if(_is_random)),  # Redis
        (rf"securestring[ ](?:-\w{{1,20}}[ ]){{0,3}}{_VALUE}", _if(_is_likely)),
        (rf"echo[ ](?:-[ne]{{1,2}}[ ])?{_QUOTE}(?:{_USER}:)?{_TEXT}(?={_PIPED})", _if(_is_literal)),
        (rf"<<<[ ]?{_QUOTE}(?:{_USER}:)?{_TEXT}", _if(_is_random)),
        (
            rf"""htpasswd(?=[^\n]{{0,20}}[ ]-\w{{0,4}}b)(?:[ ]{_WORD}["']?){{2,7}}?[ ]{_VALUE}
            (?=["']?[ ]?(?:[\r\n|>;&)]|$))""",
            _if(_is_literal),
        ),
        *(
            (rf"{command}{_GAP}{_WORD}[\"']?{_GAP}{_VALUE}", _if(_is_likely))
            for command in ("net[ ]user", "add_user", "change_password", "login")
        ),
        (
            rf"sqlplus[ ](?:-\w{{1,9}}[ ])?{_QUOTE}\w{{1,40}}/(?P<value>[^\s@\"']{{4,80}})",
            _if(_is_likely),
        ),
        (r""":(?P<value>[^\s:@"'`]{4,80}+)@(?:tcp|unix)\(""", _if(_is_literal)),  # Go's MySQL
    )
]


# Calls

_STRING = re.compile(
    r"""["'`](?=[^\s"'`\d!@#$%^&*]{0,63}+[\d!@#$%^&*])([^\s"'`]{6,64}+)["'`]"""
    r"(?=\s{0,40}[,)\]}]|\.(?:toCharArray|encode|to_string|into)\()"
)
_BEGINS_ARGUMENT = re.compile(r"[(,\[{][\s+]*(?:\w+: ?)?(?:[bruL@]|\[\]byte\()?$")
_CLOSED = re.compile(r"""\([^()\[\]{}]*\)|\[[^()\[\]{}]*\]|\{[^()\[\]{}]*\}""")
_OPEN_CALL = re.compile(r"""(?P<name>[\w.:>-]{0,60}+)["']?!?[ ]?(?:[=:]>?[ ]?)?[(\[{]$""")
_TAKES_PASSWORD = re.compile(r"pass(?:word|wd|phrase)|pwd|(?:hash|check)pw", re.IGNORECASE)
_TAKES_LOGIN = re.compile(
    r"log_?[io]n|sign_?in|auth(?!or)|credential|creds|(?:create|add)_?(?:super)?user$|simple_bind",
    re.IGNORECASE,
)
_AFTER_USER = re.compile(
    r"""(?:["'][A-Za-z][\w.@=,\\-]{1,80}["']|(?i:user(?:_?name)?|login|email)),[\s+]*[bruL@]?$"""
)
_CONNECTS = re.compile(
    r"conn|client|session|open|bind|ftp|smtp|imap|ssh|ldap|sql|pdo|db|database|account|user"
    r"|crypt|unlock|store|\.new$",
    re.IGNORECASE,
)


def _in_calls(text: str) -> Iterator[tuple[int, int]]:
    for string in _STRING.finditer(text):
        start, value = string.start(), string[1]
        before = text[max(start - _CONTEXT, 0) : start]
        if not _BEGINS_ARGUMENT.search(before[-60:]) or not _is_likely(value):
            continue
        before = before.removesuffix("[]byte(")
        flat = _CLOSED.sub("", _CLOSED.sub("", before))
        opening = max(map(flat.rfind, "([{")) + 1
        words = re.split(r"""[^\w.:>"'!=(\[{ -]""", flat[max(opening - 70, 0) : opening])
        if not (call := _OPEN_CALL.search(words[-1])):
            continue
        name, earlier = call["name"], flat[opening:]
        method = re.split(r"\.|::|->", name)[-1]
        place, is_call = earlier.count(","), flat[opening - 1] == "("
        if place > (5 if is_call else 1):  # a long list is no user with a password
            continue
        if method.lower() in ("new", "basic", "create", "of"):
            method = name
        is_login = _TAKES_LOGIN.search(method)
        is_labelled = re.search(r"\w: ?$", earlier)
        takes_password = is_call and _TAKES_PASSWORD.search(method)
        if not is_labelled and (takes_password or (is_login and place)):
            yield string.span(1)
            continue
        is_hinted = (
            is_login or _CONNECTS.search(name) or _TAKES_PASSWORD.search(name + earlier[-40:])
        )
        follows_user = name and is_call and _AFTER_USER.search(before[-130:])
        if (is_hinted or follows_user) and _is_random(value):
            yield string.span(1)


def password_arguments(text: str, folded: str) -> Iterator[tuple[int, int]]:
    """Where each one is. `folded` is `text` in lower case, character for character."""
    for pattern, accepts in _RULES:
        at = 0
        while match := pattern.search(folded, at):
            start, end = match.span("value")
            is_password = accepts(match, text, text[start:end])
            if is_password:
                yield start, end
            at = end if is_password else start  # what is no password may be the next option
    yield from _in_calls(text)
