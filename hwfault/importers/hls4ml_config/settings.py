"""Checks every key of a configuration, and looks settings up by name, then by type, then for the model."""

import re
import reprlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from fpga_models.arithmetic.format import Format
from fpga_models.errors import InputError, blame

SECTIONS = "Model", "LayerType", "LayerName"
KERAS_2, PYTORCH, ONNX = "Keras 2", "PyTorch", "ONNX"
Precision = Format | None  # None is "auto"

_FRONT_ENDS = {
    "KerasJson": KERAS_2,
    "KerasH5": KERAS_2,
    "InputShape": PYTORCH,
    "PytorchModel": PYTORCH,
    "OnnxModel": ONNX,
}
_PROJECT = (
    *("Backend", "IOType", "HLSConfig", "KerasModel", "ProjectName", "ProjectDir", "OutputDir", "Version", "Stamp"),
    *("Part", "XilinxPart", "ClockPeriod", "ClockUncertainty", "WriterConfig", "TraceOutput", "InputData"),
    *("OutputPredictions", "InputShapes", "OutputShapes", *_FRONT_ENDS),
)
_PASSES = "Flows", "Optimizers", "SkipOptimizers"
_STANDARD_FLOWS = "vivado:ip", "vitis:ip", "vivado:fifo_depth_optimization", "vitis:fifo_depth_optimization"
_SHARED = "Precision", "ReuseFactor", "Strategy", "ConvImplementation", "Compression", "TargetCycles"
_MODEL = (
    *(*_SHARED, "BitExact", "ChannelsLastConversion", "TransposeOutputs", "BramFactor", "TraceOutput"),
    *("PipelineStyle", "PipelineInterval", "AllowDAFallback", "AllowV2Fallback"),
)
TABLE_TYPES = "table_t", "exp_table_t", "inv_table_t", "inv_inp_t"
# hls4ml takes these in either spelling, such as TableSize or table_size.
_ATTRIBUTES = *TABLE_TYPES, "table_size", "implementation", "skip", "trace", "parallelization_factor"
_UNMODELLED = "Compression", "TargetCycles", "BitExact", "skip"
_ROLES = (
    *("default", "maximum", "result", "weight", "bias", "accum", "scale", "param"),
    *(each.removesuffix("_t") for each in TABLE_TYPES),
)
# Classes of hls4ml's own layers, and the Keras classes that it writes under LayerType but never reads.
_CLASSES = re.compile(
    r"input(layer)?|q?(dense|activation|batchnormalization)|parametrizedactivation|leakyrelu|softmax|merge|concatenate"
    r"|reshape|transpose|((q|pointwise)?conv|(global)?(max|average)?pooling|zeropadding)[12]d"
)


@dataclass(frozen=True)
class Entry:
    """The settings of the model, of a class of layers or of one layer, under the name that the file gives it."""

    name: str = ""
    precisions: Mapping[str, Precision] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Settings:
    """A checked configuration. `by_class` and `by_name` have lower-case keys; `front_end` may be unknown."""

    model: Entry
    by_class: Mapping[str, Entry]
    by_name: Mapping[str, Entry]
    front_end: str | None
    streams: bool

    @property
    def default(self) -> Format:
        """What "auto" becomes where hls4ml infers nothing."""
        if (fmt := self.model.precisions.get("default")) is None:
            raise InputError("Model: Precision must give a default format, which cannot be 'auto'")
        return fmt

    def precision(self, name: str, kind: str, role: str) -> Precision:
        """The format of a role in the layer `name` of hls4ml's class `kind`."""
        found = (
            each.precisions[key]
            for each in self._entries(name, kind)
            for key in (role, "default")
            if key in each.precisions
        )
        return next(found, self.default)

    def value(self, name: str, kind: str, key: str, default: Any) -> Any:
        """A setting such as Strategy, for which the case of names does not matter."""
        return next((each.values[key] for each in self._entries(name, kind) if key in each.values), default)

    def attributes(self, name: str, kind: str) -> dict[str, Any]:
        """Settings such as table_size, which hls4ml takes only from an entry whose name has the same case."""
        exact = [each for each, key in zip(self._entries(name, kind), (name, kind), strict=False) if each.name == key]
        return {key: value for each in reversed(exact) for key, value in each.values.items() if key in _ATTRIBUTES}

    def _entries(self, name: str, kind: str) -> list[Entry]:
        return [self.by_name.get(name.lower(), Entry()), self.by_class.get(kind.lower(), Entry()), self.model]


