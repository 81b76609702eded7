"""Hugging Face models. Only the modules that load or run one need the `ml` extra."""
