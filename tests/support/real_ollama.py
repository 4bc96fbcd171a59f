"""A real Ollama server with a real, tiny model."""

import socket
import subprocess
import time
from contextlib import contextmanager

from tests.support.programs import TOOLS

MODEL = "smollm2:135m"
MODELS = TOOLS / "models" / "ollama"
IMPORTED = TOOLS / "models" / "ollama-imported"
MODELFILE = '''FROM ./model
TEMPLATE """{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop "<|im_end|>"
PARAMETER temperature 0
PARAMETER num_predict 400
PARAMETER num_thread 1
'''


@contextmanager
def serving(ollama, home, **settings):
    """Gives the environment of a client."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    env = {"HOME": str(home), "OLLAMA_MODELS": str(MODELS), "OLLAMA_NO_CLOUD": "1"}
    env |= {"OLLAMA_HOST": f"127.0.0.1:{address[1]}", "OLLAMA_NOPRUNE": "1"}
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        [ollama, "serve"], env=env | settings, stdout=quiet, stderr=quiet
    ) as server:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if probe.connect_ex(address) == 0:
                        break
                time.sleep(0.1)
            yield env
        finally:
            server.terminate()
