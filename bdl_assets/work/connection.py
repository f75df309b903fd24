"""A connection to a Dask scheduler, or a prompt error."""

import asyncio
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any

from bdl_assets.core.errors import InputError, needs_extra

_CONNECT_SECONDS = 5.0


@contextmanager
def connected(address: str) -> Iterator[Any]:
    try:
        import dask
        from distributed import Client
    except ImportError as error:
        raise InputError(f"A scheduler {needs_extra('dask')}") from error
    for name in ("distributed", "distributed.client"):  # they log what is raised anyway
        logging.getLogger(name).setLevel("CRITICAL")
    try:
        with ThreadPoolExecutor(1) as thread:  # in a notebook, this thread already has a loop
            thread.submit(asyncio.run, _check_is_scheduler(address)).result()
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # another kind of server can cause any exception
        raise InputError(
            f"No Dask scheduler answers at {address} ({str(error) or 'timed out'}). Start one with"
            " `dask scheduler`, and give the address that it prints."
        ) from error
    quiet = {"distributed.admin.large-graph-warning-threshold": "4GB"}  # batches carry data
    with dask.config.set(quiet), closing(client):
        yield client


async def _check_is_scheduler(address: str) -> None:
    """A client's own timeout does not cover a port that accepts it and then says nothing."""
    from distributed import Security, rpc

    async with rpc(address, connection_args=Security().get_connection_args("client")) as peer:
        kind = (await asyncio.wait_for(peer.identity(), _CONNECT_SECONDS))["type"]
    if kind != "Scheduler":
        raise ValueError(f"it is a {kind.lower()}")
