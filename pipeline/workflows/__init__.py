"""What each command does, put together from the parts above it."""
