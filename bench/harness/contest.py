"""Contestants that are compared with each other: loaded together, and timed in turns."""

import contextlib
import hashlib
import signal
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from .browser import BrowserWorker
from .catalogue import CONVERTED, task_folder
from .results import TOLERANCE, Result
from .worker import Entry, Worker, WorkerError

# A peer that is a little less accurate than we must be still counts, with a note.
PEER_TOLERANCE = 100 * TOLERANCE
SLOW_RUN_MS, FEWEST_RUNS = 400, 3


@dataclass(frozen=True)
class Schedule:
    rounds: int
    turn_ms: float


@dataclass
class Seat:
    worker: Worker
    result: Result
    idle_mb: float = 0
    times: list[float] = field(default_factory=list)

    def attempt(self, step: Callable[["Seat"], None]) -> None:
        if self.result.failure:
            return
        try:
            with self.worker.awake():
                step(self)
        except WorkerError as error:
            self.result.failure = str(error)

    def greet(self) -> None:
        self.result.version = self.worker.receive()

    def load(self) -> None:
        self.idle_mb = self.worker.megabytes("VmRSS")
        self.result.figures["load_ms"] = self.worker.ask("load")

    def take_turn(self, turn_ms: float) -> None:
        times = self.worker.ask(f"time {turn_ms}")
        self.times += times[1:] or times  # the first run finds the caches cold

    def is_slow(self) -> bool:
        return bool(self.times) and min(self.times) > SLOW_RUN_MS

    def has_used_up(self, schedule: Schedule) -> bool:
        """A run that is much longer than a turn sits out the last rounds."""
        budget_ms = 2 * schedule.rounds * schedule.turn_ms
        return len(self.times) >= FEWEST_RUNS and sum(self.times) > budget_ms

    def finish(self) -> None:
        peak = self.worker.megabytes("VmHWM")
        self.result.figures |= {"peak_mb": peak, "added_mb": peak - self.idle_mb}
        if self.times:
            self.result.figures["ms"] = statistics.median(self.times)
        self.worker.ask("save")
        self.result.digest = hashlib.sha256(self.worker.output.read_bytes()).hexdigest()
        error = self.result.figures["error"] = self.error()
        if not error <= (TOLERANCE if self.worker.entry.contestant.is_ours else PEER_TOLERANCE):
            raise WorkerError(f"wrong output: its error is {error:.1e}")

    def error(self) -> float:
        """The largest difference from the answer, relative to |answer| + the answer's RMS."""
        actual = np.fromfile(self.worker.output, np.float32)
        expected = np.load(task_folder(self.result.task) / "expected.npy").ravel()
        if actual.size != expected.size:
            raise WorkerError(f"wrong output: {actual.size} values instead of {expected.size}")
        scale = np.abs(expected) + np.sqrt(np.mean(np.square(expected)))
        return float(np.max(np.abs(actual - expected) / scale))


def conversion_failure(entry: Entry) -> str:
    note = CONVERTED / entry.task / f"{entry.contestant.converted}.failed"
    return f"its converter fails with {note.read_text()}" if note.exists() else ""


def read_into_page_cache(entry: Entry) -> None:
    """Or the first contestant to load a file would pay for the disk."""
    folder, who = task_folder(entry.task), entry.contestant
    if who.converted:
        files = (CONVERTED / entry.task).glob(who.converted.replace(".param", ".*"))
    else:
        files = folder.glob("weights/*" if who.engine == "steps" else "model.onnx")
    for path in files:
        with path.open("rb", buffering=0) as file:
            while file.read(1 << 20):
                pass


@contextlib.contextmanager
def seated(section: str, entries: list[Entry]) -> Iterator[list[Seat]]:
    """Starts all workers at once, then has each load its task while the others are stopped."""
    with contextlib.ExitStack() as stack:
        seats = []
        for entry in entries:
            worker = BrowserWorker(entry) if entry.host == "chromium" else Worker(entry)
            stack.callback(worker.close)
            result = Result(section, entry.task, entry.host, entry.contestant.name, entry.threads)
            result.failure = conversion_failure(entry)
            seats.append(Seat(worker, result))
        for seat in seats:
            seat.attempt(Seat.greet)
            seat.worker.signal(signal.SIGSTOP)  # also one that could not take part
        for seat in seats:
            read_into_page_cache(seat.worker.entry)
            seat.attempt(Seat.load)
        yield seats


def race(seats: list[Seat], schedule: Schedule) -> None:
    """Times and checks the seats. Each round starts with another of them."""
    for seat in seats:
        seat.attempt(lambda seat: seat.take_turn(schedule.turn_ms))
        if not seat.is_slow():  # a slow one has warmed up during its first result
            seat.times.clear()
    for index in range(schedule.rounds):
        first = index * len(seats) // schedule.rounds
        for seat in seats[first:] + seats[:first]:
            if not seat.has_used_up(schedule):
                seat.attempt(lambda seat: seat.take_turn(schedule.turn_ms))
    for seat in seats:
        seat.attempt(Seat.finish)
