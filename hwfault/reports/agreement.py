"""What `hwfault run --against` prints."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from hwfault.reports.listing import Listing
from hwfault.results.agreement import Agreement, Difference


def agreement_report(result: Agreement) -> Iterator[RenderableType]:
    """A row per comparison, what was left out, and last the verdict."""
    rows = [
        (each.layer, each.source, each.held_as, f"{each.words:,}", f"{each.differing:,}", f"{each.uncertain:,}")
        for each in result.compared
    ]
    yield Text()
    yield Listing(f"Against {result.file}", ["layer", "from", "held as"], ["words", "differ", "uncertain"], rows)
    if result.not_in_file:
        yield Text(f"Not compared, since the file lacks them: {', '.join(result.not_in_file)}.")
    if result.not_in_model:
        yield Text(f"Not compared, since they match no layer: {', '.join(result.not_in_model)}.")
    layers = len({each.layer for each in result.compared})
    scope = f"{layers} layer{'s' * (layers != 1)} on {result.inputs:,} input{'s' * (result.inputs != 1)}"
    if result.first:
        yield from map(Text, _difference(result.first))
    elif result.exact:
        yield Text(f"They agree bit for bit: {scope}.")
    else:
        yield Text(f"They agree as far as the file shows: {scope}.")
        yield Text(
            "That does not prove every bit: the file has too few digits to tell the uncertain words' codes from their "
            "neighbours. For that, save hls4ml's trace() of float64 inputs as an .npz."
        )


def _difference(first: Difference) -> Iterator[str]:
    word = ",".join(map(str, first.word))
    place = f", place {first.file_word} in its row" * (len(first.word) > 1)
    code = f"not a value of {first.format}" if first.file_raw is None else f"code {first.file_raw}"
    yield f"They differ, first in layer {first.layer}, input {first.input}, word {word} (counted from 0):"
    yield f"  hwfault: {first.real!r} (code {first.raw})"
    yield f"  {first.source}: {first.file_real!r} ({code}){place}"
