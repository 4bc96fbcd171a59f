"""The child process that holds the model: one request per line in, Ollama's reply format out.

It runs as a script and imports nothing of askllm. Inference cannot be interrupted from Python and
may exhaust memory, which is why it has a process to itself.
"""

import json
import os
import sys
from collections.abc import Iterator
from typing import Any


def answer(runner: Any, request: dict[str, Any]) -> Iterator[dict[str, Any]]:
    from mistralrs import ChatCompletionRequest

    schema = request.get("format")
    grammar = {"grammar": json.dumps(schema), "grammar_type": "json_schema"} if schema else {}
    chat = ChatCompletionRequest(
        model="default",
        messages=request["messages"],
        max_tokens=request["max_tokens"],
        temperature=0.0,
        repetition_penalty=1.1,  # small models loop when they always take the likeliest token
        stream=True,
        **grammar,
    )
    for chunk in runner.send_chat_completion_request(chat):
        choice = chunk.choices[0]
        reply: dict[str, Any] = {"message": {"content": choice.delta.content or ""}}
        if choice.finish_reason:
            reply |= {"done": True, "done_reason": choice.finish_reason}
        if chunk.usage:
            reply["prompt_eval_count"] = chunk.usage.prompt_tokens
            reply["eval_count"] = chunk.usage.completion_tokens
        yield reply


def main(model: str) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # the library logs to stdout
    from mistralrs import Runner, Which

    try:
        runner = Runner(which=Which.Plain(model_id=model))
    except BaseException as error:  # a Rust panic is no Exception
        report = {"message": f"{model} cannot be loaded: {error}", "code": "model_not_found"}
        print(json.dumps({"error": report}), file=replies)
        return
    for line in sys.stdin.buffer:
        if not line.strip():  # asks whether it still listens
            print(json.dumps({"done": True}), file=replies)
            continue
        try:
            for reply in answer(runner, json.loads(line)):
                print(json.dumps(reply), file=replies)
        except ValueError as error:
            words = str(error).partition(", perhaps")[0]
            report = {"message": words}
            if "Prompt sequence length" in words:
                report = {"message": f"the prompt is too long: {words}", "code": "413"}
            print(json.dumps({"error": report}), file=replies)


if __name__ == "__main__":
    main(sys.argv[1])
