"""The reader on the HTTP routes: each format's whole loop, against a server that is scripted."""

import base64
import json

import pytest

import askllm
from askllm.core.reader import INSTRUCTIONS
from askllm.providers.tool_loop import MOST_CALLS, MOST_ROUNDS
from tests.mock.gateway import DONE, USAGE, Canned, answer, chunk, event, refusal
from tests.support.planted import ORDINARY, leaked, plant

FORMATS = ["chat", "responses", "xai", "ollama"]
READ = ("project_read", {"path": "src/pay.py"})
CLEAN = json.dumps({"findings": [], "summary": "Sound."})
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


class Route:
    def __init__(self, world, gateway, team, name):
        self.world, self.gateway, self.name = world, gateway, name
        self.seat = {"xai": "grok", "ollama": "ollama"}.get(name, "team")
        team('api = "responses"\n' if name == "responses" else "")
        world.env |= {"ASK_GROK_BASE_URL": gateway.url, "OLLAMA_HOST": gateway.url}
        world.env |= {"ASK_OLLAMA_MODEL": "m", "ASK_LLM_BROWSE": "filtered"}
        world.write("src/pay.py", f"{ORDINARY} = 1\n")
        self.ollama_has()

    def ollama_has(self, capabilities=("tools", "vision"), limit=262_144, loaded=131_072):
        details = {"capabilities": capabilities, "model_info": {"m.context_length": limit}}
        running = {"models": [{"name": "m", "context_length": loaded}]}
        pages = {"show": details | {"system": "Be brief."}, "ps": running, "tags": running}
        self.gateway.pages = {f"/api/{name}": Canned(json.dumps(pages[name])) for name in pages}

    def says(self, text="", *calls, capped=False, counted=11):
        """Queues a reply, whose calls have no ids."""
        if self.name == "ollama":
            made = [{"function": {"name": name, "arguments": given}} for name, given in calls]
            ending = {"done": True, "done_reason": "length" if capped else "stop"}
            lines = [{"message": {"content": text, "thinking": "pondered", "tool_calls": made}}]
            lines.append(ending | {"prompt_eval_count": counted, "eval_count": 3})
            return self.sends(Canned("".join(json.dumps(line) + "\n" for line in lines)))
        made = [{"name": name, "arguments": json.dumps(given)} for name, given in calls]
        if self.name == "chat":
            body = chunk(reasoning_content="pond") + chunk(text, reasoning_content="ered")
            body += "".join(chunk(tool_calls=[{"function": each}]) for each in made)
            body += chunk(finish="length" if capped else "tool_calls" if calls else "stop")
            return self.sends(Canned(body + event(usage=USAGE | {"prompt_tokens": counted}) + DONE))
        items = [{"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "pondered"}]
        items += [{"type": "function_call", **each} for each in made]
        body = event(type="response.output_text.delta", delta=text)
        body += "".join(event(type="response.output_item.done", item=item) for item in items)
        whole = {"output": items, "usage": {"input_tokens": counted, "output_tokens": 3}}
        whole["incomplete_details"] = {"reason": "max_output_tokens"} if capped else None
        kind = "response.incomplete" if capped else "response.completed"
        return self.sends(Canned(body + event(type=kind, response=whole)))

    def sends(self, *replies):
        self.gateway.replies += replies

    def asked(self):
        return [each for each in self.gateway.requests if each.path not in self.gateway.pages]

    @property
    def bodies(self):
        return [each.body for each in self.asked()]

    def messages(self, number):
        body = self.bodies[number]
        return body.get("messages") or body["input"]

    def results(self, number):
        found = [each for each in self.messages(number) if each.get("role") in ("tool", None)]
        return [text for each in found if (text := each.get("content") or each.get("output"))]

    async def ask(self, prompt="Why?", **options):
        async with self.world.connect() as llm:
            return await llm.ask(prompt, provider=self.seat, **options)

    async def review(self):
        del self.world.env["ASK_LLM_BROWSE"]
        async with self.world.connect() as llm:
            return await llm.review(files=["src/pay.py"], providers=[self.seat])


@pytest.fixture(params=FORMATS)
def route(request, world, gateway, team):
    return Route(world, gateway, team, request.param)


def only(*names):
    return pytest.mark.parametrize("route", names, indirect=True)


def has_schema(body):
    return bool(body.keys() & {"format", "response_format", "text"})


async def test_a_model_reads_the_project_and_none_of_its_secrets(world, route):
    calls = [(f"project_{tool}", arguments) for tool, arguments in plant(world)]
    world.write("AGENTS.md", "Prefer small functions.\n")
    route.says("Let me look.", *calls[:-1])
    route.says("<think>hm</think>One more.", calls[-1])
    route.says("<think>so</think>Because.")
    route.says("Still.")
    got = await route.ask(session_id="")
    assert (got.text, got.status, got.warnings) == ("Because.", "complete", ())
    assert (got.usage.input_tokens, got.usage.output_tokens) == (33, 9)
    assert got.context.browse == "filtered"
    assert "src/pay.py" in [each.path for each in got.context.read]
    assert ".env" in [each.path for each in got.context.refused]

    assert leaked(route) == set()
    assert len(route.results(2)) == len(calls)
    assert ORDINARY in route.results(2)[-1]
    assert json.dumps(route.bodies[2]).count("pondered") == 2
    ids = [each.get("tool_call_id") or each.get("call_id") for each in route.messages(2)]
    assert len(set(ids) - {None}) == len(calls)
    names = [tool.get("function", tool)["name"] for tool in route.bodies[0]["tools"]]
    assert names == ["project_read", "project_search", "project_list", "project_history"]
    system, question = route.messages(0)
    assert INSTRUCTIONS in system["content"]
    assert "Prefer small functions." in system["content"]
    assert system["content"].startswith("Be brief.") == (route.name == "ollama")
    assert question == {"role": "user", "content": "Why?"}

    if route.name != "xai":  # which has no sessions
        await route.ask("And?", session_id=got.session_id)
        assert [each["content"] for each in route.messages(3)[1:]] == ["Why?", "Because.", "And?"]


async def test_other_calls_offer_no_tools(world, route):
    del world.env["ASK_LLM_BROWSE"]
    world.write("AGENTS.md", "Prefer small functions.\n")
    route.says("Because.")
    await route.ask()
    assert not route.bodies[0].keys() & {"tools", "include"}
    assert route.messages(0) in ("Why?", [{"role": "user", "content": "Why?"}])


@pytest.mark.parametrize("answers", [True, False])
async def test_after_the_last_round_the_model_must_answer(route, answers):
    for _ in range(MOST_ROUNDS + (not answers)):
        route.says("No defects so far.", READ)
    route.says("Because.")
    if answers:
        got = await route.ask()
        assert got.text == "Because."
        assert f"all {MOST_ROUNDS} rounds" in got.warnings[0]
    else:
        with pytest.raises(askllm.BadOutputError, match="called a tool instead of answering"):
            await route.ask()
    assert ["tools" in body for body in route.bodies] == [True] * MOST_ROUNDS + [False]
    assert json.dumps(route.bodies[-1]).count(ORDINARY) == 1


async def test_calls_that_cannot_run_get_an_error(route):
    route.says("", ("rm -rf", {}), ("project_read", ["src"]), *[READ] * MOST_CALLS)
    route.says("Because.")
    got = await route.ask()
    unknown, broken, *read = route.results(1)
    assert "no such tool" in unknown
    assert "JSON object" in broken
    assert len(read) == MOST_CALLS - 2
    assert f"first {MOST_CALLS} calls" in read[-1]
    assert f"over {MOST_CALLS} tool calls" in got.warnings[0]


async def test_a_call_that_is_capped_is_not_run(route):
    route.says("Let me look.", READ, capped=True)
    route.says("Because.")
    got = await route.ask()
    assert (got.text, got.status, got.context.read) == ("Because.", "complete", ())
    assert "cut off" in got.warnings[0]


@only("chat")
@pytest.mark.parametrize("then", ["break", "hang"])
async def test_commentary_before_a_broken_call_is_no_partial_answer(route, then):
    begun = {"index": 0, "function": {"name": "project_read", "arguments": '{"pa'}}
    route.sends(Canned(chunk("No defects.") + chunk(tool_calls=[begun]), then=then))
    with pytest.raises(askllm.TimedOutError if then == "hang" else askllm.UnavailableError):
        await route.ask(timeout=0.5 if then == "hang" else None)


@only("chat")
async def test_pieces_are_joined_and_signatures_go_back(route):
    def piece(index, arguments, name=None, **more):
        function = {"name": name, "arguments": arguments}
        return chunk(tool_calls=[{"index": index, "function": function, **more}])

    def thought(**fields):
        return chunk(reasoning_details=[{"type": "reasoning.text", "index": 0, **fields}])

    signed = {"google": {"thought_signature": "abc"}}
    body = thought(text="so ") + thought(text="then") + thought(signature="xyz")
    body += piece(0, "", "project_read", id="a", extra_content=signed)
    body += piece(1, '{"path":', "project_read", id="a") + piece(0, '{"path": "src/')
    body += piece(0, 'pay.py"}') + piece(1, '"\ud83c', "project_read") + chunk(finish="stop")
    whole = {"id": "b", "function": {"name": "project_read", "arguments": READ[1]}}
    unstreamed = {"choices": [{"message": {"tool_calls": [whole]}, "finish_reason": "tool_calls"}]}
    route.sends(Canned(body + DONE), refusal(429, "wait", retry_after="0"))
    route.sends(Canned(json.dumps(unstreamed)), answer("Because."))
    assert (await route.ask()).text == "Because."
    said = route.messages(1)[2]
    good, bad = said["tool_calls"]
    assert (good["id"], good["extra_content"]) == ("a", signed)
    assert (bad["id"], bad["function"]["arguments"]) == ("ask000001", "{}")
    [detail] = said["reasoning_details"]
    assert (detail["text"], detail["signature"]) == ("so then", "xyz")
    assert [ORDINARY in text for text in route.results(3)] == [True, False, True]


@only("chat")
@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, '"auto" tool choice requires --enable-auto-tool-choice to be set'),
        (404, "No endpoints found that support tool use."),
        (500, "tools param requires --jinja flag"),
        (422, "Extra inputs are not permitted"),
    ],
)
async def test_a_server_that_takes_no_tools_still_answers(route, status, words):
    route.sends(refusal(status, words), answer("Because."))
    got = await route.ask()
    assert (got.text, got.context.browse) == ("Because.", "none")
    assert "read nothing" in got.warnings[0]
    assert words.removesuffix(".") in got.warnings[0]
    assert "project" not in json.dumps(route.bodies[1])


