# The CF-STGAT paper on NTU 120 X-Setup: the 16 even setups train, and the 16 odd ones are scored.
extends: ntu120-xsub
data: {split: xsetup, clients_by: setup}
