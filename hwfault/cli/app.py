"""The entry point, and the exit statuses: 0 done, 1 a check was not met, 2 bad input, 130 interrupted."""

import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Group, Parameter

import hwfault
from fpga_models.errors import InputError
from hwfault.cli.campaign import campaign
from hwfault.cli.compare import compare
from hwfault.cli.cosim import cosim
from hwfault.cli.demo import demo
from hwfault.cli.export import export
from hwfault.cli.harden import harden, mission
from hwfault.cli.inspect import inspect
from hwfault.cli.memory.analyse import analyse
from hwfault.cli.memory.build import build
from hwfault.cli.memory.learn import learn
from hwfault.cli.memory.recall import recall
from hwfault.cli.profile import profile
from hwfault.cli.replay import replay
from hwfault.cli.review import review
from hwfault.cli.run import run
from hwfault.cli.search import search
from hwfault.cli.show import show
from hwfault.cli.sweep import sweep
from hwfault.cli.train import train

app = App(
    name="hwfault",
    help="Bit-accurate fixed-point simulation and fault injection for neural networks on FPGAs.",
    help_format="plaintext",
    version=hwfault.__version__,
    default_parameter=Parameter(negative=()),
)
COMMANDS: dict[str, tuple[Callable[..., None], ...]] = {
    "Start": (demo, review, inspect, run),
    "Faults": (campaign, show, replay),
    "Precision": (profile, sweep, search),
    "Tolerance": (train, compare, mission, harden),
    "Hardware": (export, cosim),
}
for group, commands in COMMANDS.items():
    heading = Group.create_ordered(group)
    for place, command in enumerate(commands):
        app.command(command, group=heading, sort_key=place)
memory = app.command(
    App(
        name="memory",
        help="Build, learn, recall from and analyse a noisy-neuron associative memory.",
        group=Group.create_ordered("Associative memory"),
    )
)
for subcommand in (build, learn, recall, analyse):
    memory.command(subcommand)


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs a command, and exits with its status."""
    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        command(*bound.args, **bound.kwargs)
    except (CycloptsError, InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("Interrupted. The same command resumes any trials or training that -o has kept.", file=sys.stderr)
        sys.exit(130)
