"""Sends COUNT messages of BYTES to URL, works them off, and prints the seconds that each took."""

import os
import sys
import time

from jmsgate import Client, Message


def main(url: str, size: int, count: int) -> None:
    body, left = os.urandom(size), count

    def handle(message: Message) -> None:
        nonlocal left
        if message.body != body:
            raise ValueError("a body has changed")
        left -= 1
        if left == 0:
            worker.stop()

    with Client(url) as client:
        worker = client.worker("queue/q", handle)
        began = time.perf_counter()
        for _ in range(count):
            client.send("queue/q", body)
        sent = time.perf_counter()
        worker.run()
        print(sent - began, time.perf_counter() - sent)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
