"""Work on several cores of this machine."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def process_pool(size: int, preload: str) -> ProcessPoolExecutor:
    """`preload` is the module that does the work. A plain fork is unsafe: a progress bar or DuckDB may have threads."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([preload])
    return ProcessPoolExecutor(size, context)
