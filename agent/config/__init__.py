"""The typed config: its schema, loading, and errors that name the line."""

from agent.config.loading import load, parse
from agent.config.monitor import MonitorConfig, Segment
from agent.config.root import Config
from agent.config.stream import StreamConfig

__all__ = ["Config", "MonitorConfig", "Segment", "StreamConfig", "load", "parse"]
