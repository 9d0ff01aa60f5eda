"""The decorator that compiles every Numba kernel and keeps its disk cache valid.

Numba invalidates a cached kernel only when the kernel's own file changes, although the machine
code also contains the kernels, intrinsics and constants that the file imports. Therefore the name
of each cache file includes a digest of all the source that the kernel can depend on.
"""

import ast
import functools
import hashlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, overload

from numba import njit

_DEFAULT_OPTIONS = {"cache": True, "nogil": True}


@overload
def compile_kernel[F: Callable[..., Any]](function: F, /, **options: Any) -> F: ...
@overload
def compile_kernel[F: Callable[..., Any]](**options: Any) -> Callable[[F], F]: ...
def compile_kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile ``function`` on its first call: ``@compile_kernel``, ``@compile_kernel(**options)``.

    ``options`` are those of ``numba.njit``; ``cache`` and ``nogil`` default to True.
    """
    if function is None:
        return functools.partial(compile_kernel, **options)
    options = _DEFAULT_OPTIONS | options
    if options["cache"]:
        # Numba derives the names of the cache files from the qualified name.
        function.__qualname__ += f"_{_compute_cache_digest(function)}"
    return njit(**options)(function)


def inline_kernel[F: Callable[..., Any]](function: F) -> F:
    """Inline ``function`` into the kernels that call it, so that their constants fold into it."""
    return compile_kernel(function, cache=False, inline="always", error_model="numpy")


def _compute_cache_digest(function: Any) -> str:
    """Hash the source dependencies of ``function`` and the values in its closure.

    Each specialization of a closure thus has its own cache index, which concurrent processes that
    compile different specializations cannot corrupt.
    """
    closure_values = [cell.cell_contents for cell in function.__closure__ or ()]
    digest = hashlib.sha256(repr(closure_values).encode())
    for _, source in sorted(_read_dependencies(function.__module__).items()):
        digest.update(source)
    return digest.hexdigest()[:16]


def _read_dependencies(module_name: str) -> dict[str, bytes]:
    """Read a module and all that it imports, transitively, from the same top-level package."""
    root_package = module_name.partition(".")[0]
    sources: dict[str, bytes] = {}
    pending_names = [module_name]
    while pending_names:
        name = pending_names.pop()
        module = sys.modules.get(name)
        path = getattr(module, "__file__", None)
        if path and name not in sources and name.partition(".")[0] == root_package:
            sources[name] = Path(path).read_bytes()
            pending_names += _list_imports(sources[name], sys.modules[name].__package__)
    return sources


@functools.cache
def _list_imports(source: bytes, package: str | None) -> tuple[str, ...]:
    """List the absolute names that ``source`` imports at top level. Not all are modules."""
    names = []
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
    return tuple(names)
