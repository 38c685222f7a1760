"""Times Sheaf and its peers side by side, and writes the results as JSON, Markdown and SVG.

Each contestant has a process of its own. They take turns at each workload, so that
a change in the machine's load falls on all of them alike. bench/run calls this.
"""

import argparse
import contextlib
import datetime
import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import report
from results import GO_LOOP, SHEAF, Results, Row

HERE = Path(__file__).parent
PEER_TUNING = {
    # Huge pages, and freed memory kept for reuse. Otherwise page faults dominate the peers' times.
    "THP_MEM_ALLOC_ENABLE": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(16 << 30),
    # JAX would take most of the GPU's memory at once.
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}
SPIN_SECONDS = 0.2  # how long OpenMP's idle threads keep their cores busy
TRANSFERS = "^(up|down)load/"

Message = dict[str, Any]


class Contestant:
    """A process that answers each line with a line of JSON, and is started again if it dies."""

    def __init__(self, column: str, command: Sequence[str], env: Mapping[str, str]) -> None:
        self.column, self.command, self.env = column, command, {**os.environ, **env}
        self.process: subprocess.Popen[str] | None = None

    def start(self) -> Message:
        """Starts the process and returns its first line."""
        self.process = subprocess.Popen(
            self.command, env=self.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        return self._read()

    def ask(self, line: str) -> Message:
        """Returns the answer to a line. A failure is under the key "error"."""
        if self.process is None and "error" in (greeting := self.start()):
            return greeting
        assert self.process and self.process.stdin
        with contextlib.suppress(BrokenPipeError):  # the read reports it
            print(line, file=self.process.stdin, flush=True)
        return self._read()

    def stop(self) -> int:
        """Ends the process and returns its exit status."""
        process, self.process = self.process, None
        if process is None:
            return 0
        process.communicate()
        return process.returncode

    def _read(self) -> Message:
        assert self.process and self.process.stdout
        if line := self.process.stdout.readline():
            return dict(json.loads(line))
        return {"error": f"its process ended with status {self.stop()}"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sheaf", required=True, help="the sheaf command")
    parser.add_argument("--torch-python", required=True, help="a Python with PyTorch")
    parser.add_argument("--ort-python", help="a Python with ONNX Runtime, for a CPU")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--run", default="", help="a regexp that selects workloads")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--out", type=Path, required=True, help="the folder for the results")
    args = parser.parse_args()
    args.on_cpu = args.device.startswith("cpu")
    if args.threads < 1:
        parser.error(f"--threads is {args.threads}; it must be at least 1")
    if args.on_cpu and not args.ort_python:
        parser.error("a CPU needs --ort-python")
    return args


def list_workloads(args: argparse.Namespace) -> list[Message]:
    """Asks sheaf for the workloads. A whole run on a GPU adds uploads and downloads."""

    def listed(*flags: str) -> list[Message]:
        command = [args.sheaf, "bench", "--device", args.device, "--list", "--json", *flags]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
        if done.returncode:
            sys.exit(done.returncode)  # sheaf has said why
        return list(json.loads(done.stdout))

    workloads = listed("--run", args.run)
    if not args.on_cpu and not args.run:
        workloads += listed("--sweep", "--run", TRANSFERS)
    return workloads


def make_peers(args: argparse.Namespace) -> list[Contestant]:
    threads = str(args.threads)
    env = {**PEER_TUNING, "OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
    device = "cpu" if args.on_cpu else args.device
    torch = [args.torch_python, str(HERE / "peer_torch.py"), device, threads]
    peers = [Contestant("torch", torch, env)]
    if args.on_cpu:
        onnxruntime = [args.ort_python, str(HERE / "peer_onnxruntime.py"), threads]
        peers.insert(0, Contestant("onnxruntime", onnxruntime, env))
    return peers


def start(sheaf: Contestant, peers: Sequence[Contestant]) -> Results:
    """Starts every contestant, one at a time, and returns results with no rows."""
    greetings = []
    for contestant in (sheaf, *peers):
        greetings.append(contestant.start())
        if error := greetings[-1].get("error"):
            sys.exit(f"{contestant.column} did not start: {error}")
    ours, *theirs = greetings
    versions = {"Sheaf": ours["sheaf"]}
    for greeting in theirs:
        versions |= greeting
    hardware = ours["model"]
    if ours["platform"] != "hardware":
        hardware += f" ({ours['platform']})"
    if not ours["device"].startswith("cpu"):
        versions["driver"] = ours.get("driver", "unknown")
    today = datetime.datetime.now(datetime.UTC).date().isoformat()
    return Results(
        ours["device"], hardware, ours["threads"], ours["copy_gb_per_s"], today, versions
    )


def measure(workload: Message, sheaf: Contestant, peers: Sequence[Contestant]) -> Row:
    ours = sheaf.ask(workload["name"])
    row = Row(workload["name"], copy_share=ours.get("copy_share"))
    timings = {SHEAF: ours.get("error") or ours["us"]}
    if "go_loop_us" in ours:
        timings[GO_LOOP] = ours["go_loop_us"]
    for peer in peers:
        for column, timing in peer.ask(json.dumps(workload)).items():
            timings[peer.column if column == "error" else column] = timing
    for column, timing in timings.items():
        if isinstance(timing, str):
            row.failures[column] = timing
        else:
            row.times[column] = timing
    return row


def show(row: Row) -> None:
    ratio = f"{r:6.2f}" if (r := row.ratio()) else " " * 6
    times = [f"{column}={report.micros(time)}" for column, time in row.times.items()]
    failures = [f"{column} FAILED: {reason}" for column, reason in row.failures.items()]
    print(f"{row.name:26}{ratio}", *times, *failures, sep="  ", flush=True)


def main() -> None:
    args = parse_arguments()
    workloads = list_workloads(args)
    args.out.mkdir(parents=True, exist_ok=True)
    path = args.out / f"{args.device.replace(':', '-')}.json"
    command = [args.sheaf, "bench", "--device", args.device, "--stdin"]
    sheaf = Contestant(SHEAF, command, {"GOMAXPROCS": str(args.threads)})
    peers = make_peers(args)
    with contextlib.ExitStack() as stack:
        for contestant in (sheaf, *peers):
            stack.callback(contestant.stop)
        results = start(sheaf, peers)
        print(f"{results.machine}; the ratio, then times in µs", flush=True)
        for workload in workloads:
            if args.on_cpu:
                time.sleep(SPIN_SECONDS)
            results.rows.append(measure(workload, sheaf, peers))
            show(results.rows[-1])
            report.write(results, path)
    print(f"\n{report.headline(results)}\n\nThe results are in {path.with_suffix('.*')}")
    if failed := [row.name for row in results.rows if SHEAF in row.failures]:
        sys.exit(f"Sheaf failed at {', '.join(failed)}")


if __name__ == "__main__":
    main()
