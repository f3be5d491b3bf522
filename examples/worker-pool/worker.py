"""Factorises the numbers in queue/numbers, and sends each result to queue/factors.

Start as many as you like: they share the queue. SIGTERM or Ctrl-C stops one cleanly.
"""

import signal
from collections.abc import Iterator

from jmsgate import Client, Message, Reject

LARGEST = 10**14


def prime_factors(number: int) -> Iterator[int]:
    divisor = 2
    while divisor * divisor <= number:
        if number % divisor:
            divisor += 1
        else:
            yield divisor
            number //= divisor
    yield number


def read_number(job: Message) -> int:
    """Bad input would fail every time, so it becomes a dead letter with no retries."""
    try:
        number = int(job.text)
    except ValueError:
        raise Reject("not a whole number") from None
    if not 2 <= number <= LARGEST:
        raise Reject(f"not from 2 to {LARGEST}")
    return number


def main() -> None:
    with Client() as client:

        def factorise(job: Message) -> None:
            number = read_number(job)
            result = {"number": number, "factors": list(prime_factors(number))}
            # A job can be delivered twice. With its id as the key, its result is stored once.
            client.send("queue/factors", result, idempotency_key=job.id)

        worker = client.worker("queue/numbers", factorise, concurrency=2)
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: worker.stop())
        worker.run()


if __name__ == "__main__":
    main()
