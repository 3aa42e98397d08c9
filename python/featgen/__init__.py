"""Feature generation for recommendation and search models, from PyFG's fg.json."""

from featgen._job import run
from featgen._native import VERSION, BadValueError, ConfigError, Error
from featgen._pipeline import Pipeline

__version__ = VERSION
__all__ = ["BadValueError", "ConfigError", "Error", "Pipeline", "run"]
