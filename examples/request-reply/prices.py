"""`prices.py serve` answers questions on queue/prices, and `prices.py ask ITEM` asks one."""

import signal
import sys

from jmsgate import Client, JmsgateError, Message

QUEUE = "queue/prices"
PRICES = {"tea": "3.20", "café": "2.80"}


def quote(question: Message) -> str:
    return f"{question.text}: {PRICES.get(question.text, 'not sold here')} (from Python)"


def main() -> None:
    with Client() as client:
        match sys.argv[1:]:
            case ["serve"]:
                worker = client.worker(QUEUE, quote)
                for stop in (signal.SIGTERM, signal.SIGINT):
                    signal.signal(stop, lambda *_: worker.stop())
                worker.run()
            case ["ask", item]:
                print(client.request(QUEUE, item, timeout=30).text)
            case _:
                sys.exit("usage: prices.py serve | ask ITEM")


if __name__ == "__main__":
    try:
        main()
    except JmsgateError as error:
        sys.exit(str(error))
