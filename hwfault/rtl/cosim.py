"""`cosim`: runs an exported folder's testbench in an HDL simulator."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from fpga_models.errors import InputError, real_number
from hwfault.campaigns.experiment import Progress
from hwfault.importers.files import FilePath
from hwfault.reports.summary import header
from hwfault.rtl.manifest import TRIAL_INPUTS, Export
from hwfault.rtl.memory_files import Bits, digest, parse_mem
from hwfault.rtl.simulators import Simulator, Stopped, choose, run

_SOURCES = ".v", ".vh", ".cpp"


class Mismatch(NamedTuple):
    """An output word that differs. Words are hexadecimal bit patterns, and the simulator's may hold x or z."""

    input: int
    word: int
    expected: str
    simulated: str
    trial: int | None
    faults: list[str]

    def __str__(self) -> str:
        under = "with no fault" if self.trial is None else f"in trial {self.trial} ({' and '.join(self.faults)})"
        return f"word {self.word} of input {self.input} {under}: expected {self.expected}, simulated {self.simulated}"


@dataclass(frozen=True, kw_only=True, repr=False)
class Cosimulation:
    """What a simulator made of an export.

    Attributes:
        simulator: Its name and version.
        fingerprint: The exported model's.
        inputs, faults: The export's fault-free inputs, and its trials, each of one fault or several.
        changing: The trials in which an output differs from the fault-free one.
        words, differing: The output words that were compared, and that differ. Both are 0 unless the run finished.
        problems: Whatever else voids the check, such as a file that is short or is not as it was exported.
        build_seconds, run_seconds: The simulator's CPU time.
    """

    simulator: str
    fingerprint: str
    subject: str
    inputs: int
    faults: int
    inputs_per_trial: int
    changing: int
    words: int = 0
    differing: int = 0
    first: Mismatch | None = None
    problems: tuple[str, ...] = ()
    build_seconds: float | None = None
    run_seconds: float | None = None

    @property
    def agrees(self) -> bool:
        """Whether every word was compared, and was equal, with nothing amiss."""
        return self.words > 0 and not self.differing and not self.problems

    @property
    def count(self) -> str:
        """How many words differ, as text."""
        return f"{self.differing:,} of {self.words:,} words differ" if self.words else "no words were compared"

    def summary(self) -> dict[str, Any]:
        """Its fields as plain data."""
        plain = {"agrees": self.agrees, "first": self.first and self.first._asdict(), "problems": list(self.problems)}
        return header() | vars(self) | plain

    def __repr__(self) -> str:
        scope = f"{self.inputs:,} inputs and {self.faults:,} fault trials, of which {self.changing:,} change an output"
        return f"<Cosimulation in {self.simulator}: {'; '.join([self.count, *self.problems, scope])}>"


def cosim(
    folder: FilePath, *, simulator: str | None = None, timeout: float = 600, progress: Progress | None = None
) -> Cosimulation:
    """Compiles and runs the Verilog in a folder that `export_rtl` wrote. The work is done on a temporary copy.

    Args:
        simulator: "icarus" or "verilator". By default, the quicker for this job of those that are installed.
        timeout: The most seconds for which the simulator may show no progress.
    """
    export, timeout = Export.read(folder := Path(folder)), real_number("timeout", timeout, least=0)
    if export.no_design:
        raise InputError(f"{folder} holds no design: {export.no_design}; its vectors are for a testbench of your own")
    chosen, found = choose(simulator, export.runs * export.clocks), dict[str, Any]()
    with tempfile.TemporaryDirectory(prefix="hwfault-") as scratch:
        words, problems = _copy_checked(folder, Path(scratch), export)
        runnable = not problems
        # A word that no input happens to depend on can be altered unseen, and then this is another model.
        altered = (name for name, bits in words.items() if digest(bits) != export.mem_files[name].sha256)
        problems += [f"{name}: its words are not those that were exported" for name in altered]
        try:
            if runnable:
                found = _simulate(chosen, Path(scratch), export, words, timeout, progress)
        except Stopped as reason:
            problems.append(str(reason))
    return Cosimulation(
        simulator=chosen.describe(),
        fingerprint=export.fingerprint,
        subject=export.subject,
        inputs=export.inputs,
        faults=len(export.trials),
        inputs_per_trial=export.inputs_per_trial,
        changing=export.changing,
        problems=tuple(problems),
        **found,
    )


def _copy_checked(folder: Path, scratch: Path, export: Export) -> tuple[dict[str, Bits], list[str]]:
    """Copies what the testbench reads. Returns the words of each sound .mem file, and what is wrong with the rest."""
    for path in folder.iterdir():
        if path.suffix in (*_SOURCES, ".mem") and path.is_file():
            # Simulators stop at a byte order mark, and Verilator drops a last word that no white space follows.
            (scratch / path.name).write_text(path.read_text("utf-8-sig", errors="replace") + "\n", "utf-8")
    needed = [*export.mem_files, *(name for name in export.other_files if name.endswith(_SOURCES))]
    words, problems = {}, [f"{name}: it is missing" for name in needed if not (scratch / name).exists()]
    for name, each in export.mem_files.items():
        if (path := scratch / name).exists():
            try:
                words[name] = parse_mem(path.read_text("utf-8"), width=each.width, count=each.words)
            except InputError as error:
                problems.append(f"{name}: {error}")
    return words, problems


def _simulate(
    simulator: Simulator,
    folder: Path,
    export: Export,
    words: dict[str, Bits],
    timeout: float,
    progress: Progress | None,
) -> dict[str, Any]:
    """The fields of a `Cosimulation` that the testbench gives."""

    def watch(text: str) -> None:
        if progress and (done := re.findall(r"^(\d+) runs done", text, re.MULTILINE)):
            progress(int(done[-1]), export.runs)

    watch("0 runs done")
    modules = [name for name in export.other_files if name.endswith(".v")]
    build, start = simulator.commands(modules, export.runs * export.clocks)
    build_seconds = run(build, folder, timeout)[1]
    log, run_seconds = run(start, folder, timeout, watch)
    if not (verdict := re.search(r"^(\d+) of (\d+) words differ$", log, re.MULTILINE)):
        reason = re.search(r"^stopped in .*", log, re.MULTILINE)
        raise Stopped(f"the testbench {reason[0] if reason else 'ended before its verdict'}")
    if (compared := int(verdict[2])) != (due := export.runs * export.output.words):
        raise Stopped(f"the testbench compared {compared:,} words, and the export has {due:,}")

    first = None
    if found := re.search(r"^run (\d+), word (\d+): expected (\w+), got (\w+)$", log, re.MULTILINE):
        row, trial = int(found[1]), None
        if (faulty := row - export.inputs) >= 0:
            row, trial = int(words[f"{TRIAL_INPUTS}.mem"][faulty]), faulty // export.inputs_per_trial
        first = Mismatch(row, int(found[2]), found[3], found[4], trial, [] if trial is None else export.trials[trial])
    seconds = {"build_seconds": round(build_seconds, 2), "run_seconds": round(run_seconds, 2)}
    return {"words": compared, "differing": int(verdict[1]), "first": first, **seconds}
