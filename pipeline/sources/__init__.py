"""Where a table comes from: a file, a folder, an address, the catalogue or the demo."""
