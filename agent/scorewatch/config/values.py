"""The kinds of value a config holds, and the section that all others extend."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from scorewatch.errors import UserError, did_you_mean
from scorewatch.time import MINUTE, parse_duration

T = TypeVar("T")


class Problem(ValueError):
    """A mistake at a key below the section being checked."""

    def __init__(self, message: str, *keys: str | int) -> None:
        super().__init__(message)
        self.keys = keys


class Section(BaseModel):
    """Some keys of a config. An unknown key is refused with a hint at the one that was meant."""

    model_config = ConfigDict(
        frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True, arbitrary_types_allowed=True
    )
    belongs: ClassVar[str] = ""  # where this section's keys go, to tell a user who indented one wrongly

    @classmethod
    def key_names(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def other_key_names(cls, info: ValidationInfo) -> list[str]:
        """Keys that are written in this section but kept in another."""
        return []

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any, info: ValidationInfo) -> Any:
        """A key with nothing after it, as when its entries are commented out, is left at its default."""
        if not isinstance(given, dict):
            return given
        known = cls.key_names() + cls.other_key_names(info)
        for key in given:
            if key not in known:
                homes = [each.belongs for each in Section.__subclasses__() if each.belongs and key in each.key_names()]
                hint = f"It belongs {homes[0]}; check its indentation" if homes else did_you_mean(key, known)
                raise Problem(f"unknown key. {hint}", key)
        return {key: value for key, value in given.items() if value is not None}


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    if "\0" in str(path):
        raise ValueError("a path cannot hold a NUL character")
    return folder / os.path.expanduser(path)


def _window(duration: int) -> int:
    if duration < MINUTE or duration % MINUTE:
        raise ValueError("a window is a whole number of minutes, such as 15m, 1h or 7d")
    return duration


def _url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/]+\S*", url):
        raise ValueError("this is not a URL. Write it like http://localhost:9093")
    return url.rstrip("/")


_OWN_LABELS = ("alertname", "monitor", "severity", "version", "segment", "segment_value", "feature", "metric", "onset")


def _label_names(labels: dict[str, str]) -> dict[str, str]:
    for name in labels:
        if not re.fullmatch(r"[a-zA-Z][a-zA-Z0-9_]*", name):
            raise Problem("a label's name is letters, digits and underscores, starting with a letter", name)
        if name in _OWN_LABELS:
            raise Problem("scorewatch sets this label itself. Choose another name", name)
    return labels


Listed = Annotated[list[T], BeforeValidator(lambda given: given if isinstance(given, list) else [given])]
Duration = Annotated[int, BeforeValidator(parse_duration)]
WindowLength = Annotated[Duration, AfterValidator(_window)]
FilePath = Annotated[Path, AfterValidator(_beside_config)]
Url = Annotated[str, AfterValidator(_url)]
Labels = Annotated[dict[str, str], AfterValidator(_label_names)]
Text = Annotated[str, BeforeValidator(lambda given: str(int(given)) if isinstance(given, bool) else given)]
Severity = Literal["critical", "warning", "info"]
Share = Annotated[float, Field(gt=0, lt=1)]
LogLossClip = Annotated[float, Field(gt=0, lt=0.5)]
LEAST_PROBABILITY = 2.0**-52


class Secret(Section):
    """Named in the config, never written there."""

    env: str | None = None
    file: FilePath | None = None

    @model_validator(mode="before")
    @classmethod
    def _not_inline(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError("secrets stay out of the config. Write {env: VARIABLE} or {file: PATH}")
        return given

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.env is None) == (self.file is None):
            raise ValueError("give either `env` or `file`")
        return self

    def read(self) -> str:
        try:
            return self.file.read_text().rstrip("\r\n") if self.file else os.environ[self.env or ""]
        except KeyError:
            raise UserError(f"The environment variable {self.env} is not set. It should hold a secret.") from None
        except UnicodeError:
            raise UserError(f"The secret in {self.file} is not text.") from None
        except OSError as error:
            raise UserError(f"Cannot read the secret in {self.file}: {error.strerror}.") from None

    def read_token(self) -> str:
        """For a header. One that cannot go there is refused here, since HTTP libraries quote it in their errors."""
        token = self.read().strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise UserError(f"The token in {self.file or self.env} is empty, or is not one word of ASCII.")
        return token
