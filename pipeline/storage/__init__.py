"""What the pipeline keeps on disk or in an object store: snapshots, forecasts and DVC workspaces."""
