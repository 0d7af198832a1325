"""The one parser of PyTorch's guard text.

PyTorch keeps a guarded value only inside its C++ guard, so the text is all that there is. The
parser works on tokens that are already bounded and masked.
"""
