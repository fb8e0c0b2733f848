"""Where one stream of events comes from, and where each field sits in a record."""

import codecs
import re
from datetime import UTC, datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from scorewatch.config.expressions import BESIDE, checked, paths_read
from scorewatch.config.sql import SqlSource
from scorewatch.config.values import FilePath, Listed, Problem, Section, Text

StreamName = Literal["predictions", "outcomes"]
STREAMS: tuple[StreamName, StreamName] = ("predictions", "outcomes")
Format = Literal["json", "csv", "parquet", "avro", "protobuf"]
_WAYS = ("path", "constant", "first", "join", "expr", "columns")
_FILE_PATH: TypeAdapter[Path] = TypeAdapter(FilePath, config=ConfigDict(defer_build=True))
Expression = Annotated[str, AfterValidator(checked)]


def _time_format(pattern: str) -> str:
    try:
        if datetime.strptime(datetime(2026, 3, 2, tzinfo=UTC).strftime(pattern), pattern).year == 2026:
            return pattern
    except (ValueError, re.error):
        pass
    raise ValueError("write the date with strptime's codes, such as '%d/%m/%Y %H:%M'. Epoch times need no format")


def _encoding(name: str) -> str:
    """By Python's own name for it."""
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError("unknown encoding. Write it like utf-8, windows-1252 or utf-16") from None
    return codecs.lookup(name).name.removesuffix("-sig")


def _path_or_uri(given: Any, info: ValidationInfo) -> Path | str:
    if not isinstance(given, str | Path):
        raise ValueError("write a path, a glob, a folder or a URI")
    if not isinstance(given, str) or not re.match(r"\w+://", given):
        return _FILE_PATH.validate_python(given, context=info.context)
    if not re.match(r"(s3|gs|gcs|abfss?)://[^/?*]", given):
        raise ValueError("write the URI of objects like s3://bucket/prefix/**/*.parquet, or with gs:// or abfs://")
    if re.match(r"\w+://[^/]*:[^/]*@", given) or re.search(r"[?&]sig=", given):
        raise ValueError(
            "secrets stay out of the config. The store's own variables, such as AWS_ACCESS_KEY_ID, are used"
        )
    return given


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
    confidence: bool = False  # whether a score is that of the predicted class

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {"first" if isinstance(given, list) else "path": given}

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(getattr(self, way) is not None for way in _WAYS) != 1:
            raise ValueError("give exactly one of `path`, `constant`, `first`, `join` and `expr`")
        if self.path and self.path.startswith("$") and not re.match(BESIDE, self.path):
            raise ValueError("paths that start with $ are $key, $headers.NAME, $timestamp, $position, $row and $index")
        return self

    def parts(self) -> list["FieldSource"]:
        """This source and all those inside it."""
        inner = [*(self.first or ()), *(self.join or ()), *(self.columns or {}).values()]
        return [self, *(part for source in inner for part in source.parts())]

    def paths(self) -> list[str]:
        """The parts of a record that its value comes from."""
        plain = [part.path for part in self.parts() if part.path]
        return plain + [path for part in self.parts() if part.expr for path in paths_read(part.expr)]


class Match(Section):
    """Holds for a record whose field has one of these values."""

    field: FieldSource
    values: Listed[Text]


class StreamConfig(Section):
    """One source of a stream, with its own mapping."""

    belongs = "under `predictions` or `outcomes`"

    topic: str | None = Field(None, pattern=r"^[a-zA-Z0-9._-]{1,249}$")
    files: Listed[Annotated[Path | str, PlainValidator(_path_or_uri)]] = Field(default_factory=list)
    sql: SqlSource | None = None
    http: bool = False
    format: Format | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] = "utf-8"
    fields: dict[str, FieldSource] = Field(default_factory=dict)
    where: list[Match] = Field(default_factory=list)
    rows: Expression | None = None
    withdraw: list[Match] = Field(default_factory=list)
    tombstones: Literal["ignore", "withdraw"] = "ignore"
    ties: Literal["larger", "later"] = "larger"  # which of two outcomes with one id and time stands
    time_format: Annotated[str, AfterValidator(_time_format)] | None = None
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
            if empty := [path for path, values in given.items() if values is None]:
                raise Problem('give the values that it must have. To test for none, write "FIELD == null"', empty[0])
            return [{"field": path, "values": values} for path, values in given.items()]
        if not isinstance(given, str):
            raise ValueError("write paths and their values, such as {type: [a, b]}, or one JMESPath expression")
        return [{"field": {"expr": f"!(!({checked(given)}))"}, "values": True}]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(map(bool, (self.topic, self.files, self.sql, self.http))) != 1:
            raise ValueError("give one of `topic`, `files`, `sql` and `http: true`")
        if self.format in ("csv", "parquet") and not self.files:
            raise Problem(f"{self.format} is read from files only", "format")
        if self.format in ("avro", "protobuf") and not self.topic:
            raise Problem(f"{self.format} is read from a topic only", "format")
        if self.encoding != "utf-8" and not self.files:
            raise Problem("only files may have another encoding than UTF-8", "encoding")
        if bool(self.descriptor) != bool(self.message):
            raise ValueError("`descriptor` and `message` go together")
        if self.descriptor and self.format != "protobuf":
            raise Problem("also set `format: protobuf`", "descriptor")
        for name, source in self.fields.items():
            self._check_source(source, "fields", name)
        for key, matches in ("where", self.where), ("withdraw", self.withdraw):
            for match in matches:
                self._check_source(match.field, key)
        try:
            ZoneInfo(self.time_zone)
        except (KeyError, ValueError, OSError):
            close = get_close_matches(self.time_zone, available_timezones(), n=1)
            hint = f"Did you mean `{close[0]}`?" if close else "Write it like Europe/Berlin"
            raise Problem(f"unknown time zone. {hint}", "time_zone") from None
        return self

    def _check_source(self, source: FieldSource, *keys: str) -> None:
        """`keys` lead to it in the config."""
        name = keys[-1]
        for part in source.parts():
            if part.columns is not None and (part is not source or name != "probabilities" or not part.columns):
                raise Problem("only `probabilities` takes a column for each class, and at least one", *keys)
            if part.confidence and (part is not source or name != "score"):
                raise Problem("only a `score` as a whole can be the confidence in the predicted class", *keys)
            if re.match(r"\$(row|index)", part.path or "") and not self.rows:
                raise Problem("$row and $index need `rows`, an expression that lists a record's rows", *keys)
            if re.match(r"\$(key|headers)", part.path or "") and not (self.topic or self.http):
                raise Problem("only Kafka records have a key and headers", *keys)
        if source.columns and source.map:
            raise Problem("`map` changes single values, not a column for each class", *keys)

    @property
    def place(self) -> str:
        if self.http:
            return "HTTP"
        if self.sql:
            return f"the query `{' '.join(self.sql.query.split())}` on {self.sql.url.env or self.sql.url.file}"
        if self.topic:
            return f"topic {self.topic}"
        return ", ".join(str(each) if isinstance(each, Path) else each.partition("?")[0] for each in self.files)
