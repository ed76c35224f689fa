from dpctl import SyclEvent, SyclQueue
from dpctl.memory._memory import _Memory

class Kernel:
    def __init__(self, queue: SyclQueue, module: bytes, name: str, options: str, /) -> None: ...
    @property
    def max_work_group_size(self) -> int: ...
    @property
    def argument_count(self) -> int: ...
    @property
    def sub_group_size(self) -> int: ...

class Launch:
    def __init__(
        self,
        kernel: Kernel,
        work_groups: int,
        work_group_size: int,
        arguments: bytes,
        local_bytes: int,
        /,
    ) -> None: ...
    def submit(
        self,
        queue: SyclQueue,
        pointers: tuple[int, ...],
        after: list[SyclEvent],
        ending: bytes = b"",
        /,
    ) -> SyclEvent: ...

def unshared(allocations: list[_Memory], /) -> list[_Memory]: ...
def advise_huge_pages(address: int, size: int, /) -> None: ...
