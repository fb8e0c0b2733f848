"""scorewatch: joins predictions with outcomes and says whether a model is still good."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scorewatch.api import Result as Result
    from scorewatch.api import replay as replay
    from scorewatch.client import Client as Client
    from scorewatch.errors import UserError as UserError

# Each is imported on first use, so that serving code which wants only the client loads no numpy or pyarrow.
_MODULES = {
    "Client": "scorewatch.client",
    "Result": "scorewatch.api",
    "replay": "scorewatch.api",
    "UserError": "scorewatch.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'scorewatch' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
