"""The one consume-process-commit loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from google.protobuf.message import DecodeError, Message

from shotsift.bus.interface import Consumer
from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.runtime import metrics
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.supervisor import fatal_errors

M = TypeVar("M", bound=Message)

# A message's bytes, and why it can never be processed.
Reject = tuple[bytes, str]
# Ends a message that is known to have failed before, so failing again is no sign of a fault.
# To protobuf it is field 2047, which no message has.
REPLAY_MARK = b"\xfa\x7f\x08replayed"


@dataclass(frozen=True)
class Stage(Generic[M]):
    """A service's work. `process` and `set_aside` return only when their output is durable."""

    name: str
    message_type: type[M]
    process: Callable[[Sequence[M]], object]
    set_aside: Callable[[Sequence[Reject]], None]
    batch_size: int
    max_rejects_in_a_row: int
    # Is called after each poll has been dealt with, even an empty one.
    between_batches: Callable[[], None] = lambda: None


@fatal_errors()
def consume(consumer: Consumer, stage: Stage[M], lifecycle: Lifecycle) -> None:
    """Runs until the topic ends, or until told to stop and the batch in hand is done.

    The commit comes last. A crash before it repeats the batch, which is harmless because the
    index keeps the first write. Rejects are held, uncommitted, until a good message or a pause
    shows that they are no sign of a fault in the service: a long run stops it with nothing lost.
    """
    rejects: list[Reject] = []
    run = 0
    while not lifecycle.stopping.is_set():
        values = lifecycle.retry(partial(consumer.poll, stage.batch_size), may_idle=True)
        lifecycle.working()
        if values:
            metrics.BATCH_MESSAGES.labels(stage.name).observe(len(values))
            for value, reason in zip(values, process_batch(values, stage, lifecycle), strict=True):
                run = run + (not value.endswith(REPLAY_MARK)) if reason else 0
                rejects += [(value, reason)] if reason else []
                if run > stage.max_rejects_in_a_row:
                    raise ShotsiftError(
                        f"the {stage.name} stopped at {run} messages in a row that it cannot "
                        f"process, and discarded none of them. The last: {reason}"
                    )
        if not (values and run) or len(rejects) > stage.max_rejects_in_a_row:
            if rejects:
                stage.set_aside(rejects)
                metrics.DEAD_LETTERS.labels(stage.name).inc(len(rejects))
                rejects = []
            lifecycle.retry(consumer.commit)
        if values is None:
            return
        lifecycle.retry(stage.between_batches)


def process_batch(values: Sequence[bytes], stage: Stage[M], lifecycle: Lifecycle) -> list[str]:
    """Processes the messages, and returns why each was rejected, or "" if it was not."""
    try:
        batch = [stage.message_type.FromString(value) for value in values]
        lifecycle.retry(partial(stage.process, batch))
    except (BadInputError, DecodeError) as error:
        if len(values) == 1:
            return [str(error)]
        # One at a time, so that a bad message takes no other with it.
        return [process_batch([value], stage, lifecycle)[0] for value in values]
    return [""] * len(values)
