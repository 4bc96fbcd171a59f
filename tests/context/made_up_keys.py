"""Keys in the shapes that vendors issue, put together at run time so that none is committed."""

import random
import string

ALNUM = string.ascii_letters + string.digits
URLSAFE = ALNUM + "_-"
BASE64 = ALNUM + "+/"
HEX = "0123456789abcdef"
UPPER = string.ascii_uppercase + string.digits


def made_up(seed: int = 0) -> list[tuple[str, str, str]]:
    """The kind, a line of code, and the part of that line which must not be sent."""
    rng = random.Random(seed)

    def noise(length: int, alphabet: str = ALNUM) -> str:
        return "".join(rng.choices(alphabet, k=length))

    shapes = [
        ("Anthropic API key", "sk-ant-api03-%s", noise(93, URLSAFE)),
        ("OpenRouter API key", "sk-or-v1-%s", noise(64, HEX)),
        ("OpenAI API key", "sk-proj-%s", noise(156, URLSAFE)),
        ("API key", "sk-%s", noise(48)),
        ("API key", "sk-%s", noise(32, HEX)),
        ("xAI API key", "xai-%s", noise(80)),
        ("Groq API key", "gsk_%s", noise(52)),
        ("Perplexity API key", "pplx-%s", noise(48)),
        ("Hugging Face token", "hf_%s", noise(34, string.ascii_letters)),
        ("Replicate token", "r8_%s", noise(37)),
        ("Google API key", "AIza%s", noise(35, URLSAFE)),
        ("Google OAuth secret", "GOCSPX-%s", noise(28, URLSAFE)),
        ("Google OAuth token", "ya29.%s", noise(120, URLSAFE)),
        ("AWS access key", "AKIA%s", noise(16, UPPER)),
        ("Azure storage key", "AccountName=shop;AccountKey=%s==", noise(86, BASE64)),
        ("DigitalOcean token", "dop_v1_%s", noise(64, HEX)),
        ("GitHub token", "ghp_%s", noise(36)),
        ("GitHub token", "github_pat_%s", f"{noise(22)}_{noise(59)}"),
        ("GitLab token", "glpat-%s", noise(20, URLSAFE)),
        ("npm token", "npm_%s", noise(36)),
        ("PyPI token", "pypi-AgE%s", noise(150, URLSAFE)),
        ("RubyGems key", "rubygems_%s", noise(48, HEX)),
        ("Docker Hub token", "dckr_pat_%s", noise(27, URLSAFE)),
        ("Slack token", "xoxb-%s", f"{noise(12, string.digits)}-{noise(24)}"),
        ("Slack webhook", "https://hooks.slack.com/services/%s", f"T0{noise(9)}/B0/{noise(24)}"),
        ("Discord webhook", "https://discord.com/api/webhooks/%s", f"{10**17}/{noise(68)}"),
        ("Telegram bot token", "7204918355:AA%s", noise(33, URLSAFE)),
        ("Stripe key", "sk_live_%s", noise(99)),
        ("Square token", "sq0atp-%s", noise(22, URLSAFE)),
        ("Shopify token", "shpat_%s", noise(32, HEX)),
        ("SendGrid key", "SG.%s", f"{noise(22, URLSAFE)}.{noise(43, URLSAFE)}"),
        ("Twilio key", "SK%s", noise(32, HEX)),
        ("Mailgun key", "key-%s", noise(32, HEX)),
        ("Atlassian token", "ATATT3%s", noise(186, URLSAFE)),
        ("Linear key", "lin_api_%s", noise(40)),
        ("Notion token", "ntn_%s", noise(46)),
        ("Postman key", "PMAK-%s", f"{noise(24, HEX)}-{noise(34, HEX)}"),
        ("Databricks token", "dapi%s", noise(32, HEX)),
        ("Supabase key", "sbp_%s", noise(40, HEX)),
        ("Sentry token", "sntryu_%s", noise(64, HEX)),
        ("Grafana token", "glsa_%s", f"{noise(32)}_{noise(8, HEX)}"),
        ("Vault token", "hvs.%s", noise(90, URLSAFE)),
        ("Doppler token", "dp.pt.%s", noise(43)),
        ("Tailscale key", "tskey-auth-%s", f"{noise(12)}-{noise(32)}"),
        ("age secret key", "AGE-SECRET-KEY-1%s", noise(58, UPPER)),
        ("JSON web token", "eyJhbGciOiJIUzI1NiJ9.eyJ%s", f"{noise(40)}.{noise(43, URLSAFE)}"),
        ("private key in Base64", "LS0tLS1CRUdJTiBSU0EgUFJJ%s", noise(200, BASE64)),
        ("password in a URL", "postgres://shop:%s@db.internal/shop", noise(12)),
    ]
    lines = [(kind, f'connect("{shape % secret}")', secret) for kind, shape, secret in shapes]
    named = [
        ("secret value", "aws_secret_access_key = %s", noise(40, BASE64)),
        ("secret value", '"clientSecret": "%s",', noise(32)),
        ("secret value", "export DATADOG_API_KEY=%s", noise(32, HEX)),
        ("secret value", "curl -H 'Authorization: Bearer %s'", noise(40)),
        ("password", 'db_password = "%s"', f"{noise(8)}!7"),
        ("password", "POSTGRES_PASSWORD: %s", f"{noise(4)}4#{noise(6)}"),
    ]
    return lines + [(kind, shape % secret, secret) for kind, shape, secret in named]


def private_key(seed: int = 0, label: str = "RSA PRIVATE KEY") -> list[str]:
    rng = random.Random(seed)
    body = ["M" + "".join(rng.choices(BASE64, k=length - 1)) for length in (64, 64, 64, 64, 22)]
    return [f"-----BEGIN {label}-----", *body[:-1], body[-1] + "==", f"-----END {label}-----"]
