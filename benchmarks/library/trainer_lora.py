"""Trainer tunes a Llama with LoRA, on texts padded to the longest of each batch."""

import random
import tempfile

import peft
import torch
import transformers
from torch.nn.utils.rnn import pad_sequence


def collate(texts):
    words = pad_sequence(texts, batch_first=True)
    labels = words.where(words > 0, -100)
    return {"input_ids": words, "attention_mask": (words > 0).long(), "labels": labels}


config = transformers.LlamaConfig(
    vocab_size=300,
    hidden_size=64,
    intermediate_size=128,
    num_hidden_layers=4,
    num_attention_heads=2,
)
llama = peft.get_peft_model(
    transformers.LlamaForCausalLM(config), peft.LoraConfig(r=4, task_type="CAUSAL_LM")
)
texts = [torch.randint(1, 300, (random.randint(8, 48),)) for _ in range(102)]
with tempfile.TemporaryDirectory() as folder:
    arguments = transformers.TrainingArguments(
        folder,
        per_device_train_batch_size=4,
        max_steps=10_000,
        torch_compile_backend="aot_eager",
        use_cpu=True,
        report_to="none",
        save_strategy="no",
    )
    transformers.Trainer(llama, arguments, data_collator=collate, train_dataset=texts).train()
