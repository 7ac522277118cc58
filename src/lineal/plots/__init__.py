"""Pictures of a model and its rows."""
