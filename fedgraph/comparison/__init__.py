"""Methods × seeds on identical splits, with the uncertainty of each difference."""
