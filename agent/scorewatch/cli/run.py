import logging

from scorewatch.cli.options import ConfigFile
from scorewatch.cli.serving import serve, start_logging


def run(config_file: ConfigFile) -> None:
    """Run the agent. SIGHUP reloads the config, and SIGTERM stops it after a checkpoint."""
    from scorewatch.config.loading import load
    from scorewatch.runtime.service import Service

    start_logging()
    config = load(config_file, live=True)
    service = Service(config, lambda: load(config_file, live=True))
    serve(
        service,
        lambda: logging.getLogger("scorewatch").info(
            "Watching %s. The status page is at %s/", ", ".join(config.monitors), config.page_url
        ),
    )
