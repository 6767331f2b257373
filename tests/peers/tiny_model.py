"""Writes a GGUF of the llama architecture with seeded random weights, so that a real model server has something to run."""

import sys

import gguf
import numpy as np

WIDTH, HIDDEN = 64, 128
tokens = [b"<unk>", b"<s>", b"</s>", *(f"<0x{byte:02X}>".encode() for byte in range(256))]
kinds = [gguf.TokenType.UNKNOWN, gguf.TokenType.CONTROL, gguf.TokenType.CONTROL, *[gguf.TokenType.BYTE] * 256]

writer = gguf.GGUFWriter(sys.argv[1], "llama")
writer.add_context_length(4096)
writer.add_embedding_length(WIDTH)
writer.add_feed_forward_length(HIDDEN)
writer.add_block_count(1)
writer.add_head_count(2)
writer.add_layer_norm_rms_eps(1e-5)
writer.add_tokenizer_model("llama")
writer.add_token_list(tokens)
writer.add_token_scores([0.0] * len(tokens))
writer.add_token_types(kinds)

chance = np.random.default_rng(1)
shapes = {"token_embd": (len(tokens), WIDTH), "output_norm": WIDTH, "blk.0.attn_norm": WIDTH, "blk.0.ffn_norm": WIDTH}
shapes |= {f"blk.0.attn_{name}": (WIDTH, WIDTH) for name in ["q", "k", "v", "output"]}
shapes |= {"blk.0.ffn_gate": (HIDDEN, WIDTH), "blk.0.ffn_up": (HIDDEN, WIDTH), "blk.0.ffn_down": (WIDTH, HIDDEN)}
for name, shape in shapes.items():
    writer.add_tensor(f"{name}.weight", chance.normal(size=shape).astype(np.float32))

# Only lower-case letters can win, so that every reply is text.
output = np.zeros((len(tokens), WIDTH), np.float32)
output[3 + ord("a") : 3 + ord("z")] = chance.normal(size=(25, WIDTH))
writer.add_tensor("output.weight", output)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
