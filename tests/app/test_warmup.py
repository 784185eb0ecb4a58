import subprocess
import sys

UNUSED_KERNELS = """
import importlib, pkgutil
from numba.extending import is_jitted
import y4s

y4s.warmup("generic")
for module in pkgutil.walk_packages(y4s.__path__, "y4s."):
    if module.name != "y4s.__main__":
        for name, value in vars(importlib.import_module(module.name)).items():
            if is_jitted(value) and value.targetoptions.get("nogil"):  # not what is `pasted`
                print(module.name, name, "compiled" if value.signatures else "unused")
"""


def test_warmup_compiles_every_kernel():
    run = subprocess.run(
        [sys.executable, "-c", UNUSED_KERNELS], stdout=subprocess.PIPE, text=True, check=True
    )
    assert "compiled" in run.stdout
    assert [line for line in run.stdout.splitlines() if line.endswith("unused")] == []
