"""One file for each subject. It parses PyTorch's words, and declares its attributes and metrics."""
