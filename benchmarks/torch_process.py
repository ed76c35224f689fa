"""PyTorch reads its huge-page switch once, so each setting gets a process of its own."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor


def _set_huge_pages(on: bool) -> None:
    os.environ["THP_MEM_ALLOC_ENABLE"] = str(int(on))


def start(huge_pages: bool) -> ProcessPoolExecutor:
    spawn = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(1, spawn, _set_huge_pages, (huge_pages,))
