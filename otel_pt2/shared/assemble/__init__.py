"""Nests, folds and links. Events go in, and finished phases and compiles come out."""
