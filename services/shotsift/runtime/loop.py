"""The one consume-process-commit loop."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from google.protobuf.message import Message

from shotsift.bus.interface import Consumer
from shotsift.core.errors import BadInputError

M = TypeVar("M", bound=Message)


def consume(
    consumer: Consumer,
    message_type: type[M],
    process: Callable[[Sequence[M]], None],
    set_aside: Callable[[M, BadInputError], None],
    *,
    batch_size: int,
) -> None:
    """Runs until the topic ends.

    `process` returns only when its output is durable, and the commit comes after that. A crash
    before the commit repeats the batch, which is harmless because the index keeps the first write.
    """
    while (values := consumer.poll(batch_size)) is not None:
        batch = [message_type.FromString(value) for value in values]
        try:
            process(batch)
        except BadInputError:
            # One at a time, so that a bad message takes no other with it.
            for message in batch:
                try:
                    process([message])
                except BadInputError as error:
                    set_aside(message, error)
        consumer.commit()
