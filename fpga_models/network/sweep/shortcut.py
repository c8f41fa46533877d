"""The Python side of the sweep kernel: batches, workspaces and results."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpga_models.compiler.jit import for_kernel
from fpga_models.compiler.lanes import lane_count, new_tile
from fpga_models.faults.criteria import MOST_VERDICTS
from fpga_models.faults.measure import COLUMNS, Answers, Measures
from fpga_models.faults.protocol import Batch, Tally, pieces
from fpga_models.faults.sets import Indices
from fpga_models.faults.sites import Effect, Target
from fpga_models.network.events import ACCUM
from fpga_models.network.program import Linked
from fpga_models.network.sweep import plan
from fpga_models.network.sweep.grouped import new_groups, weight_changes
from fpga_models.network.sweep.kernel import sweep_block
from fpga_models.network.sweep.layout import (
    DIRECT,
    GROUPED,
    LISTED,
    SHARED,
    TABLE,
    Block,
    Listed,
    Masks,
    Outcomes,
    Route,
    Tallies,
    Workspace,
)
from fpga_models.network.sweep.shared import new_distinct

_MOST_NODES = 16  # per batch: enough to repay the clean run, few enough for their splits to stay in cache
_MOST_FAULTS_PER_NODE = 1 << 14
_MOST_LISTED_SPLITS = 1 << 14  # nodes x nodes of the next layer
_LISTED_ROWS = 64
_NONE = np.zeros(0, np.int64)


class NetworkShortcut:
    """A `Shortcut` for a chain of steps, which computes only what each fault can change."""

    def __init__(self, linked: Linked, codes: NDArray[Any], target: Target, words: Indices, route: Route) -> None:
        """`words` holds the site's flat indices with a row per node."""
        self.linked, self.codes, self.site, self.words, self.route = linked, codes, target.site, words, route
        self._places = np.empty(words.size, np.intp)
        self._places[words.ravel()] = np.arange(words.size)
        self._entry_size = linked.steps[route.entry].n_out if route.entry_split else 0
        # Any compiling happens here, on the thread that Ctrl-C interrupts.
        self.call(DIRECT, range(0), Block(0, 1, 0, 1), Masks(_NONE, _NONE))

    def sweep(self, patterns: Effect) -> "ShortcutSweep":
        return ShortcutSweep(self, Masks(patterns.keep, patterns.flip))

    def measure(self, words: Indices, effect: Effect, answers: Answers) -> Measures:
        order = np.argsort(self._places[words])
        nodes, taps = np.divmod(self._places[words[order]], self.route.fan_in)
        masks, taps = Masks(effect.keep[order], effect.flip[order]), taps.astype(self.linked.lane)
        measures = np.zeros((len(words), len(COLUMNS)))
        for part in pieces(len(self.words), max(_MOST_LISTED_SPLITS // max(self._entry_size, 1), _MOST_NODES)):
            starts = np.searchsorted(nodes, np.arange(part.start, part.stop + 1))
            if starts[0] < starts[-1]:
                block, listed = (
                    Block(part.start, len(part), 0, self.route.fan_in),
                    Listed(starts, taps, answers, measures),
                )
                self.call(LISTED, range(len(self.codes)), block, masks, listed=listed)
        return measures[np.argsort(order)]

    def call(
        self, method: int, inputs: range, block: Block, masks: Masks, changes: Any = _NONE, listed: Listed | None = None
    ) -> Tallies:
        """Runs the kernel on one block."""
        program, route, lane = self.linked.program, self.route._replace(method=method), self.linked.lane
        if not route.own_split:  # The kernel puts each fault into the words for a moment.
            program = program._replace(words=program.words.copy())
        patterns = 0 if listed else len(masks.keep)
        verdicts, errors = (np.zeros((block.nodes, patterns, block.taps), lane) for _ in range(2))
        tallies = Tallies(verdicts, errors, new_tile(-(-len(inputs) // lane_count(lane)), lane))
        sweep_block(
            program,
            route,
            block,
            masks,
            for_kernel(self.codes[inputs.start : inputs.stop], lane),
            self._workspace(method, block, patterns),
            new_distinct(block.taps * patterns * (method == SHARED), lane),
            new_groups(block.taps * (method == GROUPED), changes, lane),
            listed or Listed(_NONE, np.zeros(0, lane), Answers(), np.zeros((0, 0))),
            tallies,
        )
        return tallies

    def _workspace(self, method: int, block: Block, patterns: int) -> Workspace:
        linked, route, lane = self.linked, self.route, self.linked.lane
        faults, entry_rows = block.taps * patterns, self._entry_size * route.entry_split
        followed = {DIRECT: block.taps, SHARED: -(-faults // lane_count(lane)), LISTED: 0}.get(
            method, route.table_words
        )
        return Workspace(
            clean=linked.new_tile(),
            faulty=linked.new_tile(),
            scratch=linked.new_scratch(),
            own_splits=new_tile(block.taps * route.own_split, lane),
            entry_splits=new_tile(block.nodes * entry_rows, lane),
            partials=new_tile(block.taps * (route.stage == ACCUM), lane),
            focus=new_tile(route.output_size + 2 + entry_rows, lane),
            words=new_tile({SHARED: faults, LISTED: _LISTED_ROWS}.get(method, max(block.taps, followed)), lane),
            live=np.zeros(block.taps, lane),
            followed=Outcomes(new_tile(followed, lane), new_tile(followed, lane)),
            looked_up=Outcomes(*(new_tile(block.taps * (method == TABLE), lane) for _ in range(2))),
        )


class ShortcutSweep:
    """A `Sweep` by whichever method is cheapest."""

    def __init__(self, shortcut: NetworkShortcut, masks: Masks) -> None:
        self._shortcut, self._masks = shortcut, masks
        linked, route, patterns = shortcut.linked, shortcut.route, len(masks.keep)
        self._taps = min(route.fan_in, max(_MOST_FAULTS_PER_NODE // patterns, 1))
        self._changes = weight_changes(linked, route, shortcut.site, masks)
        costs = plan.method_costs(linked, route, self._taps, patterns, groups=len(self._changes) > 0)
        self._method, self._cycles_per_node = min(costs.items(), key=lambda item: item[1])

    def batches(self) -> Iterator[Batch]:
        linked, (nodes, taps) = self._shortcut.linked, self._shortcut.words.shape
        block = int(np.clip(plan.BATCH_CYCLES // self._cycles_per_node, 1, min(nodes, _MOST_NODES)))
        tiles = plan.BATCH_CYCLES // (block * self._cycles_per_node + sum(map(plan.step_cycles, linked.steps)))
        lanes = lane_count(linked.lane)
        inputs = pieces(len(self._shortcut.codes), int(np.clip(tiles, 1, MOST_VERDICTS // lanes)) * lanes)
        return itertools.starmap(Batch, itertools.product(inputs, pieces(nodes, block), pieces(taps, self._taps)))

    def run(self, batch: Batch) -> Tally:
        inputs, nodes, taps = batch
        block = Block(nodes.start, len(nodes), taps.start, len(taps))
        verdicts, errors, by_input = self._shortcut.call(self._method, inputs, block, self._masks, self._changes)
        return Tally(
            self._shortcut.words[nodes.start : nodes.stop, taps.start : taps.stop],
            verdicts.swapaxes(1, 2),
            errors.swapaxes(1, 2) if self._shortcut.route.rule.sizes else None,
            by_input.ravel()[: len(inputs)],
        )
