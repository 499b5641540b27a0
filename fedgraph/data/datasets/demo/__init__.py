"""The demo data set: generated people doing activities like those of MMASD."""
