"""The addresses at which a vendor charges by the token, for endpoints.

genai-prices knows them too, but an answer must not wait for it to load. A test compares the two.
"""

from urllib.parse import urlsplit

from askllm.core.money import Payment

BY_HOST = {
    "api.anthropic.com": "anthropic",
    "api.arcee.ai": "arcee",
    "api.avian.io": "avian",
    "api.cerebras.ai": "cerebras",
    "api.cohere.ai": "cohere",
    "api.cohere.com": "cohere",
    "api.deepseek.com": "deepseek",
    "api.doubleword.ai": "doubleword",
    "api.fireworks.ai": "fireworks",
    "api.groq.com": "groq",
    "api.meta.ai": "meta",
    "api.mistral.ai": "mistral",
    "api.moonshot.ai": "moonshotai",
    "api.novita.ai": "novita",
    "api.openai.com": "openai",
    "api.perplexity.ai": "perplexity",
    "api.together.xyz": "together",
    "api.x.ai": "x-ai",
    "api.z.ai": "zai",
    "generativelanguage.googleapis.com": "google",
    "inference.baseten.co": "baseten",
    "oai.endpoints.kepler.ai.cloud.ovh.net": "ovhcloud",
    "open.bigmodel.cn": "zhipuai",
    "openrouter.ai": "openrouter",
}


def payment_at(url: str) -> Payment:
    """Any other address may be a gateway, even on this machine."""
    try:
        address = urlsplit(url)
    except ValueError:
        return Payment()
    vendor = BY_HOST.get(address.hostname or "")
    is_plan = "coding" in address.path.split("/")  # Z.ai serves its plans from the same host
    return Payment("metered", vendor) if vendor and not is_plan else Payment()


def is_gateway(url: object, vendor: str) -> bool:
    """Whether a CLI's setting for its address leads anywhere but to the vendor."""
    return bool(url) and payment_at(str(url)).vendor != vendor
