"""Runs a process that prints a loss and its milliseconds for each step."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
NATIVE = REPOSITORY / "build" / "native" / "examples" / "train_network"
BATCHES = {"resnet20": 128, "transformer": 32}


@dataclass(frozen=True)
class Run:
    losses: list[float]
    times: list[float]
    megabytes: float  # the peak, less what the process said it held before the first step


def run(*command: object, threads: int = 1) -> Run:
    environment = os.environ | {"ISO_THREADS": str(threads)}
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=environment) as process:
        lines = [line.split() for line in process.stdout or ()]
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"this failed: {' '.join(words)}")
    held = int(lines.pop(0)[1]) if lines[0][0] == "held" else 0
    losses, times = ([float(line[i]) for line in lines] for i in range(2))
    return Run(losses, times, (usage.ru_maxrss - held) / 1024)


def pytorch(name: str, steps: int, folder: str, threads: int, *form: str) -> Run:
    script = Path(__file__).with_name("pytorch.py")
    return run(sys.executable, script, name, steps, folder, threads, *form)
