"""The Verilog cast alone."""

import itertools
import subprocess
from collections import defaultdict

from hwfault.rtl.netlist import LIBRARY
from tests.support import oracle
from tests.support.golden import vectors


def in_every_mode(width, int_bits, signed):
    modes = itertools.product(oracle.ROUNDINGS, oracle.OVERFLOWS[: 4 + signed])
    return [oracle.Type(width, int_bits, signed, *each) for each in modes]


def spelt(t):
    return f"`HW_{'' if t.signed else 'U'}FIXED({t.width}, {t.int_bits}, `HW_{t.rounding}, `HW_{t.overflow})"


def simulate(folder, groups):
    """For each (source, targets, codes), the results by code and target."""
    lines, steps = ['`include "hwfault_formats.vh"', "module casts;"], []
    for g, (source, targets, codes) in enumerate(groups):
        lines.append(f"reg [{source.width - 1}:0] in{g};")
        for n, target in enumerate(targets):
            lines.append(f"wire {'signed' * target.signed} [{target.width - 1}:0] out{g}_{n};")
            lines.append(f"hwfault_cast #({spelt(source)}, {spelt(target)}) cast{g}_{n} (in{g}, out{g}_{n});")
        outputs = ", ".join(f"out{g}_{n}" for n in range(len(targets)))
        lines.append(f'task show{g}; #1 $display("{"%0d " * len(targets)}", {outputs}); endtask')
        steps += [f"in{g} = {source.width}'d{code % 2**source.width}; show{g};" for code in codes]
    (folder / "casts.v").write_text("\n".join([*lines, "initial begin", *steps, "end", "endmodule", ""]))
    modules = LIBRARY / "hwfault_cast.v", LIBRARY / "hwfault_widen.v"
    subprocess.run(["iverilog", "-I", LIBRARY, "-o", "casts", "casts.v", *modules], cwd=folder, check=True)
    printed = subprocess.check_output(["vvp", "casts"], cwd=folder, text=True)
    return [list(map(int, line.split())) for line in printed.splitlines()]


def test_every_code_in_every_mode_at_small_widths(icarus, tmp_path):
    groups = []
    for source in oracle.Type(6, 3), oracle.Type(5, 2, False), oracle.Type(3, 2, True, "RND", "SAT_SYM"):
        low, high = oracle.limits(source)
        for shape in itertools.product([1, 3], [-2, 1, 2, 5], [True, False]):
            groups.append((source, in_every_mode(*shape), range(low, high + 1)))
    expected = [[oracle.assign(code, a, b) for b in targets] for a, targets, codes in groups for code in codes]
    assert simulate(tmp_path, groups) == expected


def test_the_golden_casts_of_the_widest_words(icarus, tmp_path):
    rows = defaultdict(list)
    for row in vectors("from_fixed"):
        shapes = [(int(row[f"{p}width"]), int(row[f"{p}int_bits"]), row[f"{p}signed"] == "1") for p in ("src_", "")]
        if shapes[0][0] > 32:
            rows[tuple(shapes)].append(row)
    groups = [
        (oracle.Type(*source), in_every_mode(*target), [int(row["src_raw"]) for row in own])
        for (source, target), own in rows.items()
    ]
    expected = [
        [int(row[f"{t.rounding}/{t.overflow}"]) for t in targets]
        for (_, targets, _), own in zip(groups, rows.values(), strict=True)
        for row in own
    ]
    assert len(expected) > 300
    assert simulate(tmp_path, groups) == expected
