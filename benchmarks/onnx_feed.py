"""Runs an exported model as an outside user would: with NumPy, ONNX Runtime and its metadata alone.

As a script, it takes the file, a .npz of the columns, and a .npz to write the outputs to.
"""

import json
import sys
import time

import numpy as np
import onnxruntime

TIMED_ROWS = 300


def session_of(file) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(file, options)


def inputs_of(session: onnxruntime.InferenceSession) -> list[dict[str, str]]:
    return json.loads(session.get_modelmeta().custom_metadata_map["inputs"])


def feed(session: onnxruntime.InferenceSession, columns) -> dict[str, np.ndarray]:
    """`columns` are arrays by their names: of numbers, strings, datetime64 or timedelta64."""
    fed = {}
    for each in inputs_of(session):
        cells = np.asarray(columns[each["column"]])
        if cells.dtype.kind == "M":
            cells = cells - np.datetime64("1970-01-01")
        if cells.dtype.kind == "m":
            cells = cells / np.timedelta64(1, "s")
        fed[each["name"]] = cells.astype(object if each["type"] == "string" else float)[:, None]
    return fed


def seconds_each(call, arguments: list) -> np.ndarray:
    """The CPU time of each call, after a round that warms up."""
    times = []
    for argument in arguments * 2:
        start = time.thread_time()
        call(argument)
        times.append(time.thread_time() - start)
    return np.array(times[len(arguments) :])


def main(file: str, rows: str, out: str) -> None:
    session = session_of(file)
    fed = feed(session, np.load(rows))
    outputs = session.run(None, fed)
    count = min(TIMED_ROWS, len(outputs[0]) // 2)  # the first half are test rows as they are
    single = [{name: cells[[row]] for name, cells in fed.items()} for row in range(count)]
    seconds = seconds_each(lambda row: session.run(None, row), single)
    results = outputs[1] if len(outputs) == 2 else np.column_stack(outputs)
    np.savez(out, results=results, seconds=seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
