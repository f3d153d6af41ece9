"""The `default` and `best` methods: a weighted mean of other methods' forecasts.

It stands apart from `methods` because it runs the backtest, to weigh its members.
"""
