"""A line echo. Usage: lines.py asyncio|uvloop streams|protocol"""

import asyncio
import contextlib
import sys
from typing import cast

import loops


async def echo_lines(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with contextlib.suppress(ConnectionError), contextlib.closing(writer):
        while line := await reader.readline():
            writer.write(line)
            await writer.drain()


class Lines(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.unfinished = b""

    def data_received(self, data: bytes) -> None:
        lines, ending, self.unfinished = (self.unfinished + data).rpartition(b"\n")
        self.transport.write(lines + ending)


async def main() -> None:
    if sys.argv[2] == "streams":
        server = await asyncio.start_server(echo_lines, "127.0.0.1", 0, backlog=4096)
    else:
        server = await asyncio.get_running_loop().create_server(
            Lines, "127.0.0.1", 0, backlog=4096
        )
    await loops.announce_and_serve(server)


if __name__ == "__main__":
    loops.run(main())
