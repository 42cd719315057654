"""Sends, receives, sends a file, asks and answers, with Qpid Proton (Debian's python3-qpid-proton).

usage: messaging.py URL send ADDRESS TEXT | receive QUEUE | send-file ADDRESS PATH
                        | request ADDRESS TEXT | reply QUEUE
It logs in as $FERRY_USER with $FERRY_PASSWORD.
"""

import os
import sys
import uuid
from contextlib import closing
from pathlib import Path

from proton import Message  # type: ignore[import]
from proton.utils import BlockingConnection  # type: ignore[import]

PATIENCE_SECONDS = 60


def send(connection: BlockingConnection, address: str, text: str) -> None:
    """Returns once the node has the message on its disk, which is what `durable` asks for."""
    connection.create_sender(address).send(Message(text, durable=True, properties={"ward": 3}))


def receive(connection: BlockingConnection, queue: str) -> None:
    """Accepts last, so that a crash before then brings the message again."""
    receiver = connection.create_receiver(queue)
    print(receiver.receive().body, flush=True)
    receiver.accept()


def send_file(connection: BlockingConnection, address: str, path: Path) -> None:
    """Proton holds the whole file in memory. `inferred` makes the bytes a data section."""
    message = Message(path.read_bytes(), inferred=True, durable=True, properties={"filename": path.name})
    connection.create_sender(address).send(message)


def request(connection: BlockingConnection, address: str, text: str) -> None:
    replies = connection.create_receiver(None, dynamic=True)
    reply_to = replies.link.remote_source.address
    message = Message(text, id=str(uuid.uuid4()), reply_to=reply_to, durable=True, ttl=PATIENCE_SECONDS)
    connection.create_sender(address).send(message)
    print(replies.receive().body)
    replies.accept()


def reply(connection: BlockingConnection, queue: str) -> None:
    requests = connection.create_receiver(queue)
    asked = requests.receive()
    answer = Message(f"seen: {asked.body}", correlation_id=asked.id, durable=True)
    connection.create_sender(asked.reply_to).send(answer)
    requests.accept()


def connect(url: str) -> BlockingConnection:
    """Proton calls a password without TLS insecure: keep amqp:// on loopback."""
    user, password = os.environ["FERRY_USER"], os.environ["FERRY_PASSWORD"]
    return BlockingConnection(url, PATIENCE_SECONDS, user=user, password=password, allow_insecure_mechs=True)


def main(words: list[str]) -> None:
    if len(words) < 3:
        sys.exit(__doc__)
    with closing(connect(words[0])) as connection:
        match words[1:]:
            case ["send", address, text]:
                send(connection, address, text)
            case ["receive", queue]:
                receive(connection, queue)
            case ["send-file", address, path]:
                send_file(connection, address, Path(path))
            case ["request", address, text]:
                request(connection, address, text)
            case ["reply", queue]:
                reply(connection, queue)
            case _:
                sys.exit(__doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
