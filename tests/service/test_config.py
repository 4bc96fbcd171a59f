"""config.toml: what it sets, what beats it, and what a mistake in it costs."""

import pytest

import askllm
from askllm.core.settings import Variable
from askllm.service.config.file import config_path, load_settings

ENDPOINT = '[providers.team]\nbase_url = "http://127.0.0.1:9/v1"\nmodel = "big"\n'


async def test_an_argument_beats_a_variable_which_beats_the_file(world, mock, configure):
    configure('provider = "grok"\n[providers.grok]\nmodel = "saved"\nreasoning_effort = "low"\n')
    async with world.connect() as llm:
        await llm.ask("hi")
    async with world.connect(ASK_GROK_MODEL="variable", ASK_GROK_REASONING_EFFORT="medium") as llm:
        await llm.ask("hi")
        await llm.ask("hi", model="argument", effort="xhigh")
    sent = [(request.model, request.body["reasoning"]["effort"]) for request in mock.asked("xai")]
    assert sent == [("saved", "low"), ("variable", "medium"), ("argument", "xhigh")]


def test_the_general_time_limit_variable_beats_a_saved_limit(world, configure):
    configure("[providers.codex]\ntimeout_seconds = 1.5\n")
    own = Variable("ASK_CODEX_TIMEOUT_MS", "", "9000")
    assert load_settings(world.env).time_limit(own)[0] == 1.5
    assert load_settings(world.env | {"GMCPT_TIMEOUT_MS": "4000"}).time_limit(own)[0] == 4


async def test_saved_defaults_reach_the_real_codex(world, mock, configure):
    world.install("codex")
    configure('[providers.codex]\nmodel = "saved-model"\nreasoning_effort = "low"\n')
    async with world.connect(ASK_LLM_WARM="off") as llm:
        await llm.ask("hi", provider="codex")
    [request] = mock.asked("openai")
    assert (request.model, request.body["reasoning"]["effort"]) == ("saved-model", "low")


async def test_saved_addresses_and_panel(world, mock, configure):
    del world.env["OLLAMA_HOST"], world.env["ASK_GROK_BASE_URL"]
    configure(
        f'version = 1\npanel = ["ollama:llama4:8b", "grok"]\n[providers.ollama]\n'
        f'base_url = "{mock.url}/v1/"\n[providers.grok]\nbase_url = "{mock.url}/v1"\n'
    )
    async with world.connect() as llm:
        assert llm.settings.mistakes == ()
        panel = await llm.ask_many("hi")
    assert [answer.model for answer in panel.answers] == ["llama4:8b", "grok-4.7"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("tail", ["/v1/", "/v1/chat/completions"])
async def test_windows_text_and_a_pasted_address(world, gateway, team, encoding, tail):
    path = team(url=gateway.url + tail)
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    async with world.connect() as llm:
        assert (await llm.ask("hi", provider="team")).text == "ok"
    assert gateway.requests[0].path == "/v1/chat/completions"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (ENDPOINT + "api = chat\n", "line 4"),
        ("version = 2\n" + ENDPOINT, "version 2, and this askllm reads 1. Upgrade askllm"),
        ('version = "new"\n' + ENDPOINT, "`version`"),
        (ENDPOINT + 'api = "soap"\n', '`providers.team.api` cannot be used. Set it to "chat" or'),
        (ENDPOINT + 'api_key = "gsk_s3cret"\n', "name that in `api_key_env`"),
        (ENDPOINT + 'api_key_env = "gsk_s3cret"\n', "`providers.team.api_key_env`"),
        (ENDPOINT + "api_key_env = gsk_s3cret\n", "line 4"),
        (ENDPOINT + "timeout_seconds = true\n", "`providers.team.timeout_seconds`"),
        (ENDPOINT + "temperature = 3\n", "from 0 to 2"),
        (ENDPOINT + "max_output_tokens = 1.5\n", "`providers.team.max_output_tokens`"),
        (ENDPOINT + 'panel = ["codex"]\n', "above the first [table]"),
        (ENDPOINT + ENDPOINT.replace("team", "Team"), "`providers.Team` is there twice"),
        (ENDPOINT.replace("base_url", "baseUrl"), "Did you mean `base_url`?"),
        (ENDPOINT.replace("http://", ""), "a whole address"),
        (ENDPOINT.replace(":9", ":port"), "a whole address"),
        (ENDPOINT.replace("//", "//me:gsk_s3cret@"), "no user or password"),
        (ENDPOINT.replace('model = "big"', ""), "`providers.team.model` is missing"),
    ],
)
async def test_a_mistake_stops_its_endpoint_and_no_built_in(world, configure, caplog, text, named):
    path = configure(text)
    async with world.connect() as llm:
        with pytest.raises(askllm.InvalidInputError) as caught:
            await llm.ask("hi", provider="team")
        assert (await llm.ask("hi", provider="grok")).text == "ok"
    for shown in (str(caught.value), caplog.text):
        assert str(path) in shown
        assert named in shown
        assert "s3cret" not in shown


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ('provider = "codx"', "provider"),
        ('provider = ["codex", "grok"]', "provider"),
        ("panel = [1]", "panel"),
        ('pannel = ["codex"]', "pannel"),
        ('"\\u001b[2J" = 1', "\\x1b[2J"),
        ('providers.codex.base_url = "http://x"', "providers.codex.base_url"),
        ('providers.codex.model = "--flag"', "providers.codex.model"),
        ('providers.gemini = "yes"', "providers.gemini"),
        ('providers."my gpu".model = "x"', "providers.my gpu"),
        ('providers.grok.harness = "post"', "providers.grok.harness"),
    ],
)
def test_a_bad_default_costs_only_itself(world, configure, line, key):
    path = configure(f'{line}\nproviders.grok.model = "kept"\n')
    settings = load_settings(world.env)
    [mistake] = settings.mistakes
    assert mistake.error.cause.startswith(f"{path}: `{key}` ")
    assert settings.saved == {"ASK_GROK_MODEL": "kept"}


async def test_a_host_and_a_terminal_both_show_a_mistake(world, configure):
    path = configure("\nprovider = grok\n")
    async with world.serve() as server:
        assert f"{path}, line 2" in (await server.call("ping")).text
    done = world.run("ask", "--provider", "grok", "hi")
    assert (done.returncode, done.stdout.strip()) == (0, "ok")
    assert done.stderr.count(f"{path}, line 2") == 1


def test_where_the_file_is(world, monkeypatch):
    def found(chosen):
        settings = load_settings(world.env | {"ASK_LLM_CONFIG": chosen})
        return dict(settings.saved) or " ".join(str(each.error) for each in settings.mistakes)

    monkeypatch.chdir(world.project)
    world.write("config.toml", 'provider = "codex"')
    assert found("") == ""
    assert "relative path" in found("config.toml")
    assert "does not exist" in found("~/mine/config.toml")
    world.write(world.home / "mine/config.toml", 'provider = "grok"')
    assert found("~/mine/config.toml") == found("~/mine") == {"ASK_LLM_PROVIDER": "grok"}
    assert config_path(load_settings(world.env)).is_relative_to(world.home)
