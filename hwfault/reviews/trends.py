"""How a design fares as faults accumulate, and at other word lengths."""

from fpga_models.protection.protected import bare
from hwfault.campaigns.experiment import Experiment
from hwfault.campaigns.monte_carlo import Sampling, run_monte_carlo
from hwfault.faults.models import BitFlip, FaultModel
from hwfault.faults.spelling import spell_model
from hwfault.precision.sweep import Grid, run_sweep
from hwfault.results.monte_carlo import MonteCarloResult
from hwfault.results.sweep import SweepResult
from hwfault.reviews import effort
from hwfault.reviews.bench import Bench

_USUAL_CURVES = "flip", "open", "stuck-node"
_RATES_PER_BIT, _RATES_PER_PART = (1e-6, 1e-5, 1e-4, 3e-4, 1e-3), (1e-4, 1e-3, 0.01, 0.03, 0.1)
_CURVE_INPUTS, _CURVE_TRIALS, _SWEEP_INPUTS, _SWEEP_TRIALS = 1000, 500, 2000, 2000


def run_curves(bench: Bench, kinds: list[FaultModel]) -> dict[str, MonteCarloResult]:
    """By fault model, a campaign over rates. All designs get the same rates, so that they can be compared."""
    model, scope, costs, curves = bench.design.model, bench.scope, effort.Costs(bench.design.model), {}
    seconds = effort.CURVE * scope.effort / len(_RATES_PER_BIT)
    run = costs.broken_run * max(map(effort.slowdown, kinds))
    inputs, trials = _fitting(bench, seconds, costs.setup, run, _CURVE_INPUTS, _CURVE_TRIALS)
    data = bench.inputs(inputs, "Degradation curves")
    for number, kind in enumerate(kinds):
        if scope.fault is not None or kind.name in _USUAL_CURVES:
            settings = bench.settings(f"curve-{number}", data, fault=kind)
            rates = _RATES_PER_BIT if kind.per_bit or isinstance(kind, BitFlip) else _RATES_PER_PART
            sampling = Sampling(rate=rates, trials=trials, seed=scope.seed)
            curves[spell_model(kind)] = run_monte_carlo(Experiment(model, data.x, settings), settings, sampling)
        bench.steps.advance()
    return curves


def run_precision(bench: Bench) -> SweepResult:
    """The unprotected design at each word length, under single flips."""
    model, scope = bare(bench.design.model), bench.scope
    costs, bits = effort.Costs(model), list(scope.bits)  # type: ignore[arg-type]
    seconds = effort.SWEEP * scope.effort / len(bits)
    inputs, trials = _fitting(bench, seconds, costs.setup, costs.run, _SWEEP_INPUTS, _SWEEP_TRIALS)
    data = bench.inputs(inputs, "The precision trade-off")
    grid = Grid(bits=bits, trials=trials, seed=scope.seed)
    return run_sweep(model, data.x, grid, bench.settings("precision", data))


def _fitting(bench: Bench, seconds: float, setup: float, run: float, inputs: int, trials: int) -> tuple[int, int]:
    more = max(bench.scope.effort, 1) ** 0.5
    most = min(int(inputs * more), bench.design.inputs)
    return effort.share_out(seconds, setup, run, inputs=most, trials=int(trials * more))
