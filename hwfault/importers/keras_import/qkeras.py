"""QKeras's quantisers as fixed-point formats."""

import ast
from typing import Any

from fpga_models.errors import InputError
from hwfault.importers.quantisers import Grid

# Each quantiser's leading arguments in order, with their defaults.
_ARGUMENTS: dict[str, dict[str, Any]] = {
    "quantized_bits": {"bits": 8, "integer": 0, "symmetric": 0, "keep_negative": True, "alpha": None},
    "quantized_relu": {"bits": 8, "integer": 0, "use_sigmoid": 0, "negative_slope": 0},
    "binary": {"use_01": False, "alpha": None},
}
# The settings that must keep these values.
_NEUTRAL: dict[str, tuple[Any, ...]] = {
    "alpha": (None, 1),
    "use_sigmoid": (0,),
    "negative_slope": (0,),
    "use_01": (0,),
    "qnoise_factor": (1,),
    "relu_upper_bound": (None,),
    "post_training_scale": (None,),
}


def name_and_settings(spec: Any) -> tuple[str, dict[str, Any]]:
    """Reads an activation or a quantiser: a name, text such as "quantized_relu(6,0)", or a serialised object."""
    if isinstance(spec, dict):
        return (spec["config"], {}) if isinstance(spec["config"], str) else (spec["class_name"], spec["config"])
    try:
        call = ast.parse(spec, mode="eval").body
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            return spec, {}
        names = list(_ARGUMENTS.get(call.func.id, ()))
        placed = {names[n] if names else str(n): each for n, each in enumerate(call.args)}
        arguments = placed | {str(each.arg): each.value for each in call.keywords}
        return call.func.id, {key: ast.literal_eval(each) for key, each in arguments.items()}
    except (SyntaxError, ValueError, IndexError, MemoryError):
        raise InputError(f"{spec!r} is not a supported activation or quantiser") from None


def is_quantiser(name: str) -> bool:
    """Whether `grid_of` knows it."""
    return name in _ARGUMENTS


def grid_of(spec: Any, *, kernel: bool = False) -> Grid:
    """What a quantiser does at inference."""
    name, given = name_and_settings(spec)
    if not is_quantiser(name):
        raise InputError(f"its quantiser {name} is not supported; use one of {', '.join(_ARGUMENTS)}")
    settings = _ARGUMENTS[name] | given
    if kernel and settings.get("alpha", 1) is None:  # QKeras turns that into a scale per channel.
        settings["alpha"] = "auto_po2"
    for key, allowed in _NEUTRAL.items():
        if settings.get(key, allowed[0]) not in allowed:
            raise InputError(f"its {name} has {key}={settings[key]!r}, which is not modelled; use {key}={allowed[-1]}")
    if name == "binary":
        return Grid.signs(1)
    bits, signed = settings["bits"], name == "quantized_bits" and bool(settings["keep_negative"])
    if bits == 1 and signed:
        raise InputError("a signed quantized_bits of one bit is not modelled; use binary(alpha=1)")
    narrow = signed and bool(settings["symmetric"])
    return Grid.of(2.0 ** (settings["integer"] + signed - bits), bits, signed=signed, narrow=narrow)
