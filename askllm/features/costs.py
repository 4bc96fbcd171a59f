"""What questions would cost, before any is asked."""

import time
from collections.abc import Iterable
from contextlib import suppress

from askllm.actors.billing import payment_for
from askllm.actors.call import seat_of
from askllm.actors.directory import Directory
from askllm.core.errors import AskError
from askllm.core.limits import IMAGE_TOKENS
from askllm.core.models import CLAUDE_ALIASES, GEMINI_ALIASES
from askllm.core.money import Bill, Charge, Cost, Payment
from askllm.core.panel import Seat
from askllm.core.question import Question
from askllm.system import prices

_BYTES_PER_TOKEN = 3  # of code with line numbers, roughly


def tokens_in(question: Question) -> int:
    size = len(question.prompt) + len(question.system) + len(question.form)
    return -(-size // _BYTES_PER_TOKEN) + len(question.images) * IMAGE_TOKENS


async def estimated_cost(directory: Directory, questions: Iterable[Question]) -> Cost:
    """Of what is sent. How much a model will read and write, nobody can say."""
    seats: dict[Seat, tuple[Payment, str]] = {}
    bills = []
    for question in questions:
        if (seat := seat_of(question)) not in seats:
            seats[seat] = await _terms(directory, question)
        payment, model = seats[seat]
        charge = Charge(model=model, input=tokens_in(question), output=0)
        bills.append(Bill(payment=payment, at=time.time(), charges=(charge,)))
    return await prices.cost_of(bills)


async def load_prices_for(directory: Directory, questions: Iterable[Question]) -> None:
    """So that the result need not wait for them."""
    for question in {seat_of(question): question for question in questions}.values():
        payment, _ = await _terms(directory, question)
        if payment.billing == "metered":
            await prices.load()


async def _terms(directory: Directory, question: Question) -> tuple[Payment, str]:
    with suppress(AskError):  # which the call itself would report
        provider = directory.find(question.provider, question.harness)
        models = await provider.models_for(question)
        model = question.model or provider.settings.text(models.default)
        usual = (CLAUDE_ALIASES | GEMINI_ALIASES).get(model.lower(), model)
        return payment_for(provider, question, model), usual
    return Payment(), ""
