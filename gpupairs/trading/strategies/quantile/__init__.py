"""Sarmento and Horta's (2020) strategy: trade a spread when its predicted change is extreme."""

from gpupairs.trading.strategies.quantile.strategy import Quantile, SpreadSignals

__all__ = ["Quantile", "SpreadSignals"]
