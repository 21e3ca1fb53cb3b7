"""Runs a contender on the event loop that the first argument names."""

import asyncio
import sys
from collections.abc import Coroutine

SKIPPED = 77


def run(main: Coroutine[None, None, None]) -> None:
    """Runs `main` on `asyncio` or `uvloop`. Without uvloop, exits as skipped."""
    if sys.argv[1] == "asyncio":
        asyncio.run(main)
        return
    try:
        import uvloop
    except ImportError:
        main.close()
        print(f"uvloop is not installed for {sys.executable}", file=sys.stderr)
        sys.exit(SKIPPED)
    uvloop.run(main)


async def announce_and_serve(server: asyncio.Server) -> None:
    """Prints the line that the harness waits for, and serves until a signal."""
    host, port = server.sockets[0].getsockname()
    print(f"listening on {host}:{port}", flush=True)
    await server.serve_forever()
