# The CF-STGAT paper on NTU 60 X-Setup: the 8 even setups train, and the 9 odd ones are scored.
extends: ntu60-xsub
data: {split: xsetup, clients_by: setup}
