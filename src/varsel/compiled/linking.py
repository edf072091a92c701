"""Steps are optimised once, inside the kernels that call them. It rests on Numba's private parts.

Left to itself, Numba makes machine code for each step together with all the steps below it, which
takes as long as everything else.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Unbuilt(JITCodeLibrary):
    """LLVM code that is only there to be linked into other code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class StepCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        state = self.state
        state.library = _Unbuilt(state.targetctx.codegen(), "step")
        # Numba knows each version of a step by a built-in function of its own, and never calls it.
        state.targetctx = state.targetctx.subtarget(get_executable=lambda *_: [].copy)
