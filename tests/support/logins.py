"""Made-up subscriptions, in the files where the CLIs keep theirs."""

import json
import time

from tests.mock.vendors import ACCOUNT, FIRST_REFRESH_TOKEN, access_token
from tests.support import programs
from tests.support.world import KEYS

LOGIN_FILES = {"codex": ".codex/auth.json", "claude": ".claude/.credentials.json"}


def sign_in_with_made_up_plans(world, seconds=86_400):
    """A ChatGPT and a Claude login that expire in so many seconds."""
    token = access_token(seconds)
    tokens = {"id_token": token, "access_token": token, "account_id": ACCOUNT}
    tokens["refresh_token"] = FIRST_REFRESH_TOKEN
    chatgpt = {"tokens": tokens, "last_refresh": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
    world.write(world.home / LOGIN_FILES["codex"], json.dumps(chatgpt))
    oauth = {"accessToken": "made-up", "refreshToken": FIRST_REFRESH_TOKEN}
    oauth |= {"expiresAt": int(time.time() + seconds) * 1000, "subscriptionType": "pro"}
    oauth["scopes"] = ["user:inference", "user:profile"]
    world.write(world.home / LOGIN_FILES["claude"], json.dumps({"claudeAiOauth": oauth}))


def install_as_users_do(world, vendors):
    """The real codex and claude with no wrapper, key or address, so that they call `vendors`."""
    for name in LOGIN_FILES:
        (world.bin / name).symlink_to(programs.need(name))
    for name in (*KEYS, "ANTHROPIC_BASE_URL"):
        del world.env[name]
    world.env |= vendors.variables


def is_signed_in(world, vendors, name):
    """Whether the CLI has saved the one refresh token that still works."""
    return vendors.refresh_token in (world.home / LOGIN_FILES[name]).read_text()
