"""One set of faults, run alone and explained."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from fpga_models.arithmetic.format import Codes, Format
from fpga_models.errors import whole_number
from fpga_models.faults import measure
from fpga_models.faults.protocol import CORRECTED, DETECTED, Faultable
from fpga_models.faults.sets import Faults
from fpga_models.faults.sites import Target
from hwfault.campaigns.experiment import Judge, Settings
from hwfault.faults.spelling import listed_faults


class StruckWord(NamedTuple):
    """What one fault did to its word, in codes. For an open circuit, the word is the signal on the connection."""

    fault: str
    site: str
    index: tuple[int, ...]  # type: ignore[assignment]
    format: Format
    before: int
    after: int


class LayerChange(NamedTuple):
    """How many of a layer's words differ from the fault-free run's, and by how much at most."""

    layer: str
    words: int
    changed: int
    max_error: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Replay:
    """What some faults did to all inputs, and in detail to one.

    Attributes:
        inputs, changed, critical: The number of inputs, and of those whose outputs changed or were critical.
        input: The input that the rest is about.
        outcome: "masked", "tolerable" or "critical"; "changed" where there is no criterion. Protection adds
            "corrected" and "detected".
        clean, faulty: Its output values.
    """

    criterion: str
    inputs: int
    changed: int
    critical: int | None
    input: int
    outcome: str
    words: tuple[StruckWord, ...]
    layers: tuple[LayerChange, ...]
    clean: tuple[float, ...]
    faulty: tuple[float, ...]

    def summary(self) -> dict[str, Any]:
        """The same as plain data, with each word's bits and value."""
        words = [
            word._asdict()
            | {"format": str(word.format)}
            | {side: _spell_word(getattr(word, side), word.format) for side in ("before", "after")}
            for word in self.words
        ]
        return vars(self) | {"words": words, "layers": [each._asdict() for each in self.layers]}

    def __repr__(self) -> str:
        critical = "" if self.critical is None else f", {self.critical:,} critical"
        return (
            f"<Replay: {len(self.words):,} faults; of {self.inputs:,} inputs, {self.changed:,} changed{critical}; "
            f"input {self.input} is {self.outcome}>"
        )


def _spell_word(code: int, fmt: Format) -> dict[str, Any]:
    return {"raw": code, "real": float(fmt.real(code)), "bits": f"{code % (1 << fmt.width):0{fmt.width}b}"}


def replay(
    model: Faultable,
    x: Any,
    faults: Faults | str | Iterable[Faults | str],
    *,
    input: int | None = None,
    **settings: Any,
) -> Replay:
    """Runs `faults` together, and explains them on `input` or else on the input that they harm most.

    Args:
        faults: `Faults`, or text such as "flip@fc1.weight[3,11]:14", as `ExhaustiveResult.worst` gives it.
        **settings: Those of `hwfault.Settings` that choose the criterion.
    """
    return replay_listed(Judge(model, x, Settings(**settings)), faults, input)


def replay_listed(judge: Judge, faults: Faults | str | Iterable[Faults | str], input: int | None) -> Replay:
    """`replay`, for a judge that exists already."""
    listed = listed_faults(faults, judge.model)
    return explain(judge, judge.model.run_raw(judge.stimuli, faults=listed).raw, lambda _: listed, input)


def explain(
    judge: Judge,
    raw: Codes,
    faults_on: Callable[[int], list[Faults]],
    input: int | None,
    exposed: Faultable | None = None,
) -> Replay:
    """Explains the faulty outputs `raw`.

    Args:
        faults_on: Gives the faults that were present for an input.
        exposed: The hardware under the trial's hazards, if it drew transient faults itself.
    """
    model = judge.model

    def counts(inputs: slice) -> tuple[int, int]:
        measures = judge.measure(raw[None, inputs], inputs)[0]
        return int(measures[measure.CHANGED_INPUTS]), int(measures[measure.CRITICAL_INPUTS])

    changed, critical = counts(slice(None))
    if input is None:
        by_harm = np.argsort(-np.abs(raw.astype(float) - judge.clean).max(axis=1), kind="stable").tolist()
        input = next(each for each in by_harm if not critical or counts(slice(each, each + 1))[1])
    input = whole_number("the input", input, least=0, most=len(raw) - 1)
    alone, faults = slice(input, input + 1), faults_on(input)
    clean = model.run_raw(judge.stimuli[alone], trace=True)
    faulty = (exposed or model).run_raw(judge.stimuli[alone], trace=True, faults=faults)

    struck = [(each, model.sites[each.site], int(word)) for each in faults for word in np.ravel(each.words)]
    words = [
        StruckWord(
            each.kind,
            site.name,
            tuple(map(int, np.unravel_index(word, site.shape))),
            Target(site, each.on_operand).format,
            *codes,
        )
        for (each, site, word), codes in zip(struck, faulty.struck.tolist(), strict=True)
    ]
    layers = []
    for name, before in clean.layers.items():
        errors = np.abs(faulty.layers[name].astype(object) - before.astype(object))
        largest = float(model.sites[f"{name}.result"].format.real(float(errors.max())))
        layers.append(LayerChange(name, before.size, int(np.count_nonzero(errors)), largest))
    outcome = ("masked", "tolerable" if judge.judged else "changed", "critical")[sum(counts(alone))]
    if (decoded := np.max(getattr(faulty, "decoded", 0))) == DETECTED and outcome in ("masked", "tolerable"):
        outcome = "detected"
    elif decoded == CORRECTED and outcome == "masked":
        outcome = "corrected"
    return Replay(
        criterion=str(judge.criterion),
        inputs=len(raw),
        changed=changed,
        critical=critical if judge.judged else None,
        input=input,
        outcome=outcome,
        words=tuple(words),
        layers=tuple(layers),
        clean=tuple(model.output_format.real(clean.raw[0]).tolist()),
        faulty=tuple(model.output_format.real(faulty.raw[0]).tolist()),
    )
