"""One tiny random model on batches of varying size: architectures.py NAME OUTPUT

With SURVEY_ONE_SIZE=1 every batch has the largest size, as if it were padded.
"""

import os
import sys

import torch

TEXT = {"vocab_size": 99, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
TEXT |= {"intermediate_size": 64, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
GROUPED = {"num_key_value_heads": 2, "head_dim": 8}
EXPERTS = {**GROUPED, "num_experts_per_tok": 2}
SEQ2SEQ = {"decoder_layers": 2, "decoder_attention_heads": 4}
SEQ2SEQ |= {"encoder_ffn_dim": 64, "decoder_ffn_dim": 64}
T5 = {"d_kv": 8, "d_ff": 64, "num_decoder_layers": 2}
IMAGE = {"image_size": 32, "patch_size": 8}
STAGES = {"depths": [1, 1], "hidden_sizes": [16, 32]}
WAVES = {"conv_dim": (16, 16), "conv_stride": (4, 4), "conv_kernel": (8, 8)}
WAVES |= {"num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}

# By model type: the kind of input, and what its configuration needs beyond `TEXT`.
TRANSFORMERS = {
    **dict.fromkeys(["bert", "roberta", "electra", "mpnet", "deberta-v2"], ("text", {})),
    **dict.fromkeys(["roformer", "convbert", "gpt2", "gpt_neox", "bloom"], ("text", {})),
    **dict.fromkeys(["falcon", "mpt", "phi", "gpt_bigcode", "mamba", "rwkv"], ("text", {})),
    **dict.fromkeys(["llama", "mistral", "qwen2", "qwen3", "gemma", "gemma2"], ("text", GROUPED)),
    **dict.fromkeys(["phi3", "olmo2", "starcoder2", "cohere", "granite"], ("text", GROUPED)),
    "distilbert": ("text", {"hidden_dim": 64}),
    "albert": ("text", {"embedding_size": 16}),
    "modernbert": ("text", {"cls_token_id": 1, "sep_token_id": 2, "local_attention": 8}),
    "longformer": ("text", {"attention_window": 8}),
    "opt": ("text", {"ffn_dim": 64, "word_embed_proj_dim": 32}),
    "gptj": ("text", {"rotary_dim": 4}),
    "mixtral": ("text", {**EXPERTS, "num_local_experts": 4}),
    "qwen3_moe": ("text", {**EXPERTS, "num_experts": 4, "moe_intermediate_size": 16}),
    "t5": ("pair", T5),
    "bart": ("pair", SEQ2SEQ),
    "pegasus": ("pair", SEQ2SEQ),
    **dict.fromkeys(["vit", "beit", "clip_vision_model"], ("image", IMAGE)),
    "dinov2": ("images", IMAGE),
    "resnet": ("images", {**STAGES, "embedding_size": 16}),
    "convnext": ("images", {**STAGES, "num_stages": 2}),
    "wav2vec2": ("wave", WAVES),
}
ONE_EACH = {"depths": (1, 1, 1, 1)}
TIMM = {
    **dict.fromkeys(["test_resnet", "test_efficientnet", "test_convnext"], ("images", {})),
    **dict.fromkeys(["test_byobnet", "test_nfnet", "test_mambaout", "vgg11"], ("images", {})),
    "test_vit": ("image", {"img_size": 32, "depth": 2}),
    "mixer_s16_224": ("image", {"img_size": 32}),
    "eva02_tiny_patch14_224": ("image", {"img_size": 32, "patch_size": 8, "depth": 2}),
    "swin_tiny_patch4_window7_224": ("image", {"img_size": 32, "window_size": 2, **ONE_EACH}),
    "poolformer_s12": ("images", {}),
    "pvt_v2_b0": ("images", ONE_EACH),
}
BLOCKS = {"block_out_channels": (8, 8), "norm_num_groups": 4, "layers_per_block": 1}
UNET = {**BLOCKS, "in_channels": 4, "out_channels": 4}
UNET |= {"down_block_types": ("DownBlock2D",) * 2, "up_block_types": ("UpBlock2D",) * 2}
CODER = {**BLOCKS, "down_block_types": ("DownEncoderBlock2D",) * 2}
CODER |= {"up_block_types": ("UpDecoderBlock2D",) * 2}
DIT = {"num_layers": 2, "num_attention_heads": 2, "attention_head_dim": 8, "in_channels": 4}
DIFFUSERS = {
    "UNet2DModel": UNET,
    "UNet2DConditionModel": {**UNET, "cross_attention_dim": 16, "attention_head_dim": 4},
    "AutoencoderKL": CODER,
    "VQModel": CODER,
    "DiTTransformer2DModel": {**DIT, "sample_size": 8},
    "SD3Transformer2DModel": {
        **DIT,
        "joint_attention_dim": 16,
        "caption_projection_dim": 16,
        "pooled_projection_dim": 16,
    },
}
NAMES = [*TRANSFORMERS, *TIMM, *DIFFUSERS]
BATCHES = [(4, 16), (4, 24), (3, 24), (2, 40)]  # each a batch size and a length or a side


def pixels(kind, batch, size):
    side = 32 if kind == "image" else 16 + 2 * size
    return torch.randn(batch, 3, side, side)


def from_transformers(name):
    import transformers

    kind, own = TRANSFORMERS[name]
    common = {} if "depths" in own else TEXT
    config = transformers.AutoConfig.for_model(name, **{**common, **own})

    def inputs(batch, size):
        if kind in ("image", "images"):
            return {"pixel_values": pixels(kind, batch, size)}
        if kind == "wave":
            return {"input_values": torch.randn(batch, 20 * size)}
        ids, mask = torch.randint(3, 99, (batch, size)), torch.ones(batch, size, dtype=torch.long)
        mask[0, -2:] = 0
        targets = {"decoder_input_ids": ids[:, :7].clone()} if kind == "pair" else {}
        return {"input_ids": ids, "attention_mask": mask, **targets}

    return transformers.AutoModel.from_config(config), inputs


def from_timm(name):
    import timm

    kind, own = TIMM[name]
    return timm.create_model(name, num_classes=5, **own), lambda *n: {"x": pixels(kind, *n)}


def from_diffusers(name):
    import diffusers

    def inputs(batch, size):
        if name in ("AutoencoderKL", "VQModel"):
            return {"sample": torch.randn(batch, 3, size, size)}
        first = "sample" if "UNet" in name else "hidden_states"
        given = {first: torch.randn(batch, 4, size, size), "timestep": torch.ones(batch)}
        if "DiT" in name:
            given["class_labels"] = torch.ones(batch, dtype=torch.long)
        elif name != "UNet2DModel":
            given["encoder_hidden_states"] = torch.randn(batch, 7, 16)
        return given | ({"pooled_projections": torch.randn(batch, 16)} if "SD3" in name else {})

    return getattr(diffusers, name)(**DIFFUSERS[name]), inputs


def main(name, output):
    torch.manual_seed(0)
    build = (
        from_timm if name in TIMM else from_diffusers if name in DIFFUSERS else from_transformers
    )
    model, inputs = build(name)
    if os.environ.get("SURVEY_TRAIN_WITH_INDUCTOR"):
        result = torch.compile(model)(**inputs(*BATCHES[0]))
        (result if isinstance(result, torch.Tensor) else result[0]).square().mean().backward()
        return
    model.eval()
    model = torch.compile(model, backend="aot_eager")
    outputs = []
    with torch.no_grad():
        for batch in [(4, 40)] * len(BATCHES) if os.environ.get("SURVEY_ONE_SIZE") else BATCHES:
            result = model(**inputs(*batch))
            outputs.append(result if isinstance(result, torch.Tensor) else result[0])
    torch.save(outputs, output)


if __name__ == "__main__":
    main(*sys.argv[1:])
