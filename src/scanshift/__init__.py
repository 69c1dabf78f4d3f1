"""Measure, explain and correct scanner shift in pathology models."""

from scanshift import moved
from scanshift.base.release import __version__

__all__ = ["__version__"]

moved.install()
