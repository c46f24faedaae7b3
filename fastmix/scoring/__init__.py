"""From a fitted model to each row's scores."""
