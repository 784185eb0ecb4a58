"""The base of every group of settings."""

from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, model_validator


class Section(BaseModel):
    """A table of a settings file. It is immutable, and refuses unknown keys, NaN and infinity."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _true_is_not_a_number(cls, table: Any) -> Any:
        for name, field in cls.model_fields.items() if isinstance(table, dict) else ():
            is_switch = bool in (field.annotation, *get_args(field.annotation))
            if isinstance(table.get(name), bool) and not is_switch:
                raise ValueError(f"{name} is not a switch, so it cannot be true or false")
        return table
