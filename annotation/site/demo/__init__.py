"""The demo study. All of it is model-written and model-labelled: an illustration, not a result."""
