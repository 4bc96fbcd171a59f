"""The Python API, for tests."""

import askllm

connect = askllm.connect
