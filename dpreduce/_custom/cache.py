"""Keeps compiled operators on disk, one zip file each. Any entry may be deleted at any time."""

import contextlib
import hashlib
import json
import os
import re
import tempfile
import zipfile
from pathlib import Path

import platformdirs

from .._compiler import FLAGS, CompileError, compile_kernels, find_icpx

INCLUDE = Path(__file__).parents[1] / "include"
MOST_BYTES = 128 << 20
_MANIFEST = "manifest.json"

Modules = dict[str, bytes]


def _digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _compiler_identity() -> list[object] | None:
    try:
        icpx = find_icpx()
    except CompileError:
        return None
    return [str(icpx), icpx.stat().st_size, icpx.stat().st_mtime_ns]


def _private_folder() -> Path:
    """Modules run as native code on the CPU device, so nobody else may be able to plant one."""
    folder = platformdirs.user_cache_path("dpreduce")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_uid != os.geteuid() or folder.stat().st_mode & 0o022:
        raise PermissionError(folder)
    return folder


def _read(entry: Path) -> Modules | None:
    """Nothing if the entry is missing or damaged, or if a header or the compiler has changed."""
    try:
        with zipfile.ZipFile(entry) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            modules = {name: archive.read(name) for name in manifest["kernels"]}
        same_headers = all(_digest(path) == digest for path, digest in manifest["headers"].items())
    except Exception:  # Damage can surface as nearly anything.
        return None
    if not same_headers or _compiler_identity() not in (None, manifest["compiler"]):
        return None
    with contextlib.suppress(OSError):
        entry.touch()
    return modules


def _write(entry: Path, modules: Modules, headers: list[str]) -> None:
    manifest = {
        "kernels": list(modules),
        "compiler": _compiler_identity(),
        "headers": {path: _digest(path) for path in headers},
    }
    with (
        tempfile.NamedTemporaryFile(dir=entry.parent, suffix=".part", delete=False) as part,
        zipfile.ZipFile(part, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for name, content in {_MANIFEST: json.dumps(manifest).encode(), **modules}.items():
            archive.writestr(name, content)
    Path(part.name).replace(entry)


def _trim(folder: Path) -> None:
    """Keeps the most recently used files. What a killed writer left goes the same way."""
    files = [(path.stat(), path) for path in folder.iterdir() if path.suffix in (".zip", ".part")]
    room = MOST_BYTES
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
        room -= status.st_size
        if room < 0:
            path.unlink(missing_ok=True)


def _compile(source: str) -> tuple[Modules, list[str]]:
    """The modules, and the headers that went into them, the system's aside."""
    with tempfile.TemporaryDirectory() as folder:
        path, rule = Path(folder, "operator.cpp"), Path(folder, "operator.d")
        path.write_text(source, encoding="utf-8")
        modules = compile_kernels(
            find_icpx(), path, [f"-I{INCLUDE}", "-MMD", "-MF", str(rule), "-MT", "rule"]
        )
        words = re.findall(r"(?:\\.|[^\s\\])+", rule.read_text())[1:]
    paths = (re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words)
    return modules, [header for header in paths if Path(header).exists()]


def compile_cached(source: str) -> Modules:
    search_paths = [os.environ.get(name) for name in ("CPATH", "CPLUS_INCLUDE_PATH")]
    key = hashlib.sha256(json.dumps([source, FLAGS, str(INCLUDE), search_paths]).encode())
    try:
        entry = _private_folder() / f"{key.hexdigest()}.zip"
    except OSError:
        return _compile(source)[0]
    modules = _read(entry)
    if modules is None:
        modules, headers = _compile(source)
        with contextlib.suppress(OSError):
            _write(entry, modules, headers)
            _trim(entry.parent)
    return modules
