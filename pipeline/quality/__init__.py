"""The rules that data must meet, and Great Expectations, which holds it to them."""
