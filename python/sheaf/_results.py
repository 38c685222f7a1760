"""Turns the extension's results into arrays of the caller's kind."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sheaf import _native
from sheaf._types import A, Prepared, exchange_api

Made = list[tuple[object, tuple[int, int]]]


class _Result(NamedTuple):
    """A result for one consumer. It is complete, or else queued on that consumer's own stream."""

    capsule: object
    device: tuple[int, int]

    def __dlpack__(self, *, max_version: tuple[int, int] | None = None, **_: object) -> object:
        if max_version and max_version[0] >= 1:
            return self.capsule
        return _native.unversioned(self.capsule)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device


@functools.cache
def _importer(kind: type) -> Callable[[object, tuple[int, int]], Any]:
    for base in kind.__mro__:
        package = base.__module__.partition(".")[0]
        library = sys.modules.get("jax.numpy" if package == "jaxlib" else package)
        if from_dlpack := getattr(library, "from_dlpack", None):
            if package == "torch":  # which takes a bare capsule several times as fast
                return lambda capsule, _: from_dlpack(capsule)
            return lambda capsule, device: from_dlpack(_Result(capsule, device))
    raise TypeError(f"the package of {kind.__name__} has no from_dlpack to make a result; give out")


def _kind(like: A | Prepared[A]) -> Any:
    return like._kind if isinstance(like, Prepared) else type(like)


def mark_written(array: Any) -> None:
    """Tell autograd of a write to a tensor, so that no gradient uses the values that it saved."""
    kind: type = type(array)
    if exchange_api(kind):
        sys.modules["torch"].autograd.graph.increment_version(array)


def one(like: A | Prepared[A], out: A | None, made: Made) -> A:
    if out is None:
        result: A = _importer(_kind(like))(*made[0])
        return result
    mark_written(out)
    return out


def several(like: A | Prepared[A], out: Sequence[A] | None, made: Made) -> tuple[A, ...]:
    if out is None or made:
        return tuple(one(like, None, [result]) for result in made)
    return tuple(one(like, array, made) for array in out)


def prepared(like: A | Prepared[A], made: Made) -> Prepared[A]:
    return Prepared(made[0][0], _kind(like))
