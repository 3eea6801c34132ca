"""The process in which the GPU's kernels are tried first, where a fault cannot reach PyTorch.

It runs as a script, and loads only the compiled module, since importing PyTorch takes seconds.
"""

import importlib.util
import sys


def command(compiled_module: str) -> list[str]:
    is_python = sys.executable and not getattr(sys, "frozen", False)
    return [sys.executable, "-I", __file__, compiled_module] if is_python else []


if __name__ == "__main__":
    spec = importlib.util.spec_from_file_location("_kernels", sys.argv[1])
    assert spec and spec.loader
    kernels = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(kernels)
    sys.exit(kernels.serve_checks())
