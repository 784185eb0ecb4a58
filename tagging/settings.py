"""The `[tagging]` table."""

from typing import Literal

from y4s.core.settings import Section


class TaggingSettings(Section):
    tagger: Literal["table"] = "table"
