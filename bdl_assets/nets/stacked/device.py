"""All that differs between the CPU and a GPU: precision, memory and CUDA graphs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from weakref import WeakKeyDictionary

import numpy as np
import torch

from bdl_assets.core.arrays import Array
from bdl_assets.nets.normals import are_keys

CPU_BYTES = 2**27  # a larger stack would not fit in the caches
GPU_SHARE = 0.8  # of the free memory

_lock = threading.Lock()  # precision is global, and a process may capture one graph at a time
_POOLED_STREAMS = 32  # torch hands out so many in turn
_streams: WeakKeyDictionary[torch.cuda.CUDAGraph, torch.cuda.Stream] = WeakKeyDictionary()


@contextmanager
def on_device(device: torch.device) -> Iterator[None]:
    """Selects the card, and float32: no TF32, bfloat16 or autocast, whatever the caller chose."""
    matmul = torch.backends.cuda.matmul if device.type == "cuda" else torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    with _lock, torch.autocast(device.type, enabled=False), ExitStack() as undo:
        if device.type == "cuda":  # streams, graphs and free memory are those of the current card
            undo.enter_context(torch.cuda.device(device))
        if matmul.fp32_precision not in ("none", "ieee"):
            chosen, matmul.fp32_precision = matmul.fp32_precision, "none"
            # An unset precision reads as the inherited one, and must be left unset afterwards.
            restored = "none" if matmul.fp32_precision == chosen else chosen
            undo.callback(setattr, matmul, "fp32_precision", restored)
            matmul.fp32_precision = "ieee"
        yield


def from_host(array: Array) -> torch.Tensor:
    """A copy on the host. A key becomes its two halves, as torch has little uint64 arithmetic."""
    copy = np.array(array, order="C")
    return torch.from_numpy(copy.view(np.int32) if are_keys(copy) else copy)


def usable_bytes(device: torch.device) -> int:
    if device.type != "cuda":
        return CPU_BYTES
    cached = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    return int(GPU_SHARE * (torch.cuda.mem_get_info()[0] + cached))


def in_stacks(
    work: Callable[[slice], None], count: int, bytes_each: int, device: torch.device
) -> None:
    """Work through `count` networks of `bytes_each`, halving the stack if memory runs out."""
    start, size = 0, max(1, usable_bytes(device) // bytes_each)
    while start < count:
        size = min(size, count - start)
        try:
            work(slice(start, start + size))
            start += size
        except (RuntimeError, MemoryError) as error:
            if size == 1 or not _out_of_memory(error):
                raise
            # Leaving this block frees the stack, which the capture's stream may still be writing.
            torch.get_device_module(device).synchronize()
            size //= 2


def _out_of_memory(error: Exception) -> bool:
    """CUDA, cuBLAS and the CPU allocator raise a plain RuntimeError, so only its text can tell."""
    messages = "out of memory", "CUBLAS_STATUS_ALLOC_FAILED", "DefaultCPUAllocator"
    typed = isinstance(error, torch.OutOfMemoryError | MemoryError)
    return typed or any(message in str(error) for message in messages)


def run_and_record(step: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """Take one step, and return a function that takes each further one."""
    if device.type != "cuda" or (stream := _spare_stream()) is None:
        step()
        return step
    graph = torch.cuda.CUDAGraph()
    _streams[graph] = stream
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()  # cuBLAS sets itself up for this stream, which it may not do during a capture
        # Entering waits for the whole device. The captured step is recorded, not run.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            step()
    return graph.replay


def _spare_stream() -> torch.cuda.Stream | None:
    """One on which no living graph was captured.

    A graph holds the address of its stream's cuBLAS workspace, and torch frees that workspace when
    it destroys any graph of the stream (https://github.com/pytorch/pytorch/issues/193402).
    """
    streams, taken = (torch.cuda.Stream() for _ in range(_POOLED_STREAMS)), [*_streams.values()]
    return next((stream for stream in streams if stream not in taken), None)
