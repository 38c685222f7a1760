"""Calls ggml, from the lib folder under GGML_PREFIX, on PyTorch's memory."""

import ctypes
import functools
import os
from ctypes import c_bool, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from results import GGML

from .work import Function, Spelling

F32, I32 = 0, 26  # of ggml's types
SPARE_BYTES = 32 << 20  # for the graph, and for the little that each computation takes


@dataclass(frozen=True)
class Block:
    """One of ggml's formats."""

    name: str
    type: int
    elements: int
    size: int  # in bytes
    scales: tuple[int, ...]  # the offsets of its float16 fields


BLOCKS = {
    "q8_0": Block("q8_0", 8, 32, 34, (0,)),
    "q4_k": Block("q4_K", 12, 256, 144, (0, 2)),
    "q6_k": Block("q6_K", 14, 256, 210, (208,)),
}


class InitParams(ctypes.Structure):
    """ggml_init_params."""

    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


@functools.cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(str(Path(os.environ["GGML_PREFIX"], "lib", "libggml-cpu.so")))


def function(name: str, *parameters: Any) -> Function:
    """Declares a function whose result, if it is used, is a pointer."""
    return ctypes.CFUNCTYPE(c_void_p, *parameters)((name, library()))


def dequantize(block: Block, table: Tensor, ids: Tensor, out: Tensor) -> Function:
    decode = function(f"dequantize_row_{block.name}", c_void_p, c_void_p, c_int64)

    def call() -> Tensor:
        picked = table.index_select(0, ids)
        decode(picked.data_ptr(), out.data_ptr(), out.numel())
        return out

    return call


def get_rows(block: Block, table: Tensor, ids: Tensor, out: Tensor, threads: int) -> Function:
    # The context lies in a tensor, so that it has the same huge pages as the other peers' data.
    memory = torch.empty(table.nbytes + out.nbytes + SPARE_BYTES, dtype=torch.uint8)
    context = function("ggml_init", InitParams)(InitParams(len(memory), memory.data_ptr(), False))
    matrix = function("ggml_new_tensor_2d", c_void_p, c_int, c_int64, c_int64)

    def contents(node: int, like: Tensor) -> Tensor:
        start = function("ggml_get_data", c_void_p)(node) - memory.data_ptr()
        return memory[start : start + like.nbytes].view(like.dtype).view(like.shape)

    def operator(name: str, a: int, b: int) -> Any:
        return function(name, c_void_p, c_void_p, c_void_p)(context, a, b)

    source = matrix(context, block.type, out.shape[1], len(table))
    index, scalar = matrix(context, I32, len(ids), 1), matrix(context, F32, 1, 1)
    contents(source, table).copy_(table)
    contents(index, ids.int()).copy_(ids)
    picked = operator("ggml_get_rows", source, index)
    graph = function("ggml_new_graph", c_void_p)(context)
    # ggml gives one thread to a graph that has only get_rows, so this one also adds two numbers.
    for node in picked, operator("ggml_add", scalar, scalar):
        function("ggml_build_forward_expand", c_void_p, c_void_p)(graph, node)
    compute = function("ggml_graph_compute_with_ctx", c_void_p, c_void_p, c_int)
    result = contents(picked, out)  # a view, which keeps the memory alive

    def call() -> Tensor:
        compute(context, graph, threads)
        return result

    return call


def spellings(block: Block, table: Tensor, ids: Tensor, out: Tensor) -> list[Spelling]:
    """Returns the ways to decode some rows of a table."""
    operands = block, table, ids, out
    ways = {
        "dequantize_row": lambda: dequantize(*operands),
        "get_rows": lambda: get_rows(*operands, torch.get_num_threads()),
        "get_rows on one thread": lambda: get_rows(*operands, 1),
    }
    return [Spelling(name, bind, GGML, deferred=True) for name, bind in ways.items()]
