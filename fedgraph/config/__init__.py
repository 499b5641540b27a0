"""Typed configuration, from defaults, YAML, flags and `--set`."""

from fedgraph.config.fields import setting as setting
from fedgraph.config.loading import load_config as load_config
from fedgraph.config.schema import FederationConfig as FederationConfig
from fedgraph.config.schema import RunConfig as RunConfig
from fedgraph.config.schema import TrainConfig as TrainConfig
