"""Measure, explain and correct scanner shift in pathology models."""

__version__ = "0.1.0"
