"""Fit the network of `mercy` to labelled recordings, and score it on people and sets that it did not see."""
