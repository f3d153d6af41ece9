"""MLflow: runs, registered models and their versions, and the served model."""
