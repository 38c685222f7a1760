"""Times Sheaf and its peers side by side, and writes the results as JSON, Markdown and SVG.

Each contestant has a process of its own. They take turns at each workload, so that
a change in the machine's load falls on all of them alike. bench/run calls this.
"""

import argparse
import contextlib
import datetime
import json
import queue
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import report
from contestant import Contestant, Message
from results import (
    COMPILED,
    DETERMINISTIC,
    GGML,
    GO_LOOP,
    JAX,
    NUMPY,
    ONNX_RUNTIME,
    OTHER,
    SETS,
    SHEAF,
    TORCH,
    Results,
    Row,
)

HERE = Path(__file__).parent
PEER_TUNING = {
    # Huge pages, and freed memory kept for reuse. Otherwise page faults dominate the peers' times.
    "THP_MEM_ALLOC_ENABLE": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(16 << 30),
    # JAX would take most of the GPU's memory at once.
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    # Or torch.compile would start a pool of processes, beside whoever is being timed.
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
}
MAX_COMPILERS = 12  # processes at once, each with a workload's gigabytes of operands
TRANSFERS = "^(up|down)load/"
PREPARED = "/prepared"


@dataclass(frozen=True)
class Task:
    """A workload, as sheaf lists it, and the set that it counts in."""

    workload: Message
    group: str

    @property
    def name(self) -> str:
        """The workload's name."""
        return str(self.workload["name"])

    @property
    def for_peers(self) -> Message:
        """The workload as the peers get it. They have no way to prepare an index."""
        plain = {key: value for key, value in self.workload.items() if key != "prepared"}
        return plain | {"name": self.name.removesuffix(PREPARED)}

    def columns(self, on_cpu: bool) -> list[str]:
        """Lists the peers to ask. Those without a spelling for the work give no time."""
        op, job = self.workload["op"], self.group in ("jobs", "serve")
        if on_cpu and job:
            return [TORCH, COMPILED, GGML]
        if on_cpu:
            return [TORCH, ONNX_RUNTIME, *([] if self.workload["dtype"] == "bfloat16" else [NUMPY])]
        by_index = "index" in self.workload and (op.endswith("_grad") or op.startswith("scatter"))
        sums = by_index or (job and op != "serve_rows")
        return [TORCH, *([DETERMINISTIC] if sums else []), JAX, COMPILED]


