"""Opens what agents have stored of a monitor, for commands that run beside them."""

from scorewatch.config import Config
from scorewatch.reference.reference import Reference
from scorewatch.state.folder import request_reference, requested_reference
from scorewatch.state.reader import StateReader
from scorewatch.state.store import Store, monitor_folder


def open_state(config: Config, name: str) -> StateReader:
    if config.cluster:
        from scorewatch.runtime.cluster.stored import SharedState

        return SharedState(config, name)
    return Store(monitor_folder(config.state_dir, name), writable=False)


def leave_request(config: Config, name: str, reference: Reference | None) -> None:
    if config.cluster:
        from scorewatch.state.storage import Storage

        return Storage(config, name).request_reference(reference)
    request_reference(monitor_folder(config.state_dir, name), reference)


def request_waits(config: Config, name: str) -> bool:
    if config.cluster:
        from scorewatch.state.storage import Storage

        return bool(Storage(config, name).requested_reference())
    return bool(requested_reference(monitor_folder(config.state_dir, name)))
