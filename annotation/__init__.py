"""Veridial: blind human annotation and error analysis of dialogue summaries."""

__version__ = "0.2.0"
