import itertools

import numpy as np
import pytest

import hwfault as hw
from fpga_models.faults.protocol import CORRECTED, DETECTED
from fpga_models.faults.sets import FaultSets
from fpga_models.protection.storage import Storage


def storage_of(scheme, fmt):
    """Every word of a narrow format; of a wide one, its ends and some between."""
    if fmt.width <= 8:
        codes = np.arange(fmt.min_raw, fmt.max_raw + 1)
    else:
        codes = np.append(np.random.default_rng(0).integers(fmt.min_raw, fmt.max_raw, 5), [fmt.min_raw, fmt.max_raw, 0])
    return Storage(hw.Site(layer="a", role="weight", shape=codes.shape, format=fmt, stored=True), scheme, codes)


def flipped(storage, count):
    """Reads each word with each choice of `count` of its data and check bits flipped."""
    width, size = storage.site.format.width, storage.site.size
    choices = np.array(list(itertools.combinations(range(width + storage.spare.format.width), count)))
    bits = np.tile(choices.ravel(), size)
    owner, on_spare = np.arange(len(bits)) // count, bits >= width
    effect = hw.Effect(np.full(len(bits), -1), 1 << bits - width * on_spare, np.ones(len(bits)), np.zeros(len(bits)))
    faults = FaultSets(size * len(choices), owner, 0 * owner, owner // len(choices), effect)
    reading = storage.read(faults, on_spare, 0 * owner)
    assert len(reading.word) == faults.sets
    return reading


FORMATS = [hw.Format(n, 1, signed) for n in (1, 2, 4, 5, 8, 11, 12, 16, 26, 27, 57, 63) for signed in (True, False)]


@pytest.mark.parametrize("fmt", [*FORMATS, hw.Format(64, 1)], ids=str)
def test_secded_corrects_every_single_flip_and_detects_every_double(fmt):
    storage = storage_of(hw.Secded(), fmt)
    assert storage.spare.format.width == 1 + next(r for r in itertools.count() if 2**r >= fmt.width + r + 1)
    single = flipped(storage, 1)
    assert not single.errors.any()
    assert (single.decoded == CORRECTED).all()
    assert (flipped(storage, 2).decoded == DETECTED).all()


def test_a_miscorrected_triple_flip_is_never_called_corrected():
    triple = flipped(storage_of(hw.Secded(), hw.Format(8, 1)), 3)
    assert set(triple.decoded.tolist()) == {0, DETECTED}
    assert triple.errors[triple.decoded == 0].all()


def test_secded_stores_the_textbook_code():
    for data, check in storage_of(hw.Secded(), hw.Format(4, 4, False)).planes[:2].T.tolist():
        a, b, c, d = (data >> bit & 1 for bit in range(4))
        assert [check >> bit & 1 for bit in range(4)] == [a ^ b ^ d, a ^ c ^ d, b ^ c ^ d, a ^ b ^ c]


@pytest.mark.parametrize("fmt", FORMATS[:10], ids=str)
def test_parity_zeroes_a_word_after_one_flip_and_misses_two(fmt):
    storage = storage_of(hw.Parity(), fmt)
    single, double = flipped(storage, 1), flipped(storage, 2)
    assert (single.errors == storage.codes[single.word]).all()
    assert (single.decoded == DETECTED).all()
    assert double.errors.all()
    assert not double.decoded.any()


@pytest.mark.parametrize("fmt", [*FORMATS, hw.Format(64, 1)], ids=str)
def test_tmr_masks_every_single_flip(fmt):
    storage = storage_of(hw.Tmr(), fmt)
    assert storage.spare.size == 2 * storage.site.size * fmt.width
    for site in storage.site, storage.spare:
        errors, decoded = storage.read_every(hw.BitFlip().checked_patterns(site), on_spare=site is storage.spare)
        assert not errors.any()
        assert (decoded == CORRECTED).all()
