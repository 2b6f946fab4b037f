"""Recognise a person by how they play, with no labels. Aliases and takeovers are two uses of one model.

It is the usual back end of speaker verification: embeddings from a discriminant projection, scored by their cosine,
normalised against the nearest impostors (AS-norm), and calibrated on trials by logistic regression.
"""
