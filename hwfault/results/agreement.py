"""How a run compares with another simulator's log or trace."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Difference:
    """A word that differs.

    Attributes:
        source: The array or the log that has the other value.
        input: From 0.
        word: Its index in the layer's own shape.
        file_word: Its place in the file's row, from 0.
        raw, real: The run's code and its value.
        file_raw: The code that is nearest to the file's value, or None if that is no value of the layer's format.
    """

    layer: str
    source: str
    format: str
    input: int
    word: tuple[int, ...]
    file_word: int
    raw: int
    real: float
    file_raw: int | None
    file_real: float


@dataclass(frozen=True, kw_only=True)
class Compared:
    """One array or log, set against one layer.

    Attributes:
        held_as: "codes", a type such as "float32", or for text, such as "6 digits".
        words: Over all inputs.
        uncertain: Words that agree, but where the file would show the same for a neighbouring code.
    """

    layer: str
    source: str
    held_as: str
    words: int
    differing: int
    uncertain: int


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """What was compared, and the first difference: by layer, then input, then word. It is true if there is none.

    Attributes:
        not_in_file: Layers that the file has nothing for.
        not_in_model: Arrays or logs that match no layer.
    """

    file: str
    inputs: int
    compared: tuple[Compared, ...]
    first: Difference | None
    not_in_file: tuple[str, ...]
    not_in_model: tuple[str, ...]

    @property
    def agrees(self) -> bool:
        """No word differs, as far as the file can show."""
        return self.first is None

    @property
    def exact(self) -> bool:
        """It agrees, and the file pins down every code of the layers that it has."""
        certain = {each.layer for each in self.compared if not each.uncertain}
        return self.agrees and all(each.layer in certain for each in self.compared)

    def __bool__(self) -> bool:
        return self.agrees

    def summary(self) -> dict[str, Any]:
        """All of it, as plain data."""
        return {"agrees": self.agrees, "exact": self.exact, **asdict(self)}

    def __repr__(self) -> str:
        if self.first:
            outcome = (
                f"differs, first at word {list(self.first.word)} of {self.first.layer} on input {self.first.input}"
            )
        else:
            outcome = "agrees exactly" if self.exact else "agrees as far as it can show"
        return f"<Agreement: {self.file} {outcome}; {len(self.compared)} compared on {self.inputs:,} inputs>"
