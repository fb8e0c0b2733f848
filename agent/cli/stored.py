"""Opens what agents have stored of a monitor, for commands that run beside them."""

from agent.config import Config
from agent.store.folder import request_reference, requested_reference
from agent.store.reader import StateReader
from agent.store.store import Store, monitor_folder
from agent.windows.reference import Reference


def open_state(config: Config, name: str) -> StateReader:
    if config.cluster:
        from agent.cluster.stored import SharedState

        return SharedState(config, name)
    return Store(monitor_folder(config.state_dir, name), writable=False)


def leave_request(config: Config, name: str, reference: Reference | None) -> None:
    if config.cluster:
        from agent.cluster.storage import Storage

        return Storage(config, name).request_reference(reference)
    request_reference(monitor_folder(config.state_dir, name), reference)


def request_waits(config: Config, name: str) -> bool:
    if config.cluster:
        from agent.cluster.storage import Storage

        return bool(Storage(config, name).requested_reference())
    return bool(requested_reference(monitor_folder(config.state_dir, name)))
