"""DistilBERT classifies on Inductor, in batches whose size and length vary."""

import torch
import transformers

small = {"vocab_size": 300, "dim": 32, "hidden_dim": 64, "n_layers": 2, "n_heads": 2}
bert = transformers.DistilBertForSequenceClassification(transformers.DistilBertConfig(**small))
bert = torch.compile(bert.eval())
with torch.no_grad():
    for shape in ((6, 14), (6, 21), (6, 9), (4, 18)) * 2500:
        words = torch.randint(1, 300, shape)
        bert(input_ids=words, attention_mask=torch.ones_like(words))
