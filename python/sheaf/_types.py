"""The package's classes, and the extension's questions about other libraries'."""

import functools
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar


class Array(Protocol):
    """An array that speaks DLPack."""

    @property
    def __dlpack__(self) -> Any: ...


A = TypeVar("A", bound=Array)


class BadIndexError(IndexError, RuntimeError):
    """An index or an offset is out of range. What was to be updated in place is intact."""

    __module__ = "sheaf"


class UnavailableError(RuntimeError):
    """Sheaf cannot run here: the GPU is too old, or the process is the child of a fork."""

    __module__ = "sheaf"


@dataclass(frozen=True, slots=True, eq=False)
class Prepared(Generic[A]):
    """The result of `prepare`. It goes wherever an index goes; `cast` gives a plain copy."""

    _capsule: object = field(repr=False)
    _kind: type[A] = field(repr=False)


class Each(tuple[object, ...]):
    """The items of a list, each of which the extension passes as an argument of its own."""

    __slots__ = ()


def each(items: Iterable[object] | None) -> Each | None:
    return None if items is None else Each(items)


@functools.cache
def exchange_api(kind: type) -> object:
    """Return DLPack's table of C functions for PyTorch's tensors, and None for other arrays.

    Only PyTorch's will do, since Sheaf keeps the streams that it is given, and PyTorch never
    destroys one.
    """
    torch = sys.modules.get("torch")
    if torch and issubclass(kind, torch.Tensor):
        return getattr(kind, "__dlpack_c_exchange_api__", None)
    return None


def lend(array: Array) -> object:
    """Return a DLPack capsule whose data is ready on the CPU, or on CUDA's legacy stream."""
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"want an array that speaks DLPack, not {type(array).__name__}")
    try:
        return array.__dlpack__(max_version=(1, 0))
    except TypeError:
        return array.__dlpack__()


def name_of(choice: object) -> str:
    """Return the name of a dtype such as numpy.float32 or torch.float32."""
    return getattr(choice, "__name__", None) or str(choice).rpartition(".")[2]
