"""Runs PyTorch's own gathers and scatters, and their gradients, on Sheaf.

    import sheaf.torch
    sheaf.torch.enable()

They then give the same bits on every run, and a bad index is only an exception.
"""

import threading
import warnings
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any

import torch

from sheaf._types import UnavailableError
from sheaf.torch import _gradients, _indexing, _slices
from sheaf.torch._operands import DeclinedError, Operator

__all__ = ["counts", "disable", "enable"]

if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
    raise ImportError(f"sheaf.torch needs PyTorch 2.10 or later, not {torch.__version__}")

_OPERATORS = _slices.OPERATORS | _indexing.OPERATORS | _gradients.OPERATORS
_KEYS = ["CPU", "CUDA"] if torch.version.cuda else ["CPU"]

_lock = threading.Lock()
_libraries: list[Any] = []  # the one that holds the overrides, while the mode is on
_retired: list[object] = []  # overrides that another thread may still be running
_on_sheaf: defaultdict[str, int] = defaultdict(int)
_on_torch: defaultdict[str, int] = defaultdict(int)
_warned = threading.Event()


def enable() -> AbstractContextManager[object]:
    """Turn the mode on, for every thread. A `with` block then leaves it as it was before."""
    with _lock, warnings.catch_warnings():
        undo = ExitStack()
        if not _libraries:
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            library = torch.library.Library("aten", "IMPL")
            for key in _KEYS:
                for name, operator in _OPERATORS.items():
                    library.impl(name, _kernel(name, operator, key), key)
            _libraries.append(library)
            undo.callback(disable)
        return undo


def disable() -> None:
    """Give PyTorch its own kernels back."""
    with _lock:
        if not _libraries:
            return
        # PyTorch frees a kernel that it unregisters even in the middle of a call.
        if threading.active_count() == 1:
            _retired.clear()
        else:
            _retired.extend(_registered(name, key) for name in _OPERATORS for key in _KEYS)
        _libraries.pop()._destroy()


def counts() -> dict[str, dict[str, int]]:
    """Return the calls so far of each operator taken over: on "sheaf", and left to "torch"."""
    return {"sheaf": dict(_on_sheaf), "torch": dict(_on_torch)}


def _registered(name: str, key: str) -> Any:
    return torch.library.get_kernel(f"aten::{name}", key)


def _kernel(name: str, operator: Operator, key: str) -> Callable[..., Any]:
    stock = _registered(name, key)
    keys = torch.DispatchKeySet(getattr(torch.DispatchKey, key))

    def kernel(*args: Any, **kwargs: Any) -> Any:
        try:
            try:
                result = operator(*args, **kwargs)
            except MemoryError:
                torch.cuda.empty_cache()  # which may hold what Sheaf needs for scratch
                result = operator(*args, **kwargs)
        except DeclinedError as declined:
            reason = None if declined.repeats else str(declined)
        except (ValueError, NotImplementedError, UnavailableError) as refusal:
            reason = str(refusal)
        except MemoryError as error:
            raise torch.OutOfMemoryError(str(error)) from None
        else:
            _on_sheaf[name] += 1
            return result
        _on_torch[name] += 1
        result = stock.call_boxed(keys, *args, **kwargs)
        if reason and _may_vary(name, key) and not _warned.is_set():
            _warned.set()
            message = f"sheaf.torch left {name} to PyTorch, whose result may not repeat: {reason}"
            warnings.warn(message, stacklevel=3)
        return result

    # Dynamo would otherwise trace the kernel, after a graph break.
    untraced: Callable[..., Any] = torch.compiler.disable(kernel)
    return untraced


def _may_vary(name: str, key: str) -> bool:
    reads = name.partition(".")[0] in {"index", "index_select", "gather"}
    serial = key == "CPU" and torch.get_num_threads() == 1
    return not (reads or serial or torch.are_deterministic_algorithms_enabled())
