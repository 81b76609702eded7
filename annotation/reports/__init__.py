"""Tables, charts and exports from judgments and scores."""
