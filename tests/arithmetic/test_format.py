import re

import numpy as np
import pytest
from fxpmath import Fxp

import hwfault as hw
from fpga_models.arithmetic.quantize import quantize_parameters
from hwfault import Format
from tests.support import oracle


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ap_fixed<16,6>", Format(16, 6, True, "TRN", "WRAP")),
        (" ap_ufixed< 8, 3, AP_RND_CONV, AP_SAT > ", Format(8, 3, False, "RND_CONV", "SAT")),
        ("fixed<8,-3,RND>", Format(8, -3, rounding="RND")),
        ("ufixed<8,12,TRN,SAT_SYM,0>", Format(8, 12, False, overflow="SAT_SYM")),
        ("fxp-s16/10", Format(16, 6)),
        ("fxp-u8/-2", Format(8, 10, False)),
    ],
)
def test_notations(text, expected):
    assert Format.parse(text) == expected
    assert Format.parse(str(expected)) == expected == eval(repr(expected))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "Q8.8",
            "ambiguous, because authors disagree on whether Q notation counts the sign bit; write 'ap_fixed<16,8>'",
        ),
        ("Q15", "or 'ap_fixed<16,1>' if not"),
        ("ap_fixed<16>", "cannot read format"),
        ("ap_fixed<1 6,6>", "cannot read format"),
        ("16,6", "cannot read format"),
        ("", "cannot read format"),
        ("ap_int<8>", "write 'ap_fixed<8,8>'"),
        ("ap_fixed<0,0>", "from 1 to 64, not 0"),
        ("ap_fixed<65,6>", "from 1 to 64, not 65"),
        ("ap_fixed<8,9999>", "int_bits must be a whole number from -256 to 256"),
        ("ap_fixed<8,3,AP_SAT>", "rounding must be one of TRN, "),
        ("ap_fixed<8,3,AP_RND,AP_WRAP,1>", "saturation bits"),
        ("ap_ufixed<8,3,AP_RND,AP_WRAP_SM>", "WRAP_SM needs a signed format"),
    ],
)
def test_bad_text(text, message):
    with pytest.raises(hw.InputError, match=re.escape(message)):
        Format.parse(text)


@pytest.mark.parametrize(
    "value", [16, None, {"width": 8}, {"width": 8.5, "int_bits": 1}, {"width": 8, "int_bits": 1, "signed": "no"}]
)
def test_bad_descriptions(value):
    with pytest.raises(hw.InputError):
        Format.of(value)


@pytest.mark.parametrize("rounding", oracle.ROUNDINGS)
@pytest.mark.parametrize("overflow", ["WRAP", "SAT"])
def test_fxpmath_carries_the_format_and_agrees(rounding, overflow):
    fmt, values = Format(6, 3, True, rounding, overflow), np.arange(-200, 200) / 32
    ours = fmt.to_fxp(fmt.quantize(values))
    assert (ours.dtype, Format.of(ours)) == (fmt.dtype, fmt)
    assert ours.val.tolist() == Fxp(values, like=ours).val.tolist()


def test_an_fxp_is_cast_from_its_codes():
    wide = Fxp([2**61 + 1, -3], True, 63, 10, raw=True)
    assert Format(64, 53).quantize(wide).tolist() == [2**62 + 2, -6]
    assert Format(8, 4).quantize(Fxp(1.5, False, 8, 4)) == 24


def test_fxp_values_with_no_ap_fixed_meaning_are_refused():
    with pytest.raises(hw.InputError, match="scale"):
        Format(8, 4).quantize(Fxp([1.0], True, 8, 4, scale=3))
    with pytest.raises(hw.InputError, match="'ceil' has no ap_fixed mode"):
        Format.of(Fxp(None, True, 8, 4, rounding="ceil"))
    with pytest.raises(hw.InputError, match="run from -128 to 127"):
        Format(8, 4).to_fxp([128])


@pytest.mark.parametrize("frac_bits", [-3, 0, 1, 2, 4, 10, 17, 30])
def test_parameters_near_every_boundary_are_cast_as_printed(frac_bits):
    rng = np.random.default_rng(frac_bits + 3)
    offsets = rng.choice([0, 1, -1], 400) * 10.0 ** rng.uniform(-frac_bits - 2, -frac_bits + 1, 400)
    reals = np.append(rng.integers(-40, 40, 400) * 2.0 ** -(frac_bits + 1) + offsets, [0, 5e-324, -5e-324, 1e300])
    for rounding in oracle.ROUNDINGS:
        fmt = 40, 40 - frac_bits, True, rounding, "SAT"
        expected = [oracle.from_text(each, oracle.Type(*fmt)) for each in reals.tolist()]
        assert quantize_parameters(reals, Format(*fmt)).raw.tolist() == expected
