"""Corpora, dialogues, systems, summaries and scores."""
