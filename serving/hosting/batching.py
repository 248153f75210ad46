"""Running concurrent requests as one call of the model."""

import asyncio
import os
from collections.abc import Callable, Sequence

from starlette.exceptions import HTTPException

from kith.feed import Arrays
from serving.hosting import limits
from serving.hosting.calls import Call

LIST_BATCH_ROWS = 32  # a longer batch of lists saves little more, and makes its first row wait
CALLS_AT_ONCE = os.cpu_count() or 1  # of one signature; each runs on one core

Waiting = tuple[Call, "asyncio.Future[Arrays]"]


class Batcher:
    """One signature's queue. Requests that arrive while every core is busy go in together; none waits for company.

    Only requests of equal `widths` share a call, so each gets the answer it would get alone. For `feed` and `reasons`
    that is only the largest `k`: padding its lists never changes an answer.
    """

    def __init__(self, run: Callable[[Sequence[Call]], Arrays]) -> None:
        self._run = run
        self._waiting: list[Waiting] = []
        self._workers: set[asyncio.Task[None] | None] = set()

    @property
    def depth(self) -> int:
        return len(self._waiting)

    async def submit(self, call: Call) -> Arrays:
        if self.depth >= limits.MAX_WAITING:
            raise HTTPException(503, f"{limits.MAX_WAITING:,} requests are already waiting; try again later")
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append((call, answer))
        if len(self._workers) < CALLS_AT_ONCE:
            self._workers.add(asyncio.create_task(self._drain()))
        return await answer

    async def _drain(self) -> None:
        try:
            while self._waiting:
                calls, answers = zip(*self._take(), strict=True)
                results = await asyncio.get_running_loop().run_in_executor(None, self._answer, calls)
                for answer, result in zip(answers, results, strict=True):
                    if answer.cancelled():
                        continue
                    if isinstance(result, Exception):
                        answer.set_exception(result)
                    else:
                        answer.set_result(result)
        finally:
            self._workers.discard(asyncio.current_task())

    def _take(self) -> list[Waiting]:
        """The oldest request, and those that fit beside it."""
        first = self._waiting[0][0]
        if not first.signature.gives_lists:
            room = first.signature.max_rows
        elif first.widths:
            room = max(first.rows, min(LIST_BATCH_ROWS, limits.MAX_WORK // max(1, sum(first.widths))))
        else:
            room = first.rows  # an explanation's width is not the request's to say, and may follow the batch
        taken, left = [], []
        for call, answer in self._waiting:
            if call.widths == first.widths and call.rows <= room:
                taken.append((call, answer))
                room -= call.rows
            else:
                left.append((call, answer))
        self._waiting = left
        return taken

    def _answer(self, calls: tuple[Call, ...]) -> list[Arrays | Exception]:
        try:
            outputs = self._run(calls)
        except Exception as error:
            if len(calls) == 1:
                return [error]
            return [self._answer((call,))[0] for call in calls]  # so that only the request at fault fails
        results: list[Arrays | Exception] = []
        start = 0
        for call in calls:
            results.append({key: value[start : start + call.rows] for key, value in outputs.items()})
            start += call.rows
        return results
