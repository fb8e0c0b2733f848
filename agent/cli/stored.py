"""Opens what an agent has stored of a monitor, for commands that run beside it."""

from agent.config import Config
from agent.store.store import Store, monitor_folder


def open_state(config: Config, name: str) -> Store:
    return Store(monitor_folder(config.state_dir, name), writable=False)
