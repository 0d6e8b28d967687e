"""The configuration: what it holds, and how a file becomes one."""

from liftstream.config.reading import load_config, parse_config
from liftstream.config.settings import Config, Experiment, Metric

__all__ = ["Config", "Experiment", "Metric", "load_config", "parse_config"]
