"""Measures of how alike two series are, for a block of pairs at a time."""

from gpupairs.stats.dependence.kendall import Kendall
from gpupairs.stats.dependence.measure import Measure
from gpupairs.stats.dependence.products import Diagonal, Distance, Pearson, Product, Spearman
from gpupairs.stats.dependence.twins import Twins
from gpupairs.stats.dependence.van_der_waerden import VanDerWaerden

__all__ = ["Diagonal", "Distance", "Kendall", "Measure", "Pearson", "Product", "Spearman", "Twins", "VanDerWaerden"]