def read_settings(config: Mapping[str, Any]) -> Settings:
    """From a project's whole configuration, or from its HLSConfig alone."""
    project, hls = (config, _mapping("HLSConfig", config["HLSConfig"])) if "HLSConfig" in config else ({}, config)
    _refuse_unknown(project, _PROJECT)
    _refuse_unknown(hls, (*SECTIONS, *_PASSES, "InputShape", "PytorchModel"))
    backend, io_type = project.get("Backend", "Vivado"), project.get("IOType", "io_parallel")
    check_choice("Backend", backend.title() if isinstance(backend, str) else backend, ("Vivado", "Vitis"))
    check_choice("IOType", io_type, ("io_parallel", "io_stream"))
    for key in _PASSES:
        standard = [None, *([[each] for each in _STANDARD_FLOWS] if key == "Flows" else [[]] * (key != "Optimizers"))]
        if hls.get(key) not in standard:
            raise InputError(f"{key} changes hls4ml's passes, and only its standard ones are modelled; leave it out")
    model = _entry("Model", {"Precision": "fixed<16,6>", **_mapping("Model", hls.get("Model"))}, _MODEL)
    by_class, by_name = (_section(key, hls.get(key)) for key in SECTIONS[1:])
    if unknown := [each.name for key, each in by_class.items() if not _CLASSES.fullmatch(key)]:
        raise InputError(f"LayerType names {unknown[0]!r}, which is no class of layer that is modelled; remove it")
    front_ends = [each for key, each in _FRONT_ENDS.items() if key in project or key in hls]
    front_ends += [PYTORCH] * ("ChannelsLastConversion" in model.values)
    return Settings(model, by_class, by_name, next(iter(front_ends), None), io_type == "io_stream")


def check_choice(key: str, value: Any, choices: Collection[str]) -> None:
    """Refuses a value that is not modelled."""
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{key} {reprlib.repr(value)} is not modelled; use {' or '.join(choices)}")


def _section(title: str, given: Any) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for name, each in _mapping(title, given).items():
        with blame(title):
            if name.lower() in entries:
                raise InputError(f"{entries[name.lower()].name!r} and {name!r} differ only in case; keep one entry")
            entries[name.lower()] = _entry(name, _mapping(name, each), (*_SHARED, *_ATTRIBUTES))
    return entries


def _entry(name: str, given: Mapping[str, Any], known: Collection[str]) -> Entry:
    values = {}
    for key, value in given.items():
        snake = re.sub(r"(?<=[^_])(?=[A-Z])", "_", key).lower()
        values[snake if snake in _ATTRIBUTES and snake in known else key] = value
    with blame(name):
        _refuse_unknown(values, known)
        values = {key: value for key, value in values.items() if value is not None}
        for key, value in values.items():
            if key in _UNMODELLED and value:
                raise InputError(f"{key[0].upper()}{key[1:]} changes the bits and is not modelled; turn it off")
            if key in ("ReuseFactor", "table_size") and not (type(value) is int and value > 0):
                raise InputError(f"{key} must be a whole number from 1 up, not {reprlib.repr(value)}")
            if key in TABLE_TYPES:
                values[key] = _precision(key, value)
        precision = values.pop("Precision", {})
        roles = precision if isinstance(precision, Mapping) else {"default": precision}
        with blame("Precision"):
            _refuse_unknown(roles, _ROLES)
            precisions = {role: _precision(role, text) for role, text in roles.items() if text is not None}
    return Entry(name, precisions, values)


def _precision(role: str, text: Any) -> Precision:
    with blame(role):
        if isinstance(text, str) and text.lower() == "auto":
            return None
        if not (isinstance(text, str) and re.match(r"(ap_)?u?fixed\s*<", text)):
            raise InputError(
                f"{reprlib.repr(text)} is not modelled; use 'auto' or a fixed-point type such as 'ap_fixed<16,6>'"
            )
        return Format.parse(text)


def _mapping(title: str, given: Any) -> Mapping[str, Any]:
    if not (given is None or (isinstance(given, Mapping) and all(isinstance(key, str) for key in given))):
        raise InputError(f"{title} must map names to settings, but is {reprlib.repr(given)}; check its indentation")
    return given or {}


def _refuse_unknown(given: Mapping[str, Any], known: Collection[str]) -> None:
    if unknown := [key for key in given if key not in known]:
        raise InputError(
            f"the key {unknown[0]!r} is not modelled, and may change the bits; use only {', '.join(known)}"
        )
