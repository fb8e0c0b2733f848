"""The typed config: its schema, loading, and errors that name the line."""

from scorewatch.config.loading import load, parse
from scorewatch.config.monitor import MonitorConfig, Segment
from scorewatch.config.root import Config
from scorewatch.config.stream import StreamConfig

__all__ = ["Config", "MonitorConfig", "Segment", "StreamConfig", "load", "parse"]
