"""Files that took long to make, in the user's cache folder. Any of them may vanish at any time.

A cache that cannot be used is no error: reading finds nothing, and writing is skipped.
"""

import contextlib
import hashlib
import json
import os
import tempfile
from pathlib import Path

import platformdirs

MOST_BYTES = 128 << 20


def _path(key: object) -> Path:
    """The files run as native code, so nobody else may be able to plant one."""
    folder = platformdirs.user_cache_path("dpreduce")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o022:
        raise PermissionError(folder)
    return folder / hashlib.sha256(json.dumps(key).encode()).hexdigest()


def _trim(folder: Path) -> None:
    """Keeps the most recently used files. What a killed writer left goes the same way."""
    files = [(path.stat(), path) for path in folder.iterdir()]
    room = MOST_BYTES
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
        room -= status.st_size
        if room < 0:
            path.unlink(missing_ok=True)


def read(key: object) -> bytes | None:
    """What was written under `key`, which is anything that JSON holds, unless it is damaged."""
    try:
        path = _path(key)
        stored = path.read_bytes()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    checksum, content = stored[:32], stored[32:]
    return content if hashlib.sha256(content).digest() == checksum else None


def write(key: object, content: bytes) -> None:
    """Other processes see the whole of it, or nothing."""
    with contextlib.suppress(OSError):
        path = _path(key)
        handle, part = tempfile.mkstemp(dir=path.parent)
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(hashlib.sha256(content).digest() + content)
            Path(part).replace(path)
        finally:
            Path(part).unlink(missing_ok=True)
        _trim(path.parent)
