"""A call's bill, from what its attempts reported."""

from contextlib import suppress

from attrs import evolve

from askllm.core.errors import AskError, BadOutputError, TimedOutError
from askllm.core.money import Bill, Charge, Payment
from askllm.core.question import Question
from askllm.providers import events
from askllm.providers.base import Provider, Spec
from askllm.providers.transcript import Transcript

# After these the tokens are unknown. Other failures turn a call down before it costs any.
WORKED_IN_VAIN = (TimedOutError, BadOutputError)


def payment_for(provider: Provider, question: Question, model: str | None) -> Payment:
    with suppress(AskError):  # a config that cannot be read, which the call itself reports
        return provider.payment(question, model)
    return Payment()


def with_attempt(
    bill: Bill, spec: Spec, model: str, transcript: Transcript, *, was_turned_down: bool
) -> Bill:
    requests = transcript.requests
    model = "" if transcript.model and transcript.model.is_one_of_several else model
    charges = [_charge(spec, model, tokens) for tokens in requests]
    if isinstance(transcript.ending, events.Finished):
        is_counted = transcript.round_tokens != events.Tokens()
    else:
        is_counted = was_turned_down and not (transcript.text or transcript.calls)
    return evolve(
        bill,
        charges=(*bill.charges, *charges),
        is_whole=bill.is_whole
        and is_counted
        and not transcript.lacks_counts
        and all(None not in (tokens.input, tokens.output) for tokens in requests),
    )


def _charge(spec: Spec, model: str, tokens: events.Tokens) -> Charge:
    cached, written = tokens.cached or 0, tokens.written or 0
    sent = (tokens.input or 0) + (cached + written) * spec.counts_cache_apart
    said = (tokens.output or 0) + (tokens.thinking or 0) * spec.counts_thinking_apart
    if tokens.input and tokens.total:  # which tells, of servers that share a format and differ
        said = max(said, tokens.total - sent)
    return Charge(
        model=model.partition("/")[2] if spec.prefixes_vendor else model,
        input=sent,
        output=said,
        cached=cached,
        written=written,
        written_for_an_hour=tokens.written_for_an_hour or 0,
        may_be_sum=bool(spec.program),
    )
