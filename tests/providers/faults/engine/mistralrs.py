"""In place of the inference library, inside the embedded model's real engine process."""

import importlib.util
import os
import sys
from types import SimpleNamespace

_file = os.path.join(os.path.dirname(os.path.dirname(__file__)), "faulty_cli.py")
_spec = importlib.util.spec_from_file_location("faulty_cli", _file)
faulty_cli = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(faulty_cli)

ChatCompletionRequest = SimpleNamespace
Which = SimpleNamespace(Plain=SimpleNamespace)


class Runner:
    def __init__(self, which):
        # The engine has moved its replies off stdout, where the faults are written.
        self._replies = sys._getframe(1).f_locals["replies"].fileno()

    def send_chat_completion_request(self, chat):
        os.dup2(self._replies, 1)
        os.dup2(2, self._replies)  # so that a fault can close the pipe
        faulty_cli.perform(
            chat.messages[-1]["content"],
            lambda piece, whole: [{"message": {"content": piece}}],
            lambda whole, counts: [{"done": True, "prompt_eval_count": counts["input_tokens"]}],
        )
        os.dup2(1, self._replies)
        return []
