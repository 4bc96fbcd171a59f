"""The secret filter blanks what it should, and nothing else."""

import json
from pathlib import Path

import attr
import attrs
import httpx
import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

from askllm.context.secret_rules import KEYS
from askllm.context.secrets import Found, is_secret_file, redact
from tests.context.made_up_keys import made_up, private_key


@pytest.mark.parametrize("marker", ["", "+", "-", " ", "é → "])
def test_every_kind_of_key_is_blanked_and_listed_with_its_line(marker):
    keys = made_up()
    result = redact("".join(f"{marker}{line}\r\n" for _, line, _ in keys))
    assert [secret for *_, secret in keys if secret[-8:] in result.text] == []
    assert result.found == tuple(Found(kind, n) for n, (kind, *_) in enumerate(keys, 1))
    lines = result.text.split("\r\n")[:-1]
    assert len(lines) == len(keys)
    assert all(line.startswith(marker) and "[REDACTED]" in line for line in lines)


def test_every_rule_has_a_made_up_key():
    assert {key.kind for key in KEYS} <= {kind for kind, *_ in made_up()}


def test_keys_are_caught_whatever_their_random_part():
    keys = [key for seed in range(200) for key in made_up(seed)]
    assert [line for _, line, secret in keys if secret[-8:] in redact(line).text] == []


RANDOM, PASSWORD, SIGNS = (
    "q7Zk2Lm9Xv4Rt8Bw1Nc6Yd3Hs5Jf0Pg",
    "Tr0ub4dor&3x",
    "$9x!k2#v8q^z@1m&w(4r)t_7y",
)
ASSIGNMENTS = [
    'const NAME: string = "%s";',
    'const NAME: &\'static str = "%s";',
    'var NAME string = "%s"',
    'NAME: str | None = r"%s"',
    'NAME <- "%s"',
    'os.environ.get("NAME", "%s")',
    'process.env.NAME || "%s"',
    "define('NAME', '%s');",
    '<add key="NAME" value="%s" />',
]


@pytest.mark.parametrize(
    ("shape", "secret"),
    [
        *((shape.replace("NAME", "API_KEY"), RANDOM) for shape in ASSIGNMENTS),
        *((shape.replace("NAME", "DB_PASSWORD"), PASSWORD) for shape in ASSIGNMENTS),
        *((shape.replace("NAME", "SECRET_KEY"), SIGNS) for shape in ASSIGNMENTS),
        ("<password>%s</password>", PASSWORD),
        ("Server=db;Uid=sa;Pwd=%s;", PASSWORD),
        ("ENV API_TOKEN %s", RANDOM),
        ('#define API_KEY "%s"', RANDOM),
        ("MISTRAL_KEY=%s", RANDOM),
        ("API_KEY ?= %s", RANDOM),
        ("API_KEY=${API_KEY:-%s}", RANDOM),
        ('JWT_SECRET_PROD = "%s"', RANDOM),
        ("Authorization: Token %s", RANDOM),
        ("deploy --token %s", RANDOM),
        ("https://%s@git.example.com/shop.git", RANDOM),
        ("https://blobs.example.com/a?sv=2024&sig=%s", RANDOM),
        (r'"{\"api_key\": \"%s\"}"', RANDOM),
        ("- name: API_TOKEN\n  value: %s", RANDOM),
        ('API_KEY = (\r\n    "%s"\r\n)', RANDOM),
        ('+const apiKey =\n+  "%s";', RANDOM),
        ('token access_token_secret = "%s"', RANDOM),
    ],
)
def test_a_value_is_known_by_its_name_in_any_language(shape, secret):
    result = redact(shape % secret)
    assert result.text == shape % "[REDACTED]"
    assert [found.line for found in result.found] == [shape.partition("%s")[0].count("\n") + 1]


