"""Compiles some of the demo's kernels in a second process, since Numba compiles only one at a time in each."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fpga_models.compiler.jit import cache_folder


@contextmanager
def compiling_ahead() -> Iterator[Callable[[], object]]:
    """Meanwhile, fills the kernel cache if it lacks them. Should that fail, each is compiled when it is needed.

    Yields:
        A function that waits until networks can be run, so that both processes do not compile that kernel.
    """
    if (folder := cache_folder()) is None or any(folder.rglob("*.follow_faults-*.nbi")):
        yield lambda: None
        return
    print("A first run compiles the kernels, for about a minute.", file=sys.stderr)
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        try:
            yield process.stdout.readline
        finally:
            process.kill()


def _compile() -> None:
    """Runs, and faults in tables. The demo itself compiles the trainer, the memory and the sweep of weights."""
    import hwfault as hw
    from hwfault.assets import DIGITS_CLASSIFIER

    network, x = hw.load(DIGITS_CLASSIFIER, "ap_fixed<16,7>"), hw.load_data("digits").x[:1]
    network.run(x)
    print("Networks can be run.", flush=True)
    hw.exhaustive(network, x, sites="softmax.inv_table", workers=1)
    hw.monte_carlo(network, x, rate=0.1, trials=1, workers=1)


if __name__ == "__main__":
    _compile()