class Peers:
    """The peers' processes."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.torch = self._torch()
        self.processes = [self.torch]
        if args.on_cpu:
            command = [args.ort_python, str(HERE / "peer_onnxruntime.py"), str(args.threads)]
            self.processes.append(Contestant(command, PEER_TUNING, args.patience))
        self.latest: tuple[Message, list[Message]] = {}, []

    def ask(self, task: Task) -> list[Message]:
        """Returns each process's answer. A prepared workload shares that of the plain one."""
        if self.latest[0] != task.for_peers:
            columns = task.columns(self.args.on_cpu)
            answers = [self._ask(self.torch, task, [c for c in columns if c != ONNX_RUNTIME])]
            if ONNX_RUNTIME in columns:
                answers.append(self._ask(self.processes[1], task, [ONNX_RUNTIME]))
            self.latest = task.for_peers, answers
        return self.latest[1]

    def compile(self, tasks: Sequence[Task]) -> None:
        """Fills torch.compile's cache from many processes. What fails is tried again later."""
        todo: queue.SimpleQueue[Task] = queue.SimpleQueue()
        for task in sorted(tasks, key=lambda t: t.group not in ("jobs", "serve")):  # slowest first
            if COMPILED in task.columns(self.args.on_cpu) and task.group != "prepared":
                todo.put(task)

        def work(_: int) -> None:
            compiler = self._torch("compile")
            compiler.env["OMP_WAIT_POLICY"] = "passive"  # they share the cores
            with contextlib.closing(compiler), contextlib.suppress(queue.Empty):
                while task := todo.get_nowait():
                    for reason in self._ask(compiler, task, [COMPILED])["failures"].values():
                        print(f"compiling {task.name}: {reason}", file=sys.stderr, flush=True)

        processes = min(self.args.threads, MAX_COMPILERS)
        with ThreadPoolExecutor(processes) as pool:
            list(pool.map(work, range(processes)))

    def _torch(self, *mode: str) -> Contestant:
        args, threads = self.args, str(self.args.threads)
        device = "cpu" if args.on_cpu else args.device
        command = [args.torch_python, str(HERE / "peer_torch.py"), device, threads, *mode]
        env = {**PEER_TUNING, "OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
        return Contestant(command, env, args.patience)

    def _ask(self, peer: Contestant, task: Task, columns: list[str]) -> Message:
        request = {"workload": task.for_peers, "columns": columns, "seconds": self.args.time / 1e3}
        answer = peer.ask(json.dumps(request))
        if answer.get("last"):
            peer.close()
        return {"failures": {columns[0]: answer["error"]}} if "error" in answer else answer


def parse_arguments(argv: Sequence[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sheaf", required=True, help="the sheaf command")
    parser.add_argument("--torch-python", required=True, help="a Python with PyTorch")
    parser.add_argument("--ort-python", help="a Python with ONNX Runtime, for a CPU")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--sets", default="", help="the sets to time, in order, with commas")
    parser.add_argument("--run", default="", help="a regexp that selects workloads")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--time", type=int, default=210, help="milliseconds for one timing")
    parser.add_argument("--loop", choices=["true", "false"], default="true", help="the Go loop")
    parser.add_argument("--stage", choices=["compile", "time", "both"], default="both")
    parser.add_argument("--patience", type=float, default=600, help="seconds for one answer")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the results")
    args = parser.parse_args(argv)
    args.on_cpu = args.device.startswith("cpu")
    usual = [name for name in SETS if name != "prepared" or not args.on_cpu]
    args.transfers = not (args.on_cpu or args.sets or args.run)
    args.sets = args.sets.split(",") if args.sets else usual
    if min(args.threads, args.time) < 1:
        parser.error("--threads and --time must be at least 1")
    if args.on_cpu and not args.ort_python:
        parser.error("a CPU needs --ort-python")
    return args


def list_tasks(args: argparse.Namespace) -> list[Task]:
    """Asks sheaf for the workloads. A whole run on a GPU adds uploads and downloads."""

    def listed(*flags: str) -> list[Message]:
        command = [args.sheaf, "bench", "--device", args.device, "--list", "--json", *flags]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
        if done.returncode:
            sys.exit(done.returncode)  # sheaf has said why
        return list(json.loads(done.stdout))

    tasks = [
        Task(w, OTHER if w["name"].endswith("/small") else group)
        for group in args.sets
        for w in listed("--set", group)
        if re.search(args.run, w["name"])
    ]
    if not tasks:
        sys.exit(f"no workload matches {args.run!r}")
    if args.transfers:
        tasks += [Task(w, OTHER) for w in listed("--sweep", "--run", TRANSFERS)]
    # A prepared workload follows the plain one, whose peers' times it shares.
    names = [task.for_peers["name"] for task in tasks]
    return sorted(tasks, key=lambda task: names.index(task.for_peers["name"]))


def start(sheaf: Contestant, peers: Peers) -> Results:
    """Starts every contestant and returns results with no rows."""
    with ThreadPoolExecutor() as pool:
        theirs = list(pool.map(Contestant.start, peers.processes))
    ours = sheaf.start()  # it measures the copy rate, so it starts alone
    for contestant, greeting in zip([sheaf, *peers.processes], [ours, *theirs], strict=True):
        if "error" in greeting:
            sys.exit(f"{' '.join(contestant.command)} did not start: {greeting['error']}")
    if ours["sheaf"].startswith("devel"):
        print("this build of sheaf does not name its commit", file=sys.stderr)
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


def measure(task: Task, sheaf: Contestant, peers: Peers) -> Row:
    ours = sheaf.ask(task.name)
    row = Row(task.name, copy_share=ours.get("copy_share"), group=task.group)
    if "error" in ours:
        row.failures[SHEAF] = ours["error"]
        sheaf.close()  # a fault on a GPU would fail the later workloads too
    row.times = {c: ours[key] for c, key in ((SHEAF, "us"), (GO_LOOP, "go_loop_us")) if key in ours}
    for answer in peers.ask(task):
        row.times |= answer.get("times", {})
        row.spellings |= answer.get("spellings", {})
        row.failures |= answer.get("failures", {})
    return row


def show(row: Row, elapsed: float) -> None:
    ratio = f"{r:6.2f}" if (r := row.ratio()) else " " * 6
    times = [f"{column}={report.micros(time)}" for column, time in row.times.items()]
    failures = [f"{column} FAILED: {reason}" for column, reason in row.failures.items()]
    print(f"{elapsed:3.0f}s {row.name:34}{ratio}", *times, *failures, flush=True)


def main() -> None:
    args, began = parse_arguments(), time.monotonic()
    tasks, peers = list_tasks(args), Peers(args)
    if args.stage != "time":
        peers.compile(tasks)
        print(f"compiled the peers in {time.monotonic() - began:.0f} s", flush=True)
    if args.stage == "compile":
        return
    args.out.mkdir(parents=True, exist_ok=True)
    path = args.out / f"{args.device.replace(':', '-')}.json"
    command = [args.sheaf, "bench", "--device", args.device, "--stdin", f"--time={args.time}ms"]
    if args.loop == "false":
        command.append("--loop=false")
    sheaf = Contestant(command, {"GOMAXPROCS": str(args.threads)}, args.patience)
    with contextlib.ExitStack() as stack:
        for contestant in (sheaf, *peers.processes):
            stack.callback(contestant.close)
        results = start(sheaf, peers)
        results.timing_ms = args.time
        print(f"{results.machine}; the ratio, then times in µs", flush=True)
        for task in tasks:
            results.rows.append(measure(task, sheaf, peers))
            show(results.rows[-1], time.monotonic() - began)
            report.write(results, path)
    print(f"\n{report.headline(results)}\n\nThe results are in {path.with_suffix('.*')}")
    if failed := [row.name for row in results.rows if SHEAF in row.failures]:
        sys.exit(f"Sheaf failed at {', '.join(failed)}")


if __name__ == "__main__":
    main()
