"""Tiny ONNX and TFLite models whose outputs are known beforehand."""

import zipfile

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from onnx import helper, numpy_helper

_TFLITE_TYPES = {"float32": schema.TensorType.FLOAT32, "uint8": schema.TensorType.UINT8}


def write_onnx(path, outputs, shape=(1, 3, 64, 96), dtype=np.float32, other_inputs=(), metadata=None, **saving):
    """Write a model that gives constant `outputs`, by name. An output that is text gives the input of that name."""
    inputs = {"images": (shape, dtype), **dict(other_inputs)}
    constants = {f"{name}_value": value for name, value in outputs.items() if not isinstance(value, str)}

    def port(name, shape, dtype):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)

    graph = helper.make_graph(
        [
            helper.make_node("Identity", [value if isinstance(value, str) else f"{name}_value"], [name])
            for name, value in outputs.items()
        ],
        "toy",
        [port(name, *kind) for name, kind in inputs.items()],
        [
            port(name, *(inputs[value] if isinstance(value, str) else (np.shape(value), np.float32)))
            for name, value in outputs.items()
        ],
        [numpy_helper.from_array(np.float32(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path, **saving)
    return path


def write_tflite(path, table, shape, dtype="float32", metadata=None, floor=None):
    """Write a model that adds its input's mean, of levels from 0 to 1, to `table`. In uint8, all is quantised.

    With a `floor`, it also compares that mean with it, as built-in suppression does its scores.
    """
    model = schema.ModelT()
    model.version = 3
    model.buffers = [schema.BufferT()]
    graph = schema.SubGraphT()
    graph.tensors, graph.operators, model.operatorCodes, model.subgraphs = [], [], [], [graph]

    def tensor(name, shape, values=None, kind=_TFLITE_TYPES[dtype]):
        made = schema.TensorT()
        made.name, made.shape, made.type = name, list(shape), kind
        if kind == schema.TensorType.UINT8:
            made.quantization = schema.QuantizationParametersT()
            made.quantization.scale, made.quantization.zeroPoint = [1 / 255], [0]
        if values is not None:
            made.buffer = len(model.buffers)
            model.buffers.append(schema.BufferT())
            model.buffers[-1].data = np.frombuffer(values.tobytes(), np.uint8)
        graph.tensors.append(made)
        return len(graph.tensors) - 1

    def operator(code, inputs, output, options):
        model.operatorCodes.append(schema.OperatorCodeT())
        model.operatorCodes[-1].builtinCode = model.operatorCodes[-1].deprecatedBuiltinCode = code
        made = schema.OperatorT()
        made.opcodeIndex, made.inputs, made.outputs = len(graph.operators), inputs, [output]
        made.builtinOptionsType = getattr(schema.BuiltinOptions, options)
        made.builtinOptions = getattr(schema, f"{options}T")()
        graph.operators.append(made)

    table = np.float32(table)
    stored = np.rint(table * 255).astype(np.uint8) if dtype == "uint8" else table
    image, mean, out = tensor("image", shape), tensor("mean", [1]), tensor("table", table.shape)
    axes = tensor("axes", [3], np.int32([1, 2, 3]), schema.TensorType.INT32)
    operator(schema.BuiltinOperator.MEAN, [image, axes], mean, "ReducerOptions")
    operator(schema.BuiltinOperator.ADD, [tensor("constant", table.shape, stored), mean], out, "AddOptions")
    if floor is not None:
        compared = [mean, tensor("floor", [1], np.float32([floor]))]
        operator(
            schema.BuiltinOperator.GREATER, compared, tensor("kept", [1], kind=schema.TensorType.BOOL), "GreaterOptions"
        )
    graph.inputs, graph.outputs = [image], [out]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    with zipfile.ZipFile(path, "a") as archive:
        for name, text in (metadata or {}).items():
            archive.writestr(name, text)
    return path
