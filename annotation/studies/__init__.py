"""Schemes, studies, assignments, judgments and adjudication."""
