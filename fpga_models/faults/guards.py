"""Protected words as a kernel reads them. It decodes by a vote, or for a linear code, by a table of syndromes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpga_models.arithmetic.format import Codes
from fpga_models.compiler.jit import inlined, record
from fpga_models.errors import InputError
from fpga_models.faults.sets import Indices
from fpga_models.faults.sites import Effect, Site

# One word of a fault site, as part of a protected word: the `bits` that it has, from bit `low` of a `plane`; none if it
# is unprotected. The data has the bits `ones`, of which `sign` is the sign and `copied` are voted on. `code` is where
# its decoder starts in the table. Once `rewritten`, the word holds the code for `written`.
CELL = record("bits low plane ones sign copied code rewritten written")
VOTE = np.zeros(1, np.int64)  # the decoder of a word with no check bits


class Guard(NamedTuple):
    """A site's part in protected words.

    Attributes:
        data, words: The protected site, and its word that each word of this one belongs to.
        cells: A `CELL` for each.
        code: The number of check bits; the data bits that each covers; then by syndrome, the data bits that the
            decoder keeps, those that it flips, and whether it flags the word.
    """

    data: Site
    words: Indices
    cells: NDArray[Any]
    code: Codes


def refuse_scaling(site: Site, effect: Effect) -> None:
    """A protected word takes only masks."""
    if effect.scales:
        raise InputError(
            f"{site.name} is protected, and a code acts on bits, not on noise or a gain; "
            "choose a fault of bits, or other sites"
        )


@inlined
def encoded(codes: Codes, cell: Any, data: int) -> tuple[int, int]:
    """The two planes of spare bits."""
    copy = data & cell["copied"]
    return copy | _check_bits(codes, cell["code"], data), copy


@inlined
def decoded(codes: Codes, cell: Any, data: int, first: int, second: int) -> tuple[int, bool]:
    """The data that the reader gets from three planes, and whether it flags them."""
    code = cell["code"]
    if not codes[code]:
        return data & ~cell["copied"] | data & first | data & second | first & second, False
    row = code + 1 + codes[code] + 3 * (first ^ _check_bits(codes, code, data))
    return data & codes[row] ^ codes[row + 1], codes[row + 2] != 0


@inlined
def _check_bits(codes: Codes, code: int, data: int) -> int:
    check = 0
    for bit in range(codes[code]):
        covered, half = data & codes[code + 1 + bit], 32
        while half:
            covered, half = covered ^ covered >> half, half >> 1
        check |= (covered & 1) << bit
    return check
