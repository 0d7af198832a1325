"""Llama generates for prompts of several sizes. The argument is the kind of cache."""

import sys

import torch
import transformers

torch.manual_seed(1)
config = transformers.LlamaConfig(
    vocab_size=300, hidden_size=32, intermediate_size=64, num_hidden_layers=2, num_attention_heads=2
)
llama = transformers.LlamaForCausalLM(config).eval()
llama.forward = torch.compile(llama.forward, backend="aot_eager")
options = {"min_new_tokens": 4, "max_new_tokens": 4, "cache_implementation": sys.argv[1]}
for count, length in ((1, 6), (1, 11), (2, 8), (1, 16)) * 600:
    prompts = torch.randint(3, 300, (count, length))
    llama.generate(prompts, attention_mask=(prompts > 0).long(), pad_token_id=0, **options)
