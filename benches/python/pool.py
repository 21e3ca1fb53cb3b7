"""Times one workload on a running multiprocessing.Pool: pool.py WORKLOAD COUNT WORKERS.

Prints nanoseconds for each call or item.
"""

import sys
import time
from collections.abc import Callable, Sequence
from multiprocessing.pool import Pool

LARGE = 10 << 20


def square(number: int) -> int:
    return number * number


def mirror(data: bytes) -> bytes:
    return data


def calls(pool: Pool, count: int) -> Sequence[int]:
    pending = [pool.apply_async(square, (number,)) for number in range(count)]
    return [call.get() for call in pending]


def one_at_a_time(pool: Pool, count: int) -> Sequence[int]:
    return [pool.apply(square, (number,)) for number in range(count)]


def whole_map(pool: Pool, count: int) -> Sequence[int]:
    return pool.map(square, range(count))


def imap(pool: Pool, count: int) -> Sequence[int]:
    # The documentation advises a large chunk size for a long input.
    return list(pool.imap(square, range(count), chunksize=1000))


SQUARES: dict[str, Callable[[Pool, int], Sequence[int]]] = {
    "calls": calls,
    "one-at-a-time": one_at_a_time,
    "map": whole_map,
    "imap": imap,
}


def time_squares(pool: Pool, workload: str, count: int) -> int:
    began = time.perf_counter_ns()
    squares = SQUARES[workload](pool, count)
    elapsed = time.perf_counter_ns() - began
    if squares != [square(number) for number in range(count)]:
        sys.exit("wrong squares")
    return elapsed


def time_large(pool: Pool, count: int) -> int:
    data = bytes(range(256)) * (LARGE // 256)
    began = time.perf_counter_ns()
    for _ in range(count):
        if pool.apply(mirror, (data,)) != data:
            sys.exit("wrong bytes")
    return time.perf_counter_ns() - began


def main() -> None:
    workload, count, workers = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    with Pool(workers) as pool:
        # Sleeping occupies one worker each, so all of them have started by the end of this.
        pool.map(time.sleep, [0.05] * workers, chunksize=1)
        if workload == "large":
            elapsed = time_large(pool, count)
        else:
            elapsed = time_squares(pool, workload, count)
    print(elapsed / count)


if __name__ == "__main__":
    main()
