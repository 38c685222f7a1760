"""What several tests share."""

import subprocess
import sys
import textwrap

import torch

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


def run_program(text):
    """Run a program in a process of its own."""
    command = [sys.executable, "-c", textwrap.dedent(text)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
