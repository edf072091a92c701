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
print(*(each for each in gc.get_objects() if type(each) is Kernel and not each.signatures), end="")
"""


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")
def test_no_kernel_is_left_to_compile():
    assert subprocess.check_output([sys.executable, "-c", UNCOMPILED], text=True) == ""
