"""The server's process: starting, announcing itself, and stopping cleanly."""

import asyncio
import functools
import gc
import logging
import signal
import socket
import time
from contextlib import suppress
from typing import Any

import uvicorn
import uvloop

from phistar.app.errors import ServerError
from phistar.app.schema.problem import Problem
from phistar.app.server.http.access import is_loopback
from phistar.app.server.http.application import create_app
from phistar.app.server.http.connections import TimedConnection, with_timers
from phistar.app.server.http.service import Service
from phistar.app.server.jobs.store import Store
from phistar.app.server.settings import MEGABYTE, ServerSettings
from phistar.app.server.workers.processes import start_template
from phistar.solvers.errors import InputError

_log = logging.getLogger("phistar")
_DRAIN_SECONDS = 5  # within the 10 that Docker gives a container to stop
_KEEP_ALIVE_SECONDS = 75  # longer than clients' and proxies' own, so that they close first


def serve(settings: ServerSettings) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    _log.setLevel(logging.INFO)
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise InputError(f"Cannot listen: {error.strerror}. Change --host or --port.") from None
    with listener:
        store = Store(settings.data_dir / "jobs.sqlite")
        # uvicorn raises the signal again once it has stopped, and there is more to do by then.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda number, frame: None)
        try:
            uvloop.run(_serve(listener, store, settings))
        except Problem as problem:
            raise ServerError(problem.detail) from None


class _Server(uvicorn.Server):
    service: Service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.service.jobs.release_waiters()
        asyncio.get_running_loop().call_later(_DRAIN_SECONDS, self.service.interrupt_requests)
        await super().shutdown(sockets)


async def _serve(listener: socket.socket, store: Store, settings: ServerSettings) -> None:
    service = Service(store, settings)
    app = create_app(settings)
    app.state.service = service
    protocol: Any = functools.partial(TimedConnection, settings.transfer_seconds)
    config = uvicorn.Config(
        with_timers(app),
        http=protocol,
        h11_max_incomplete_event_size=MEGABYTE,  # of headers
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",  # it warns of every request that offers HTTP/2
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_DRAIN_SECONDS + 2,
    )
    server = _Server(config)
    server.service = service
    _announce(listener, settings)
    background = asyncio.create_task(_background(service))
    background.add_done_callback(lambda _: setattr(server, "should_exit", True))
    try:
        await server.serve([listener])
    finally:
        background.cancel()
        try:
            with suppress(asyncio.CancelledError):
                await background
        finally:
            await service.close()
    _log.info("Stopped.")


def _announce(listener: socket.socket, settings: ServerSettings) -> None:
    host = f"[{settings.host}]" if listener.family == socket.AF_INET6 else settings.host
    _log.info(
        "Serving http://%s:%d, with jobs in %s", host, listener.getsockname()[1], settings.data_dir
    )
    if not settings.api_keys and not is_loopback(settings.host):
        _log.warning("Anyone who can reach this address can use it. Set PHISTAR_API_KEYS.")
    _log.info("Loading the solvers. The first time, they are compiled, and answers are slower.")


async def _background(service: Service) -> None:
    await asyncio.gather(service.jobs.dispatch(), _announce_readiness(), _free_memory())


async def _free_memory() -> None:
    """A failure's traceback holds its body in a cycle, and Python counts objects, not bytes."""
    gc.freeze()  # what imports have made, so that a collection is brief
    while True:
        await asyncio.sleep(1)
        gc.collect()


async def _announce_readiness() -> None:
    started = time.monotonic()
    await asyncio.wrap_future(start_template())
    _log.info("The solvers are ready, after %.1f s.", time.monotonic() - started)
