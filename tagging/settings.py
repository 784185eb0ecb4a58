"""The `[tagging]` table."""

from pathlib import Path
from typing import Literal, Self

from pydantic import field_validator, model_validator

from y4s.core.errors import InputError
from y4s.core.settings import Section

SUFFIX = ".npz"
DATA = Path(__file__).with_name("data")


def shipped_taggers(charm: bool = False) -> dict[str, Path]:
    """Those for B mesons, or those for the D0."""
    paths = sorted(DATA.glob(f"*{SUFFIX}"))
    return {path.stem: path for path in paths if path.stem.startswith("charm-") == charm}


class TaggingSettings(Section):
    # "auto" takes the network where its w is known to be true, and the table elsewhere.
    tagger: Literal["auto", "network", "trees", "product", "multidimensional", "table"] = "auto"
    file: str | None = None  # from `y4s tagger train`, or a shipped one's name; by default the detector's
    allow_uncalibrated: bool = False  # run although the file was made for another detector or tag side

    @field_validator("file")
    @classmethod
    def _absolute(cls, file: str | None) -> str | None:
        """For a process that started in another folder."""
        is_path = file and file not in shipped_taggers() and Path(file).expanduser().is_file()
        return str(Path(file).expanduser().absolute()) if file and is_path else file

    @model_validator(mode="after")
    def _table_has_no_file(self) -> Self:
        if self.tagger == "table" and self.file is not None:
            raise ValueError(
                "the table tagger reads no file; leave out tagging.file, or choose another tagger"
            )
        return self

    def admit_uncalibrated(self, reason: str, remedy: str = "") -> str:
        """The notice for a tagger whose w may be wrong. It is an error, unless the user has allowed it."""
        message = f"The stored w may be wrong: {reason}."
        if not self.allow_uncalibrated:
            advice = [message, remedy, "To run as it is, set tagging.allow_uncalibrated=true."]
            raise InputError(" ".join(filter(None, advice)))
        return message
