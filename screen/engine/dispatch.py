"""Feeding parts to the cluster a few at a time, and finding the image that crashes a worker."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from distributed import Future, KilledWorker

from screen.engine.cluster import LOOK_EVERY_SECONDS
from screen.engine.folder import Receipt
from screen.engine.found import Found, Outcome
from screen.engine.graph import TASK_IMAGES, Chunk, Graphs
from screen.engine.parts import Part
from screen.errors import InputError, RunError
from screen.plates.planes import ImageRef
from screen.progress import Progress
from screen.storage import is_outage

log = logging.getLogger(__name__)
CHUNKS_A_THREAD = 4
"""Tasks with resources bypass the scheduler's queue, so the number in flight is bounded here."""


@dataclass
class _Flight:
    part: Part
    chunks: list[Chunk]
    measured: list[Future]
    measurers: list[str]
    """The workers that its measuring is tied to by name, if it is."""


class Dispatcher:
    def __init__(self, graphs: Graphs, progress: Progress, still_held: Callable[[], None]) -> None:
        self.graphs, self.pools, self.progress, self.still_held = graphs, graphs.pools, progress, still_held
        self._finished: SimpleQueue[Future] = SimpleQueue()
        self._flights: dict[Future, _Flight] = {}
        self._images: dict[Future, int] = {}
        self._suspects: list[_Flight] = []

    def run(self, parts: Iterable[Part]) -> Iterator[Receipt]:
        """Do each part, and yield its receipt. Memory does not grow with the number of parts."""
        try:
            for part in parts:
                yield from self._drain(CHUNKS_A_THREAD * self.pools.threads)
                self._launch(part)
            yield from self._drain(0)
        finally:
            with suppress(Exception):  # The scheduler may be why we are stopping.
                self.pools.client.cancel([*self._flights, *self._images])

    def _launch(self, part: Part) -> None:
        # Tasks shrink as the end nears, so that the workers finish together.
        left = self.progress.total - self.progress.done - sum(self._images.values())
        size = left / (6 * self.pools.detecting_threads)
        chunks = self.graphs.chunks(part, int(min(max(size, 2), TASK_IMAGES)))
        measured = [
            self.graphs.measure(part, chunk, [future for _, future in chunk.detections]) for chunk in chunks
        ]
        written = self.graphs.write(part, measured)
        self._flights[written] = _Flight(part, chunks, measured, self.pools.measuring.get("workers", []))
        self._images |= {
            future: sum(map(len, chunk.wells.values()))
            for future, chunk in zip(measured, chunks, strict=True)
        }
        for future in (*measured, written):
            future.add_done_callback(self._finished.put)

    def _drain(self, room: int) -> Iterator[Receipt]:
        """Collect results until under `room` tasks are in flight, or with suspects, until none are."""
        while self._images or self._flights:
            self.pools.watch()
            self.still_held()
            self._relaunch_stranded()
            if (
                self._finished.empty()
                and not self._suspects
                and len(self._images) + len(self._flights) < room
            ):
                return
            try:
                future = self._finished.get(timeout=LOOK_EVERY_SECONDS)
            except Empty:
                continue
            if future in self._images:
                self.progress.advance(self._images.pop(future))
                continue
            if flight := self._flights.pop(future, None):
                try:
                    receipt = self.pools.result(future)
                except Exception as error:
                    _raise_unless_an_images_fault(error)
                    self._suspects.append(flight)
                    self.progress.advance(self._drop_measuring(flight))
                else:
                    yield receipt
        while self._suspects:
            yield self._redo_alone(self._suspects.pop())

    def _relaunch_stranded(self) -> None:
        """A task tied to workers that have all left would wait for ever, even for their replacements."""
        for written, flight in list(self._flights.items()):
            if flight.measurers and self.pools.names.isdisjoint(flight.measurers) and not written.done():
                del self._flights[written]
                self.progress.advance(self._drop_measuring(flight) - len(flight.part.images))
                self._launch(flight.part)

    def _drop_measuring(self, flight: _Flight) -> int:
        """Cancel a part's measuring. Return how many of its images were not yet counted as done."""
        self.pools.client.cancel(flight.measured)
        return sum(self._images.pop(future, 0) for future in flight.measured)

    def _redo_alone(self, flight: _Flight) -> Receipt:
        """A worker's death counts against every task that it held. With nothing else running, it is fair."""
        log.warning("A task failed on plate %s. Its images are tried one at a time.", flight.part.plate)
        detected = [
            [outcome for images, future in chunk.detections for outcome in self._salvage(images, future)]
            for chunk in flight.chunks
        ]
        measured = [
            self.graphs.measure(flight.part, *pair, tied=False)
            for pair in zip(flight.chunks, detected, strict=True)
        ]
        try:
            return self.pools.result(self.graphs.write(flight.part, measured, tied=False))
        except KilledWorker as error:
            wells = list(flight.part.wells)
            raise RunError(
                f"Workers keep dying while measuring plate {flight.part.plate}, "
                f"wells {wells[0]} to {wells[-1]}. "
                "They may need more memory."
            ) from error

    def _salvage(self, images: Sequence[ImageRef], future: Future) -> list[Outcome[list[Found]]]:
        """Bring the images' points to the client, where no later crash can lose them."""
        try:
            return [self.pools.result(future)]
        except Exception as error:
            _raise_unless_an_images_fault(error)
        return [self._detect_alone(image) for image in images]

    def _detect_alone(self, image: ImageRef) -> Outcome[list[Found]]:
        try:
            return self.pools.result(self.graphs.detect([image]))
        except KilledWorker:
            reason = "the image crashed its worker. It may be damaged, or need more memory."
        except Exception as error:
            _raise_unless_an_images_fault(error)
            reason = f"detection failed ({type(error).__name__}: {error})."
        return Outcome([Found.failure(image, reason)])


def _raise_unless_an_images_fault(error: Exception) -> None:
    if isinstance(error, InputError | RunError | OSError | CancelledError) or is_outage(error):
        raise error
