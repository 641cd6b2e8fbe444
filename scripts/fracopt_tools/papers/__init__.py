"""One module or package for each paper, whose `reproduce` returns a `Reproduction`."""