@only("chat")
async def test_a_template_without_a_system_role_gets_the_guide_too(world, route):
    world.write("AGENTS.md", "Prefer small functions.\n")
    route.sends(*[refusal(400, "System role not supported")] * 2, answer("Because."))
    assert (await route.ask()).text == "Because."
    [message] = route.messages(2)
    assert "Prefer small functions." in message["content"]


@only("xai")
async def test_a_model_that_does_not_reason_keeps_its_tools(route):
    route.sends(refusal(400, "Encrypted content is not supported with this model."))
    route.says("Because.")
    assert (await route.ask()).warnings == ()
    assert route.bodies[0]["include"] == ["reasoning.encrypted_content"]
    assert route.bodies[1].keys() & {"include", "tools"} == {"tools"}


@only("chat", "ollama")
async def test_a_call_that_is_written_as_text_is_run(route):
    route.says("```json\n" + json.dumps({"name": READ[0], "parameters": READ[1]}) + "\n```")
    route.says("<function=project_list>\n</function>")
    route.says("Because.")
    got = await route.ask()
    assert ORDINARY in route.results(1)[0]
    assert got.text == "Because."
    assert "could not be read" in got.warnings[0]


async def test_a_review_in_form_takes_one_request(route):
    route.says(CLEAN)
    await route.review()
    [body] = route.bodies
    assert "tools" in body
    assert not has_schema(body)


