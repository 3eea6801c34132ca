"""The regulariser of Learning Deep Parsimonious Representations (Liao et al. 2016), fused."""

from ._loss import cluster_loss
from ._members import Members
from ._regularizer import ClusterRegularizer

__all__ = ["ClusterRegularizer", "Members", "cluster_loss"]
