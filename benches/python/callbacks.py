"""Prints the nanoseconds of CPU that a callback takes to schedule and run.

Usage: callbacks.py asyncio|uvloop COUNT DELAY SECONDS. A DELAY of 0 means call_soon.
"""

import asyncio
import sys
import time

import loops


async def batch(count: int, delay: float) -> None:
    loop = asyncio.get_running_loop()
    done: asyncio.Future[int] = loop.create_future()
    calls = total = 0

    def callback(number: int) -> None:
        nonlocal calls, total
        calls += 1
        total += number
        if calls == count:
            done.set_result(total)

    for number in range(count):
        if delay:
            loop.call_later(delay, callback, number)
        else:
            loop.call_soon(callback, number)
    if await done != count * (count - 1) // 2:
        sys.exit("the wrong callbacks ran")


async def main() -> None:
    count, delay, seconds = int(sys.argv[2]), float(sys.argv[3]), float(sys.argv[4])
    end, before, calls = time.monotonic() + seconds, time.process_time_ns(), 0
    while calls == 0 or time.monotonic() < end:
        await batch(count, delay)
        calls += count
    print((time.process_time_ns() - before) / calls)


if __name__ == "__main__":
    loops.run(main())