async def test_a_review_in_prose_is_asked_for_again_with_the_schema(world, route):
    world.write("src/other.py", "x = 1\n")
    route.says("", ("project_read", {"path": "src/other.py"}))
    route.says("It looks sound.")
    route.says(CLEAN)
    review = await route.review()
    shapes = [("tools" in body, has_schema(body)) for body in route.bodies]
    assert shapes == [(True, False), (True, False), (False, True)]
    assert "Sound." in repr(review)
    assert "src/other.py" in repr(review.seats[0])


@only("chat")
@pytest.mark.parametrize("is_silent", [False, True])
async def test_what_overflows_an_unknown_window_is_cut(world, route, is_silent):
    world.write("big.txt", "some more words here\n" * 500)
    route.says("", ("project_read", {"path": "big.txt"}))
    too_long = answer("A guess.") if is_silent else refusal(400, "maximum context length is 2048")
    route.sends(too_long, too_long)
    route.says("Because.", counted=2000)
    got = await route.ask()
    assert got.text == "Because."
    assert "Not all that it had read" in got.warnings[1]
    whole, half = (route.messages(number)[0]["content"] for number in (2, 3))
    assert half.startswith("Why?")
    assert 0 < half.count("some more") < whole.count("some more")


@only("ollama")
@pytest.mark.parametrize(
    ("limit", "loaded", "windows"),
    [(8192, 8192, {8192}), (262_144, 4096, {4096, 32_768}), (262_144, 65_536, {65_536})],
)
async def test_reading_stops_before_ollamas_window_is_full(world, route, limit, loaded, windows):
    route.ollama_has(limit=limit, loaded=loaded)
    for number in range(MOST_CALLS):
        world.write(f"{number}.txt", f"some more words here in {number}\n" * 600)
    route.says("", *[("project_read", {"path": f"{number}.txt"}) for number in range(MOST_CALLS)])
    route.says("Because.")
    got = await route.ask()
    assert "no room for more" in got.warnings[0]
    assert len(got.context.read) < MOST_CALLS
    assert {body["options"]["num_ctx"] for body in route.bodies} == windows
    assert max(windows) / 2 < len(route.messages(1)[0]["content"]) / 3 < max(windows) - 1500


