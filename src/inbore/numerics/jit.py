"""How every kernel is compiled."""

import logging
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import event
from numba.extending import register_jitable

# All of fastmath but its promise that there is no NaN or infinity.
_FASTMATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_SETTINGS: dict[str, Any] = {"fastmath": _FASTMATH, "error_model": "numpy"}
_KERNEL_SETTINGS: dict[str, Any] = {"cache": True, "nogil": True, "no_cfunc_wrapper": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the GIL."""
    return cast(Function, numba.njit(**_SETTINGS, **_KERNEL_SETTINGS)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiled into the kernels that call it, because a call would cost as much as its work."""
    return register_jitable(forceinline=True, **_SETTINGS)(function)


class _CompilationNotice(event.Listener):
    """Explains the wait, once, when a kernel of ours is not in the cache."""

    given = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__
        if not self.given and str(module).startswith("inbore."):
            self.given = True
            logging.getLogger("inbore").warning(
                "inbore is compiling its kernels for this computer. Later runs will not wait."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompilationNotice())
