"""Buffers, the pages behind them, and the checks on every access."""
