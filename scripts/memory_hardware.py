"""Does internal noise still help in short words and faulty hardware? python scripts/memory_hardware.py [MEMORY.hwf]."""

from pathlib import Path

import cyclopts

import hwfault as hw

UPSILONS = 0, 0.2, 0.4, 0.6
FAULTS = [
    ("stuck constraint neurons", "stuck-node", "constraint.result", (0.05, 0.3)),
    ("stuck pattern neurons", "stuck-node", "pattern.result", (0.005,)),
    ("sign flips", "sign-flip", None, (3e-4, 1e-3)),
    ("bit flips", "flip", None, (1e-4,)),
    ("open circuits", "open", None, (3e-4, 1e-3)),
]


def main(memory: Path | None = None, *, epsilon: float = 0.1, devices: int = 40, queries: int = 25) -> None:
    """Prints PER, and in brackets SER, in percent.

    Args:
        memory: A .hwf file. By default, a generated memory.
        devices: Faulty memories for each figure.
        queries: For each of them.
    """
    model = hw.load(memory) if memory else hw.AssociativeMemory.generate()
    print(f"| Hardware | {' | '.join(f'upsilon {each:g}' for each in UPSILONS)} |\n|---|{'--:|' * len(UPSILONS)}")

    def row(title: str, rates: list[tuple[float, float]]) -> None:
        print(f"| {title} | {' | '.join(f'{100 * per:.0f} ({100 * ser:.1f})' for per, ser in rates)} |", flush=True)

    for bits in 8, 10, 12, 16:
        narrow = model.with_formats(hw.Format(bits, 4, rounding="RND"))
        measured = (narrow.rates(devices * queries, epsilon=epsilon, pattern_noise=each) for each in UPSILONS)
        row(f"{bits} bits", [(each.per.value, each.ser.value) for each in measured])
    for title, fault, sites, rates in FAULTS:
        settings = {"fault": fault, "sites": sites, "rate": rates, "trials": devices}
        results = [
            hw.monte_carlo(
                narrow.with_settings(pattern_noise=each), narrow.queries(queries, epsilon=epsilon), **settings
            ).points
            for each in UPSILONS
        ]
        for points in zip(*results, strict=True):
            row(f"16 bits, {title} at {points[0].dose:g}", [(each["per"].value, each["ser"].value) for each in points])


if __name__ == "__main__":
    cyclopts.run(main)
