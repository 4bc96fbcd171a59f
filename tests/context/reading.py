"""A reader on a test's project."""

from askllm.context.reader import ProjectReader
from askllm.core.question import Question
from askllm.core.receipt import Receipt
from askllm.core.settings import Settings


class Reading:
    def __init__(self, world, workspace=None, own_rules=tuple, **more):
        question = Question(
            provider="codex", prompt="Look", workspace=workspace or world.project, **more
        )
        self.heard = []
        settings = Settings(world.env)
        self.reader = ProjectReader(settings, question, ("codex",), self.heard.append, own_rules)

    @classmethod
    async def of(cls, project, diff, **more):
        code = await project.collect(diff=diff)
        return cls(project.world, project.root, tree=code.compared, context=code.receipt, **more)

    @property
    def receipt(self):
        return self.reader.listed_in(Receipt(root=""))

    async def __call__(self, tool, **arguments):
        reply = await self.reader.call(tool, arguments)
        assert not reply.is_error, reply.text
        assert len(reply.text.encode()) <= 24_000
        return reply.text

    async def refusal(self, tool, **arguments):
        reply = await self.reader.call(tool, arguments)
        assert reply.is_error, reply.text
        assert "\n" not in reply.text
        assert "fault in askllm" not in reply.text
        return reply.text
