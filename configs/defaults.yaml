# What each data set changes in the default configuration.
mmasd:
  model: {name: freqmixformer}
