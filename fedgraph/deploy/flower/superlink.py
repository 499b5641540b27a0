"""Flower's server, the SuperLink, with its fleet routes alone, on a thread of `serve`."""

import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http import HTTPStatus
from typing import Any

import uvicorn
from flwr.server.superlink.linkstate import InMemoryLinkState
from flwr.superlink.main import create_app
from starlette.responses import Response

from fedgraph.deploy.provisioning.folders import LOOPBACK, CoordinatorFolder
from fedgraph.errors import InputError, RunError

_STOP_SECONDS = 2


@contextmanager
def superlink(folder: CoordinatorFolder) -> Iterator[InMemoryLinkState]:
    """Serve on loopback, and yield the server's state. It keeps nothing on disk: runs have checkpoints."""
    app = create_app()
    app.state.enable_supernode_auth = True

    async def fleet_only(scope: Any, receive: Any, send: Any) -> None:
        # The other routes accept anyone who reaches them. These want a registered site's signature.
        handler = app if scope["path"].startswith("/v1/fleet/") else Response(None, HTTPStatus.FORBIDDEN)
        await handler(scope, receive, send)

    config = uvicorn.Config(
        fleet_only,
        ssl_certfile=folder.tls / "superlink.crt",
        ssl_keyfile=folder.tls / "superlink.key",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=_STOP_SECONDS,
    )
    try:
        config.load()
    except OSError as error:
        raise InputError(
            f"Cannot use superlink.crt and superlink.key in {folder.tls}: {error}. Restore both."
        ) from None
    server = uvicorn.Server(config)
    with _listener(folder) as listener, _logging_to(folder):
        thread = threading.Thread(target=server.run, args=([listener],), name="superlink", daemon=True)
        thread.start()
        try:
            while not server.started:
                if not thread.is_alive():
                    raise RunError(f"The SuperLink did not start. See {folder.logs / 'superlink.log'}.")
                time.sleep(0.02)
            yield app.state.linkstate_factory.state()
        finally:
            server.should_exit = True
            thread.join(2 * _STOP_SECONDS)


def _listener(folder: CoordinatorFolder) -> socket.socket:
    port = folder.settings.superlink_port
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError:
        raise InputError(
            f"Port {port} is in use. Stop what uses it, or change it in {folder.settings_file} "
            f"and in {folder.proxy_config}."
        ) from None


@contextmanager
def _logging_to(folder: CoordinatorFolder) -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("flwr", "uvicorn")]
    before = [(logger.handlers, logger.propagate) for logger in loggers]
    with closing(logging.FileHandler(folder.logs / "superlink.log", encoding="utf-8")) as handler:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        handler.setLevel(logging.WARNING)
        for logger in loggers:
            logger.handlers, logger.propagate = [handler], False
        try:
            yield
        finally:
            for logger, (handlers, propagate) in zip(loggers, before, strict=True):
                logger.handlers, logger.propagate = handlers, propagate
