"""The Python API, with a view of its insides."""

import contextlib
from functools import partial

from askllm.core.requests import AskRequest, Caller, Host
from askllm.service.client import Client
from askllm.service.service import open_service
from askllm.system.tasks import gather


class Insider(Client):
    def __init__(self, service):
        super().__init__(service)
        self.service = service
        self.history = service.history
        self.settings = service.settings
        self.router = AskingRouter(service._backend.router)

    async def submit(self, prompt, *, host=None, **fields):
        """A job, without waiting for it. Only a `host`'s calls are joined."""
        caller = Caller.here(host=host and Host(host))
        return await self.service.submit(AskRequest(prompt=prompt, **fields), caller)

    async def run(self, request):
        return await self.service.run(request, Caller.here())


class AskingRouter:
    """The router, for a `Question` that no request makes."""

    def __init__(self, router):
        self._router = router

    def __getattr__(self, name):
        return getattr(self._router, name)

    async def ask(self, question, listener=None):
        return (await self._router.consult(question, listener)).unwrap()

    async def fan_out(self, questions):
        return await gather(partial(self._router.consult, question) for question in questions)


@contextlib.asynccontextmanager
async def connect(**options):
    async with open_service(**options) as service:
        yield Insider(service)
