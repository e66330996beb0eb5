#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Continues a text with GPT-2. This turns text into tokens and back; generate.c runs the model."""

import argparse
import subprocess
import sys

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, decoders


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="GPT-2 with its key-value cache, as an ONNX file")
    parser.add_argument("text")
    parser.add_argument("--tokens", type=int, default=64, help="how many to add")
    parser.add_argument("--program", default="build/example-generate")
    args = parser.parse_args()
    if not args.text:
        parser.error("the text is empty")

    try:
        tokenizer = Tokenizer.from_file(hf_hub_download("openai-community/gpt2", "tokenizer.json"))
        prompt = tokenizer.encode(args.text).ids
        command = [args.program, args.model, *map(str, [args.tokens, *prompt])]
        program = subprocess.Popen(command, stdout=subprocess.PIPE)
    except OSError as error:
        sys.exit(str(error))

    stream = decoders.DecodeStream(skip_special_tokens=False)
    print(args.text, end="", flush=True)
    for line in program.stdout or ():
        print(stream.step(tokenizer, int(line)) or "", end="", flush=True)
    print()
    sys.exit(program.wait())


if __name__ == "__main__":
    main()
