from pathlib import Path
from typing import Annotated

import typer

from scorewatch.cli.options import Only, chosen
from scorewatch.cli.serving import serve, start_logging
from scorewatch.errors import UserError


def demo(
    listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where to serve the pages.")] = "127.0.0.1:10550",
    alertmanager: Annotated[list[str] | None, typer.Option(metavar="URL", help="Deliver the alerts here.")] = None,
    kafka: Annotated[str | None, typer.Option(metavar="HOST", help="Only produce the events, to this broker.")] = None,
    once: Annotated[bool, typer.Option("--once", help="With --kafka, stop after the history.")] = False,
    scale: Annotated[float, typer.Option(min=0.001, max=100, help="Multiply the traffic by this.")] = 1.0,
    only: Only = None,
) -> None:
    """Run simulated models through the real agent: eleven weeks fast, and then live."""
    from tempfile import TemporaryDirectory

    from scorewatch.config.loading import parse
    from scorewatch.demo.simulation import SimulatedSources, demo_config, monitors
    from scorewatch.runtime.service import Service

    if (once and not kafka) or (alertmanager and kafka):
        raise UserError("--kafka only produces events: --once goes with it, and --alertmanager without it.")
    start_logging()
    broker = {"bootstrap_servers": kafka if kafka and ":" in kafka else f"{kafka}:9092"}
    whole = parse({"kafka": broker, "monitors": monitors()}, Path.cwd())
    picked = chosen(whole, only)
    if kafka and whole.kafka:
        from scorewatch.demo.producer import produce

        return produce(whole.kafka, picked, scale, live=not once)
    with TemporaryDirectory(prefix="scorewatch-") as folder:
        config = demo_config(Path(folder), listen, picked, alertmanager or [])
        service = Service(config, lambda: config, SimulatedSources(config, scale))
        serve(service, lambda: print(f"\n  Status page: {config.page_url}/\n  Stop with Ctrl-C.\n", flush=True))
