"""Whom the REPL talks to, and the slash commands that change it."""

from pathlib import Path

from attrs import Factory, define

from askllm.core.errors import InvalidInputError
from askllm.core.panel import Seat
from askllm.core.receipt import Browse
from askllm.core.requests import browse_argument
from askllm.frontends.cli.running import Connection
from askllm.frontends.results.usage import totals_text
from askllm.service.service import Service

COMMANDS = {
    "/help": "list these commands",
    "/provider": "NAME: switch to a provider or a seat; each keeps its session",
    "/providers": "list the providers that are ready",
    "/new": "forget this provider's session",
    "/session": "ID: continue that session",
    "/sessions": "show each provider's session",
    "/browse": "filtered or none: whether the model may read the project",
    "/usage": "show the calls and tokens so far",
    "/clear": "clear the screen",
    "/quit": "leave; so does Ctrl-D",
    "/exit": "the same as /quit",
}


async def ready_in(service: Service, workspace: Path | None) -> list[str]:
    return [found.provider for found in await service.readiness(workspace) if not found.obstacle]


@define
class State:
    connection: Connection
    ready: list[str]
    seat: Seat
    workspace: Path | None
    browse: Browse | None = None
    sessions: dict[str, str] = Factory(dict)

    @property
    def route(self) -> str:
        """What a session belongs to. It outlives a change of model."""
        return str(Seat(self.seat.provider, self.seat.harness))

    async def obey(self, command: str, argument: str) -> str:
        """What to print in reply."""
        match command:
            case "/help":
                return "\n".join(f"{name:<11} {meaning}" for name, meaning in COMMANDS.items())
            case "/provider":
                return await self._switch(argument)
            case "/providers":
                self.ready = await ready_in(await self.connection.service(), self.workspace)
                names = dict.fromkeys([*self.ready, self.route])
                return "\n".join(f"{'*' if name == self.route else ' '} {name}" for name in names)
            case "/new":
                self.sessions.pop(self.route, None)
                return f"The next prompt starts a new session with {self.route}."
            case "/session" if argument:
                self.sessions[self.route] = argument
                return f"The next prompt continues session {argument} with {self.route}."
            case "/session":
                return "Give the session's id: /session ID"
            case "/sessions":
                names = dict.fromkeys([*self.ready, *self.sessions])
                return "\n".join(f"{name}: {self.sessions.get(name, 'none')}" for name in names)
            case "/browse":
                self.browse = browse_argument(argument)
                return f"Browsing is {self.browse or 'as each provider has it by default'}."
            case "/usage":
                return totals_text(self.connection.totals)
        return f"{command[:80]} is no command; /help lists them."

    async def _switch(self, name: str) -> str:
        choices = f"Choose from {', '.join(self.ready)}."
        if not name:
            return choices
        service = await self.connection.service()
        try:
            seat = service.parse_seat(name)
        except InvalidInputError:
            return f"{name[:80]} is no provider. {choices}"
        obstacle = await service.obstacle(seat, self.workspace)
        if obstacle and not (seat.model and obstacle.kind == "model"):  # it probes the default one
            return f"{seat} is not ready: {obstacle} {choices}"
        self.seat = seat
        return f"Now asking {seat}."
