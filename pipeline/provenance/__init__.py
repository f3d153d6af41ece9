"""What a result was made from: its data, its settings and its code."""
