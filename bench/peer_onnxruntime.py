"""Times ONNX Runtime on the CPU, on the workloads that it has an operator for.

usage: peer_onnxruntime.py THREADS
"""

import sys
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from protocol import Answer, Request, Workload, microseconds, serve
from results import ONNX_RUNTIME

OPSET = 18
IR_VERSION = 9
READS = ("gather", "gather_nd", "index_sample", "broadcast")  # no operator works in place
PERIOD = 1_000_003  # random data repeats after so many elements, to save time
FATAL_ONLY = 4  # of ONNX Runtime's log levels


@dataclass(frozen=True)
class Node:
    """One operator with its operands."""

    operator: str
    inputs: list[NDArray[Any]]
    attributes: dict[str, Any] = field(default_factory=dict)
    constant: list[int] | None = None  # a last input that the graph itself holds


def has_operator(w: Workload) -> bool:
    if w.dtype not in ("float16", "float32") or w.read not in READS:
        return False
    # Its scatters add only float32, and ScatterND only along leading axes.
    return not w.scatters or (w.dtype == "float32" and w.axis == 0)


def node_for(w: Workload) -> Node:
    rng = np.random.default_rng(1)

    def data(shape: list[int]) -> NDArray[Any]:
        return np.resize(rng.random(PERIOD, np.float32).astype(w.dtype), shape)

    if w.op == "broadcast":
        return Node("Expand", [data(w.x)], constant=w.full)
    if w.op == "broadcast_grad":
        return Node("ReduceSum", [data(w.full)], constant=list(w.repeated_axes))
    x, i, add = data(w.x), w.draw_index(), {"reduction": "add"}
    match w.op:
        case "gather":
            return Node("Gather", [x, i], {"axis": w.axis})
        case "gather_grad":
            return Node("ScatterND", [x, i[:, None], data(w.index + w.x[1:])], add)
        case "gather_nd":
            return Node("GatherND", [x, i])
        case "gather_nd_grad":
            return Node("ScatterND", [x, i, data(w.index[:1] + w.x[w.index[1] :])], add)
        case "index_sample":
            return Node("GatherElements", [x, i], {"axis": 1})
        case "index_sample_grad":
            return Node("ScatterElements", [x, i, data(w.index)], {"axis": 1, **add})
    raise ValueError(f"no operator for {w.op}")


def model_for(node: Node, feed: dict[str, NDArray[Any]]) -> onnx.ModelProto:
    constants = []
    if node.constant is not None:
        constants.append(numpy_helper.from_array(np.array(node.constant, np.int64), "constant"))
    names = [*feed, *(c.name for c in constants)]
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in feed.items()
    ]
    output = helper.make_tensor_value_info("y", inputs[0].type.tensor_type.elem_type, None)
    operator = helper.make_node(node.operator, names, ["y"], **node.attributes)
    graph = helper.make_graph([operator], "workload", inputs, [output], constants)
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


def time_node(node: Node, threads: int, seconds: float) -> float:
    """Times the node with its inputs and its output bound, so that nothing is copied."""
    feed = {f"x{n}": a for n, a in enumerate(node.inputs)}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = FATAL_ONLY
    model = model_for(node, feed).SerializeToString()
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    y = session.run(None, feed)[0].copy()
    binding = session.io_binding()
    for name, a in feed.items():
        binding.bind_cpu_input(name, a)
    binding.bind_output("y", "cpu", 0, y.dtype, y.shape, y.ctypes.data)
    return microseconds(partial(session.run_with_iobinding, binding), seconds)


def measure(threads: int, request: Request) -> Answer:
    if not has_operator(request.workload):
        return Answer()
    return Answer({ONNX_RUNTIME: time_node(node_for(request.workload), threads, request.seconds)})


if __name__ == "__main__":
    serve({"ONNX Runtime": onnxruntime.__version__}, partial(measure, int(sys.argv[1])))