KEY = private_key()
LAYOUTS = {
    "plain": "\n".join(KEY),
    "crlf": "\r\n".join(KEY),
    "removed": "\n".join(f"-{line}" for line in KEY),
    "yaml in a diff": "\n".join(f"+    {line}" for line in KEY),
    "json": json.dumps({"private_key": "\n".join(KEY)}),
    "joined strings": " +\n".join(f'  "{line}\\n"' for line in KEY),
    "comment": "\n".join(f"# {line}" for line in KEY),
    "encrypted": "\n".join([KEY[0], "Proc-Type: 4,ENCRYPTED", "DEK-Info: DES,0A", "", *KEY[1:]]),
    "hunk without the end": "\n".join(f" {line}" for line in KEY[:4]),
    "hunk without the start": f"@@ -4,4 +4,5 @@ {KEY[2]}\n" + "\n".join(f" {x}" for x in KEY[3:]),
    "replaced": "\n".join(
        [KEY[0], *(f"-{x}" for x in private_key(1)[1:-1]), *(f"+{x}" for x in KEY[1:-1]), KEY[-1]]
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_private_key_is_blanked_line_by_line(layout):
    text = f"before()\n{LAYOUTS[layout]}\nafter()\n"
    result = redact(text)
    assert [line for line in KEY[1:-1] + private_key(1)[1:-1] if line[4:16] in result.text] == []
    assert {found.kind for found in result.found} == {"private key"}
    assert result.text.count("\n") == text.count("\n")
    assert result.text.startswith("before()\n")
    assert result.text.endswith("\nafter()\n")


@pytest.mark.parametrize(
    "code",
    [
        "token = settings.GITHUB_OAUTH2_ACCESS_TOKEN",
        "secret = load_secret_from_environment()",
        'API_KEY = "your-api-key-goes-here"',
        'TOKEN = "ASK_LLM_SESSION_TOKEN_V2"',
        "api_key: ${{ secrets.DEPLOY_API_KEY }}",
        "nextToken = previousContinuationToken",
        "password = request.form['password']",
        "password=hashed_password2",
        "password: Optional[str] = None",
        "def __init__(self, passwd: HTTPPasswordMgr | None = None): ...",
        "URL('http://someone:[secure]@example.org/')",
        f'PUBLIC_KEY = "{RANDOM}"',
        f'token_id = "{RANDOM}"',
        'STATES = ["pass", "fail(2/3)"]',
        "socks5h://<username>:<password>@proxy-host",
        "<label>Password</label><input/>",
        'SECRET_KEY = "%(application_secret)s"',
        "def sign(private_key: MLDSA44Ed25519PrivateKey):",
        'password = "${DATABASE_PASSWORD}"',
        "postgres://user:password@localhost/db",
        "postgres://postgres:postgres@localhost/db",
        "http://localhost:8080/@scope/package",
        'class="task-list-item-with-a-checkbox-2 disk-usage-over-the-last-24-hours"',
        'sha256 = "' + "9f86d081884c7d65" * 4 + '"',
        f'if pem.startswith("{KEY[0]}"):\n    return pem.removesuffix("{KEY[-1]}")',
    ],
)
def test_ordinary_code_is_left_alone(code):
    assert redact(code).text == code


@pytest.mark.parametrize("library", [trio, httpx, attr, attrs])
def test_the_source_of_well_known_libraries_is_unchanged(library):
    sources = {
        path: path.read_text()
        for path in Path(library.__file__).parent.rglob("*.py*")
        if path.suffix != ".pyc"
    }
    assert sources
    assert [path for path, text in sources.items() if redact(text).text != text] == []
    assert [path for path in sources if is_secret_file(str(path))] == []


@given(st.lists(st.sampled_from([*KEY, *(x for _, x, _ in made_up()), "\n", "-"]) | st.text()))
def test_lines_are_never_added_or_lost(pieces):
    text = "".join(pieces)
    assert redact(text).text.count("\n") == text.count("\n")


@pytest.mark.parametrize(
    "path",
    [
        *(".env", "api/.env.production", "prod.env", ".ENV", "certs/server.key", "a.pem.bak"),
        *("id_ed25519", "home/.ssh/config", ".aws/credentials", ".npmrc", "config/secrets.yml"),
        *("prod.tfvars", "service-account-shop.json", "deploy\\.netrc", ".kube/config"),
        *(".env.local", ".env.sh", ".env.production.sh", ".env.local.php", ".env.production.json"),
    ],
)
def test_secret_files_are_known_by_name(path):
    assert is_secret_file(path)


@pytest.mark.parametrize(
    "path",
    [
        *(
            ".env.example",
            "id_rsa.pub",
            "secrets.py",
            "src/env.ts",
            "keys.go",
            "credentials/view.js",
        ),
        *("src/.env.schema.ts", ".env.d.ts", ".env.mjs", ".env_loader.py", "lib/.env.config.RB"),
        *(".env-check.sh", ".env.test.go", "deploy/.ssh/rotate.py", ".env.schema.json"),
    ],
)
def test_code_about_secrets_is_not_a_secret_file(path):
    assert not is_secret_file(path)
