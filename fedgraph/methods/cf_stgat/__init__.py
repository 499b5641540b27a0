"""Clustered federated learning on attention descriptors."""

from fedgraph.methods.cf_stgat.method import CFSTGAT as CFSTGAT
