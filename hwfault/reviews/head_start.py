"""Compiles some of the demo's kernels in a second process, since Numba compiles only one at a time in each."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from fpga_models.compiler.jit import cache_folder


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Meanwhile, fills the kernel cache if it lacks them. Should that fail, each is compiled when it is needed."""
    if (folder := cache_folder()) is None or any(folder.rglob("*.peel-*.nbi")):
        yield
        return
    print("A first run compiles the kernels, for about a minute.", file=sys.stderr)
    with subprocess.Popen([sys.executable, "-P", "-m", __name__], stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def _compile() -> None:
    """In the order that the demo needs them, while it compiles the trainer and the sweep itself."""
    import hwfault as hw
    from hwfault.assets import DIGITS_CLASSIFIER

    network, x = hw.load(DIGITS_CLASSIFIER, "ap_fixed<16,7>"), hw.load_data("digits").x[:1]
    hw.exhaustive(network, x, sites="softmax.inv_table", workers=1)
    memory = hw.AssociativeMemory.generate()
    hw.monte_carlo(memory, memory.queries(1), trials=1, workers=1)


if __name__ == "__main__":
    _compile()
