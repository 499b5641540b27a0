# The CF-STGAT paper on NTU 120 X-Sub: 53 subjects train, and 53 unseen ones are scored.
extends: ntu60-xsub
methods:
  cf-stgat: {clusters: 6}
data: {dataset: ntu120}
