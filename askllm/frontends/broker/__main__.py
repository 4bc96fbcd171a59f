"""The broker, as a caller starts it on demand."""

from askllm.frontends.broker.server import run
from askllm.system import daemon

run(daemon.inherited())
