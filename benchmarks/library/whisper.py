"""Whisper trains on transcripts whose length varies."""

import random

import torch
import transformers

sizes = {"layers": 2, "ffn_dim": 64, "attention_heads": 2}
config = transformers.WhisperConfig(
    vocab_size=300,
    d_model=32,
    max_source_positions=40,
    **{f"{name}_token_id": 1 for name in ("pad", "bos", "eos", "decoder_start")},
    **{f"{half}_{name}": n for half in ("encoder", "decoder") for name, n in sizes.items()},
)
whisper = transformers.WhisperForConditionalGeneration(config).train()
optimizer = torch.optim.SGD(whisper.parameters(), lr=0.01)
whisper = torch.compile(whisper, backend="aot_eager")
for _ in range(10_000):
    words = torch.randint(2, 300, (2, random.randint(6, 30)))
    whisper(input_features=torch.randn(2, 80, 80), labels=words, use_cache=False).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
