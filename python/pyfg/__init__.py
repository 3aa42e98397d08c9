"""PyFG's own names, on featgen's engine."""

from pyfg._handler import FeatureFactory, FgArrowHandler, Status, set_env, unset_env

__all__ = ["FeatureFactory", "FgArrowHandler", "Status", "set_env", "unset_env"]
