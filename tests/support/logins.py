"""Made-up subscriptions, in the files where the CLIs keep theirs."""

import base64
import json
import time


def sign_in_with_made_up_plans(world):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": int(time.time()) + 86400}).encode())
    token = f"e30.{claims.decode().rstrip('=')}.x"
    tokens = {"id_token": token, "access_token": token, "refresh_token": "made-up"}
    world.write(world.home / ".codex/auth.json", json.dumps({"tokens": tokens}))
    oauth = {"accessToken": "made-up", "expiresAt": 4 * 10**12, "scopes": ["user:inference"]}
    world.write(world.home / ".claude/.credentials.json", json.dumps({"claudeAiOauth": oauth}))
