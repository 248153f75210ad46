"""Dropping connections whose client has stopped sending or reading."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from serving.hosting import limits


class TimedConnection(HttpToolsProtocol):
    """Uvicorn times only the silence after a reply, and any byte stops that clock.

    This clock runs from the opening, and from each reply, until the client has read that reply and sent the whole
    headers of a request. `read_json` times the body.
    """

    _clock: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_clock()

    def on_headers_complete(self) -> None:
        if not self.flow.write_paused:
            self._stop_clock()
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        self._start_clock()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_clock()
        super().connection_lost(exc)

    def _start_clock(self) -> None:
        self._stop_clock()
        # `close` would wait for ever on a reply that nobody reads.
        self._clock = self.loop.call_later(limits.MAX_STALL_SECONDS, self.transport.abort)

    def _stop_clock(self) -> None:
        if self._clock is not None:
            self._clock.cancel()
            self._clock = None
