"""Where one stream of events comes from, and where each field sits in a record."""

import re
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

import jmespath
from pydantic import AfterValidator, Field, field_validator, model_validator

from agent.config.values import FilePath, Listed, Problem, Section, Text

Format = Literal["json", "csv", "parquet", "avro", "protobuf"]
_WAYS = ("path", "constant", "first", "join", "expr", "columns")
_BESIDE = r"\$(?:key|headers|timestamp|position|row|index)\b"


def _expression(text: str) -> str:
    text = re.sub(rf"""('[^']*'|"[^"]*"|`[^`]*`)|({_BESIDE})""", lambda found: found[1] or f'"{found[2]}"', text)
    try:
        jmespath.compile(text)
    except jmespath.exceptions.JMESPathError as error:
        raise ValueError(f"this is not a JMESPath expression. {error}") from None
    return text


Expression = Annotated[str, AfterValidator(_expression)]


class FieldSource(Section):
    """One way to find a field's value. A bare string is a `path`, and a list is `first`."""

    path: str | None = Field(None, min_length=1)
    constant: Text | None = None
    first: list["FieldSource"] | None = Field(None, min_length=1)
    join: list["FieldSource"] | None = Field(None, min_length=1)
    expr: Expression | None = None
    columns: dict[Text, "FieldSource"] | None = None
    separator: str = ":"
    map: dict[Text, Text] | None = None

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {"first" if isinstance(given, list) else "path": given}

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(getattr(self, way) is not None for way in _WAYS) != 1:
            raise ValueError("give exactly one of `path`, `constant`, `first`, `join` and `expr`")
        if self.path and self.path.startswith("$") and not re.match(_BESIDE, self.path):
            raise ValueError("paths that start with $ are $key, $headers.NAME, $timestamp, $position, $row and $index")
        return self

    def parts(self) -> list["FieldSource"]:
        """This source and all those inside it."""
        inner = [*(self.first or ()), *(self.join or ()), *(self.columns or {}).values()]
        return [self, *(part for source in inner for part in source.parts())]


class Match(Section):
    """Holds for a record whose field has one of these values."""

    field: FieldSource
    values: Listed[Text]


class StreamConfig(Section):
    topic: str | None = Field(None, pattern=r"^[a-zA-Z0-9._-]{1,249}$")
    files: Listed[FilePath] = Field(default_factory=list)
    format: Format | None = None
    fields: dict[str, FieldSource] = Field(default_factory=dict)
    where: list[Match] = Field(default_factory=list)
    rows: Expression | None = None
    withdraw: list[Match] = Field(default_factory=list)
    tombstones: Literal["ignore", "withdraw"] = "ignore"
    time_format: str | None = None
    time_zone: str = "UTC"
    descriptor: FilePath | None = None
    message: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _class_columns(cls, given: Any) -> Any:
        fields = given.get("fields") if isinstance(given, dict) else None
        classes = fields.get("probabilities") if isinstance(fields, dict) else None
        if fields and isinstance(classes, dict) and not (len(classes) == 1 and set(classes) <= set(_WAYS)):
            return given | {"fields": fields | {"probabilities": {"columns": classes}}}
        return given

    @field_validator("where", "withdraw", mode="before")
    @classmethod
    def _conditions(cls, given: Any) -> Any:
        """Paths with the values they must have, or an expression that must be true."""
        if isinstance(given, dict):
            return [{"field": path, "values": values} for path, values in given.items()]
        return [{"field": {"expr": f"!(!({_expression(str(given))}))"}, "values": True}]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.topic) == bool(self.files):
            raise ValueError("give either `topic` or `files`")
        if self.format in (("csv", "parquet") if self.topic else ("avro", "protobuf")):
            raise Problem(f"{self.format} is read from {'files' if self.topic else 'a topic'} only", "format")
        if bool(self.descriptor) != bool(self.message):
            raise ValueError("`descriptor` and `message` go together")
        try:
            ZoneInfo(self.time_zone)
        except (KeyError, ValueError, OSError):
            raise Problem("unknown time zone. Write it like Europe/Berlin", "time_zone") from None
        return self

    @property
    def place(self) -> str:
        return f"topic {self.topic}" if self.topic else ", ".join(map(str, self.files))
