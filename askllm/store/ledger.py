"""What every call cost. It holds counts alone, so it can outlast the jobs."""

import contextlib
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, get_args

import trio
from attrs import astuple, fields

from askllm.core.money import Bill, Billing, Cost, Payment
from askllm.core.text import well_formed
from askllm.core.totals import Tally, Totals
from askllm.store import codec
from askllm.store.database import Database, StoreError
from askllm.system import prices

DAYS_KEPT = 90
_GATHER_SECONDS = 0.1  # keeps the write out of the way of the answer that is on its way out
_COUNTS = [field.name for field in fields(Tally)]
_LARGEST = 2**40  # a provider's count is its own word, and a sum must fit in 64 bits
_UNDAMAGED = " AND ".join(
    [f"typeof({name}) = 'integer' AND {name} BETWEEN 0 AND {_LARGEST}" for name in _COUNTS]
    + [f"typeof({name}) = 'text'" for name in ("provider", "model")]
    + ["typeof(at) = 'real'"]
)


class Ledger:
    def __init__(self, database: Database, now: Callable[[], float] = time.time) -> None:
        self._database = database
        self._now = now
        self._unwritten: list[tuple[object, ...]] = []
        self._news = trio.Event()

    def note(self, provider: str, model: str, tally: Tally, bill: Bill | None = None) -> None:
        counts = (min(max(count, 0), _LARGEST) for count in astuple(tally))
        billing = bill and (bill.payment.billing or "unknown")
        kept = codec.encode(bill) if billing == "metered" else None
        self._unwritten.append((self._now(), provider, well_formed(model), billing, kept, *counts))
        self._news.set()

    async def run(self) -> None:
        """Write down what is noted, until cancelled. `flush` then writes the rest."""
        while True:
            await self._news.wait()
            await trio.sleep(_GATHER_SECONDS)
            self._news = trio.Event()
            await self.flush()

    async def since(self, seconds: float) -> dict[tuple[str, str], Tally]:
        """By provider and model, the most used first."""
        await self.flush()
        query = f"""SELECT provider, model, {", ".join(f"sum({name})" for name in _COUNTS)}
            FROM usage WHERE at > ? AND {_UNDAMAGED}
            GROUP BY provider, model ORDER BY 3 DESC, 1, 2"""
        start = self._now() - min(seconds, DAYS_KEPT * 24 * 3600)
        rows = await self._database.read(lambda db: db.execute(query, (start,)).fetchall())
        return {(provider, model): Tally(*counts) for provider, model, *counts in rows}

    async def costs(self, seconds: float) -> dict[tuple[str, str], Cost]:
        """By provider and model. Bills are priced now, each at the prices of its own date."""
        await self.flush()
        query = f"""SELECT provider, model, billing, bill, count(*) FROM usage
            WHERE at > ? AND {_UNDAMAGED}
                AND (billing NOTNULL OR calls + input_tokens + input_unknown > 0)
            GROUP BY provider, model, billing, bill"""
        start = self._now() - min(seconds, DAYS_KEPT * 24 * 3600)

        def read(db: sqlite3.Connection) -> dict[tuple[str, str], list[Bill]]:
            bills = defaultdict[tuple[str, str], list[Bill]](list)
            for provider, model, billing, kept, count in db.execute(query, (start,)):
                bills[provider, model] += [_bill(billing, kept)] * count
            return bills

        found = await self._database.read(read)
        return {key: await prices.cost_of(bills) for key, bills in found.items()}

    async def clear(self) -> None:
        self._unwritten = []
        await self._database.write(lambda db: db.execute("DELETE FROM usage").rowcount)

    async def flush(self) -> None:
        rows, self._unwritten = self._unwritten, []

        def write(db: sqlite3.Connection) -> None:
            columns = ["at", "provider", "model", "billing", "bill", *_COUNTS]
            marks = ", ".join("?" * len(columns))
            db.executemany(f"INSERT INTO usage ({', '.join(columns)}) VALUES ({marks})", rows)
            db.execute("DELETE FROM usage WHERE at <= ?", (self._now() - DAYS_KEPT * 24 * 3600,))

        if rows:  # a store that cannot be written is reported with the job
            with trio.CancelScope(shield=True), contextlib.suppress(StoreError):
                await self._database.write(write)


def _bill(billing: Any, kept: Any) -> Bill:
    if billing != "metered":
        return Bill(payment=Payment(billing if billing in get_args(Billing) else None), at=0)
    with contextlib.suppress(ValueError):
        if isinstance(bill := codec.decode(kept, Bill), Bill) and 0 <= bill.at < 2**34:
            return bill
    return Bill(payment=Payment("metered"), at=0, is_whole=False)  # damaged


def totals_of(tallies: Mapping[tuple[str, str], Tally]) -> Totals:
    totals = Totals()
    for (provider, model), tally in tallies.items():
        totals = totals.plus(provider, model, tally)
    return totals
