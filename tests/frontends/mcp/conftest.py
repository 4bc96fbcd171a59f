"""Each test here that has a world runs twice: on a server of its own, and through the broker."""

import pytest

_PASSED = pytest.StashKey[bool]()
_NO_SERVER = "it starts no server"
_OWN_VIEW = "its view is the tests' own, and the broker serves only askllm's"
_ONCE = {
    "test_the_panel_variable_names_the_seats": _NO_SERVER,
    "test_the_embedded_model_sits_on_a_default_panel_only_alone": _NO_SERVER,
    "test_a_link_counts_as_where_it_leads": _NO_SERVER,
    "test_private_folders_are_refused_even_as_extra_roots": _NO_SERVER,
    "test_what_is_no_folder_of_the_project_is_refused": _NO_SERVER,
    "test_a_bug_in_a_tool_is_a_typed_error_and_the_server_goes_on": _OWN_VIEW,
    "test_every_schema_is_accepted_and_a_call_answered": _OWN_VIEW,
    "test_an_askllm_under_a_provider_consults_nobody": "such a server never uses the broker",
}


def pytest_generate_tests(metafunc):
    if "world" in metafunc.fixturenames and metafunc.function.__name__ not in _ONCE:
        metafunc.parametrize("route", ["alone", "broker"], indirect=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    yield
    item.stash[_PASSED] = True


@pytest.fixture(autouse=True)
def route(request):
    if getattr(request, "param", "alone") == "alone":
        yield
        return
    world = request.getfixturevalue("world")
    world.must_keep_broker = True
    with world.broker() as broker:
        yield
    if request.node.stash.get(_PASSED, False):  # one that was skipped has served nobody
        assert broker.hosts_served
