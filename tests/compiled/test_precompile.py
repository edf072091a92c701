import subprocess
import sys

import numba
import pytest

UNCOMPILED = """
import gc, importlib, pathlib, varsel
from varsel.cli.precompile import compile_all
from varsel.compiled.dispatch import Kernel

Kernel.patient = True
compile_all()
root = pathlib.Path(varsel.__file__).parent
for path in root.rglob("*.py"):
    if "@kernel" in path.read_text("utf-8"):
        importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
kernels = {each for each in gc.get_objects() if type(each) is Kernel}
sources = [each.py_func for each in kernels]
called = {id(source.__globals__.get(n)) for source in sources for n in source.__code__.co_names}
print(*(each for each in kernels if not each.signatures and id(each) not in called), end="")
"""


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")
def test_no_kernel_is_left_to_compile():
    assert subprocess.check_output([sys.executable, "-c", UNCOMPILED], text=True) == ""
