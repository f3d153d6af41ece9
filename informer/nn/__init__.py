"""The Informer network, and what trains it. Start with `network` and `attention`."""
