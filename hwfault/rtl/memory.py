"""An associative memory on the testbench: one run of one cluster, which reads the whole memory's files."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes
from fpga_models.compiler.draws import RANDOM_BITS, random_word
from fpga_models.errors import InputError, whole_number
from fpga_models.faults.sets import Faults, Indices
from fpga_models.memory.datapath import CONSTRAINT, PATTERN, MemoryDatapath
from fpga_models.memory.wiring import Wiring, noise_word
from fpga_models.protection.protected import bare, protect_like
from hwfault.rtl.floorplan import Floorplan
from hwfault.rtl.memory_files import Words
from hwfault.rtl.netlist import INDEX_WIDTH, Netlist, NoVerilog, literal
from hwfault.rtl.subject import Subject

_NOISE_WIDTH, _MOST_DRAWS = 32, 1 << 24
_SEARCHED = 16  # a recall costs far more than an inference


def memory_subject(plan: Floorplan, stimuli: NDArray[Any], cluster: int | None) -> Subject:
    """A cluster's run; or where the library cannot build the memory's rule, whole recalls with no design."""
    memory = bare(plan.model)
    if memory.rule.schedule != "peeling":
        reason = f"the schedule {memory.rule.schedule!r} has no Verilog, and no clusters; only 'peeling' has"
    elif memory.rule.accept == "oracle":
        reason = "the acceptance test 'oracle' has no Verilog, since no hardware knows the stored pattern"
    else:
        return _Cluster(plan, stimuli, 0 if cluster is None else cluster).subject()
    if cluster is not None:
        raise InputError(f"{reason}; leave out the cluster to export whole recalls")

    def refuse() -> Netlist:
        raise NoVerilog(reason)

    state, neurons = memory.words.state, memory.neurons
    return Subject(
        description="whole recalls of a memory",
        inputs=stimuli[:, :neurons],
        input_format=state,
        output_format=state,
        respond=lambda rows, faults: plan.model.run_raw(stimuli[rows], faults=faults).states,
        netlist=refuse,
        vectors=[
            Words.of("stored", state.width, stimuli[:, neurons:-1]),
            Words.of("keys", RANDOM_BITS, stimuli[:, -1]),
        ],
        tables=_connections(memory.wiring),
        searched=_SEARCHED,
    )


def _connections(wiring: Wiring) -> list[Words]:
    return [
        Words.of(f"wiring_{name}", INDEX_WIDTH, each) for name, each in wiring._asdict().items() if name != "weight"
    ]


class _Cluster:
    def __init__(self, plan: Floorplan, stimuli: NDArray[Any], number: int) -> None:
        self.plan, self.stimuli = plan, stimuli
        self.memory: MemoryDatapath = bare(plan.model)
        wiring = self.memory.wiring
        self.number = whole_number("the cluster", number, least=0, most=len(wiring.first_row) - 2)
        ends = {name: getattr(wiring, name)[number : number + 2] for name in ("first_slot", "first_row")}
        self.slots, self.rows = (np.arange(*each) for each in ends.values())
        self.starts = wiring.first_edge[self.rows[0] : self.rows[-1] + 2]
        self.members, self.edges = wiring.neuron[self.slots], np.arange(self.starts[0], self.starts[-1])

        # One round over a list of one cluster. Every word keeps its address, so faults and protection carry over.
        alone = copy.copy(self.memory)
        alone.wiring, alone.words = wiring._replace(**ends), copy.copy(alone.words)
        alone.words.constants = alone.words.constants._replace(rounds=1)
        self.alone = protect_like(plan.model, alone)

    def subject(self) -> Subject:
        words, noise = self.memory.words, self._noise()
        by_layer = {CONSTRAINT: self.rows, PATTERN: self.members}
        return Subject(
            description=f"one run of cluster {self.number} of a memory",
            inputs=self.stimuli[:, self.members],
            input_format=words.state,
            output_format=words.state,
            respond=self._respond,
            netlist=self._netlist,
            vectors=[Words.of("noise", _NOISE_WIDTH, noise)],
            sizes={
                "DRAWS": noise.shape[1],
                "CONSTRAINT_NOISE_WIDTH": words.constraint_noise.width,
                "PATTERN_NOISE_WIDTH": words.pattern_noise.width,
            },
            tables=_connections(self.memory.wiring),
            in_use={
                name: self.edges if each.operand else by_layer[each.layer] for name, each in self.memory.sites.items()
            },
            searched=_SEARCHED,
        )

    def _respond(self, rows: Indices, faults: Sequence[Faults]) -> Codes:
        # A trace takes the plain kernel. The fast one lays out all clusters, and cannot run one of them.
        return np.asarray(self.alone.run_raw(self.stimuli[rows], trace=True, faults=faults).states[:, self.members])

    def _noise(self) -> Codes:
        """Each input's draws: for each step, a word per member and then per constraint."""
        k = self.memory.words.constants
        largest: Any = np.repeat([k.pattern_noise, k.constraint_noise], [len(self.members), len(self.rows)])
        steps = k.steps + 1 if largest.any() else 1
        if (count := len(self.stimuli) * steps * len(largest)) > _MOST_DRAWS:
            raise InputError(
                f"the noise would take {count:,} words, and at most {_MOST_DRAWS:,} are written; "
                "export fewer inputs, or allow fewer steps"
            )
        keys, draws = (np.array(each) for each in (self.stimuli[:, -1:], range(steps * len(largest))))
        with np.errstate(over="ignore"):  # The generator computes modulo 2**64.
            return np.asarray(noise_word(random_word(keys, 0), draws, np.tile(largest, steps)))  # type: ignore[arg-type]

    def _netlist(self) -> Netlist:
        plan, words, wiring, sites = self.plan, self.memory.words, self.memory.wiring, self.memory.sites
        netlist, k = Netlist(plan, words.state, words.state), words.constants
        noises = {"constraint_noise": words.constraint_noise, "pattern_noise": words.pattern_noise}
        netlist.ports |= {"draw": ("output", INDEX_WIDTH)} | {
            name: ("input", fmt.width) for name, fmt in noises.items()
        }
        netlist.clocks = (k.steps + 2) * (2 * len(self.edges) + 3 * len(self.rows) + 2 * len(self.members) + 1)
        parameters = {
            "MEMBERS": len(self.members),
            "CONSTRAINTS": len(self.rows),
            "STEPS": k.steps,
            "STATE": words.state,
            "TOP_STATE": literal(k.top, words.state.width),
            "WEIGHT": words.weight,
            "ACCUM": words.accum,
            "PSI": words.constraint_threshold,
            "PHI": words.pattern_threshold,
            **{name.upper(): fmt for name, fmt in noises.items()},
            "ACCEPT_QUIET": self.memory.rule.accept == "quiet",
            "MARGIN": literal(min(k.margin, 1 << words.accum.width), words.accum.width + 1),
            "FIRST_WEIGHT": self.starts[0],
            "FIRST_CONSTRAINT": self.rows[0],
            **netlist.wiring("cluster", "STARTS", self.starts - self.starts[0]),
            **netlist.wiring("cluster", "READS", wiring.slot[self.edges] - self.slots[0]),
            **netlist.wiring("cluster", "NEURONS", self.members),
            **netlist.wiring("cluster", "DEGREES", wiring.degree[self.slots]),
            "OPERAND_POINT": plan.point(f"{CONSTRAINT}.weight", on_operand=True).number,
            "CONSTRAINT_POINT": plan.point(f"{CONSTRAINT}.result").number,
            "STATE_POINT": plan.point(f"{PATTERN}.result").number,
        }
        ports = {name: name for name in ("reset", "in_valid", "out_valid", *netlist.ports)}
        stored = {"weight": f"{CONSTRAINT}.weight", "psi": f"{CONSTRAINT}.threshold", "phi": f"{PATTERN}.threshold"}
        for port, name in stored.items():
            ports |= netlist.rom(sites[name], port)
        netlist.add("cluster", "cluster", parameters, ports)
        return netlist