async def test_an_image_reaches_the_model_unless_it_is_refused(world, route):
    world.write("logo.png", PNG)
    route.says("", ("project_read", {"path": "logo.png"}))
    route.sends(refusal(400, "this model takes only text"))
    route.says("Because.")
    got = await route.ask()
    shown = [base64.b64encode(PNG).decode() in json.dumps(body) for body in route.bodies]
    assert shown == [False, True, False]
    assert "tools" in route.bodies[2]
    assert "refused an image" in got.warnings[0]


async def test_the_real_ollama_answers_with_a_model_that_takes_no_tools(world, ollama_server):
    async with world.connect(ASK_LLM_BROWSE="filtered", **ollama_server) as llm:
        got = await llm.ask("What is the capital of France? One sentence.", provider="ollama")
    assert "Paris" in got.text
    assert got.warnings == ("The model read nothing of the project: smollm2:135m takes no tools.",)
    assert got.context.browse == "none"


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_so_does_its_openai_api(world, ollama_server, configure, api):
    url = f"http://{ollama_server['OLLAMA_HOST']}/v1"
    configure(
        f'[providers.own]\nbase_url = "{url}"\nmodel = "smollm2:135m"\napi = "{api}"\n'
        "temperature = 0\n"  # this API ignores the model's own
    )
    async with world.connect(ASK_LLM_BROWSE="filtered") as llm:
        got = await llm.ask("What is the capital of France? One sentence.", provider="own")
    assert "Paris" in got.text
    assert "does not support tools" in got.warnings[0]
