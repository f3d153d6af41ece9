"""The long-running services: `informer up`, and the compose stack's first start."""
