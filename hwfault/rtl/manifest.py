"""export.json: what an exported folder holds."""

import json
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, ValidationError, model_validator

from fpga_models.errors import InputError
from hwfault.importers.files import MALFORMED, reading

MANIFEST = "export.json"
FORMAT_VERSION = 1
INPUTS, OUTPUTS, TRIAL_FAULTS, TRIAL_INPUTS, TRIAL_OUTPUTS = VECTORS = (
    "inputs",
    "outputs",
    "trial_faults",
    "trial_inputs",
    "trial_outputs",
)

FileName = Annotated[str, Field(pattern=r"^[a-z0-9_]+\.[a-z]+$")]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True)


class WordFile(_Record):
    """A .mem file. The hash is of its words as little-endian 64-bit integers."""

    words: PositiveInt
    width: Annotated[int, Field(ge=1, le=64)]
    sha256: str


class Port(_Record):
    """The words of one input or output."""

    words: PositiveInt
    format: str


class FaultPoint(_Record):
    """Words that faults strike. With `on_operand`, they are the signals on a weight's connections."""

    point: PositiveInt
    site: str
    on_operand: bool
    shape: list[int]
    format: str
    file: FileName | None


class Export(_Record):
    """What `export_rtl` wrote, as export.json gives it.

    Attributes:
        no_design: Why there is no Verilog, if there is none.
        trials: The faults of each, as `hwfault run --at` takes them.
        changing: The number of trials in which an output differs from the fault-free one.
        clocks: At least as many as one run of the design takes.
        layers: Each layer's name in Verilog and in file names.
        other_files: All but the .mem files and export.json.
    """

    format_version: int
    hwfault_version: str
    fingerprint: str
    subject: str
    no_design: str | None
    input: Port
    output: Port
    inputs: PositiveInt
    inputs_per_trial: PositiveInt
    faults_per_trial: PositiveInt
    changing: NonNegativeInt
    seed: int
    clocks: NonNegativeInt
    layers: dict[str, str]
    points: list[FaultPoint]
    trials: Annotated[list[list[str]], Field(min_length=1)]
    mem_files: dict[FileName, WordFile]
    other_files: list[FileName]

    @model_validator(mode="after")
    def _check_vectors(self) -> Self:
        faulty = self.runs - self.inputs
        masks = 4 * self.faults_per_trial * len(self.trials)
        counts = (
            self.inputs * self.input.words,
            self.inputs * self.output.words,
            masks,
            faulty,
            faulty * self.output.words,
        )
        for stem, count in zip(VECTORS, counts, strict=True):
            if getattr(self.mem_files.get(f"{stem}.mem"), "words", None) != count:
                raise ValueError(f"it must list {stem}.mem with {count} words")
        return self

    @property
    def runs(self) -> int:
        """With and without faults."""
        return self.inputs + len(self.trials) * self.inputs_per_trial

    @property
    def files(self) -> list[str]:
        return [MANIFEST, *self.mem_files, *self.other_files]

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The export in a folder."""
        if not (path := folder / MANIFEST).is_file():
            raise InputError(f"{folder} holds no {MANIFEST}; give the folder that hwfault export wrote")
        with reading(path, "it is damaged; export the model again", *MALFORMED):
            fields = json.loads(path.read_bytes())
            if (version := fields["format_version"]) != FORMAT_VERSION:
                raise InputError(f"it has format version {version!r}, and this is {FORMAT_VERSION}; export again")
            try:
                return cls.model_validate(fields)
            except ValidationError as error:
                first = error.errors()[0]
                raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}".lstrip(": ")) from None

    def summary(self) -> dict[str, Any]:
        """The content of export.json."""
        return self.model_dump()

    def __repr__(self) -> str:
        design = f"no design: {self.no_design}" if self.no_design else "with a design"
        return f"<Export of {self.subject}: {self.inputs:,} inputs, {len(self.trials):,} fault trials, {design}>"

    __str__ = __repr__
