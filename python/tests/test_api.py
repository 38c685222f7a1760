"""The names that are promised. api.txt may only grow."""

import inspect
import unittest
from pathlib import Path

import sheaf
import sheaf.torch


def describe(module, name):
    value = getattr(module, name)
    if inspect.isclass(value):
        bases = [base.__name__ for base in value.__bases__]
        return f"class {module.__name__}.{name}({', '.join(bases)})"
    parameters = inspect.signature(value).parameters.values()
    bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    return f"{module.__name__}.{name}{bare}"


def listing():
    names = [name for name in dir(sheaf) if name[0] != "_" and name != "torch"]
    lines = [describe(sheaf, name) for name in names]
    return lines + [describe(sheaf.torch, name) for name in sheaf.torch.__all__]


class APITest(unittest.TestCase):
    def test_names_and_signatures_are_those_listed(self):
        listed = (Path(__file__).parents[1] / "api.txt").read_text(encoding="utf-8")
        self.assertEqual(listing(), listed.splitlines())
