#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Streams a language model's answer. Its key-value cache stays on the device, and grows there."""

import argparse
import itertools
import sys
from collections.abc import Iterator, Sequence

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, decoders

import weft

CHAT = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"


def generate(session: weft.Session, prompt: Sequence[int]) -> Iterator[int]:
    """The likeliest token, again and again."""
    cache, tokens = session.cache(), list(prompt)
    while True:
        past, total = cache.length, cache.length + len(tokens)
        # Exporters differ in which of these they want.
        known = {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(past, total)[None],
            "use_cache_branch": np.array([past > 0]),
        }
        feed = {port.name: known[port.name] for port in cache.get_inputs() if port.name in known}
        (logits,) = cache.run(["logits"], feed)
        tokens = [int(logits[0, -1].argmax())]
        yield tokens[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a decoder with its key-value cache, as an ONNX file")
    parser.add_argument("text")
    parser.add_argument("--tokens", type=int, default=256, help="how many to add at most")
    parser.add_argument("--raw", action="store_true", help="continue the text, and do not chat")
    parser.add_argument(
        "--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="its name on the hub"
    )
    args = parser.parse_args()
    if not args.text or args.tokens < 0:
        parser.error("the text is empty, or the number of tokens is negative")

    try:
        tokenizer = Tokenizer.from_file(hf_hub_download(args.tokenizer, "tokenizer.json"))
        ends = {key for key, token in tokenizer.get_added_tokens_decoder().items() if token.special}
        prompt = tokenizer.encode(args.text if args.raw else CHAT.format(args.text)).ids
        # A token may hold part of a character.
        stream = decoders.DecodeStream(skip_special_tokens=False)
        with weft.Session(args.model) as session:
            for token in itertools.islice(generate(session, prompt), args.tokens):
                if token in ends:
                    break
                print(stream.step(tokenizer, token) or "", end="", flush=True)
        print()
    except (OSError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
