"""Turns a trained network into the ONNX graph that the plugin loads."""

import tempfile
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import quantize_dynamic

from weir_training.transformer.network import Network
from weir_training.transformer.tokens import MAX_TOKENS


def to_onnx(model: Network, *, int8: bool) -> bytes:
    """Return the network as an ONNX graph from "tokens" to "logit"."""
    program = torch.onnx.export(
        model.cpu().train(mode=False),
        (torch.zeros((1, 8), dtype=torch.int64),),
        input_names=["tokens"],
        output_names=["logit"],
        dynamic_shapes=({1: torch.export.Dim("length", min=2, max=MAX_TOKENS)},),
        verbose=False,
    )
    if program is None:
        raise RuntimeError("the exporter returned no graph")
    graph = program.model_proto
    # Notes on the nodes hold stack traces, and so paths on the machine that trained the model.
    for part in (graph.graph, *graph.graph.node, *graph.graph.input, *graph.graph.output):
        part.ClearField("metadata_props")
    graph.graph.ClearField("value_info")
    if not int8:
        return bytes(graph.SerializeToString())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        onnx.save(graph, path)
        # Seven-bit weights cannot saturate on a CPU without VNNI, so scores agree between CPUs.
        quantize_dynamic(path, path, ["MatMul", "Gather"], per_channel=True, reduce_range=True)
        return path.read_bytes()
