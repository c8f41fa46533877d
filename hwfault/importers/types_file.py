"""Reads the JSON or YAML file that `types` names, as plain data."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fpga_models.errors import InputError
from hwfault.importers.files import FilePath, reading
from hwfault.importers.limits import check_count

EXAMPLE = '{"fc1": {"weight": "ap_fixed<8,1>"}}'


@dataclass(frozen=True)
class Tagged:
    """Stands for a YAML value with a tag such as `!keras_model`. The object is never built."""

    tag: str


def read_types(path: FilePath) -> Any:
    """The file's content: YAML if its name ends in .yml or .yaml, and otherwise JSON."""
    with reading(
        path, f"not valid JSON; write it like {EXAMPLE}, or name a YAML file .yml", ValueError, RecursionError
    ):
        check_count("bytes", Path(path).stat().st_size)
        content = Path(path).read_bytes()
        if Path(path).suffix.lower() not in (".yml", ".yaml"):
            return json.loads(content, object_pairs_hook=_without_repeats)
    return _parsed_yaml(path, content)


def _parsed_yaml(path: FilePath, content: bytes) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            _refuse_repeats(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
            return super().construct_mapping(node, deep)

    Loader.add_multi_constructor("", lambda loader, tag, node: Tagged(tag))
    with reading(path, "not valid YAML", yaml.YAMLError, ValueError, RecursionError):
        return yaml.load(content, Loader)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _refuse_repeats(key for key, _ in pairs)
    return dict(pairs)


def _refuse_repeats(keys: Iterable[str]) -> None:
    if repeated := [key for key, count in Counter(keys).items() if count > 1]:
        raise InputError(f"{repeated[0]!r} is given twice; keep one entry")
