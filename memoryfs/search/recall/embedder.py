"""What runs in the model's process: turning text into vectors, with ONNX Runtime."""

import re

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

_MOST_TOKENS = 128
_FATAL_ONLY = 4
# Symbols and long numbers mean little, but in code and logs they are a third of the model's work.
_noise = re.compile(r"[\"#$%&()*+/:;<=>@\[\\\]^_`{|}~-]+|\.(?=\S)|\b\d[0-9a-f]{3,}\b")


class Embedder:
    """A sentence-embedding model, on one thread. A text's vector is the mean of its tokens'."""

    def __init__(self, weights: str, tokenizer: str) -> None:
        self._tokenizer = Tokenizer.from_file(tokenizer)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _FATAL_ONLY
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self.embed(["A model that loads may still be of another kind."])

    def embed(self, texts: list[str]) -> list[bytes]:
        """Give each text's vector, with a signed byte for each number."""
        return [self._vector(text) for text in texts]  # Batches need padding, and are no faster.

    def _vector(self, text: str) -> bytes:
        tokens = self._tokenizer.encode(_noise.sub(" ", text))
        given = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        inputs = {name: np.array([given[name]], np.int64) for name in self._inputs}
        states = self._session.run(None, inputs)[0]
        vector = states.reshape(-1, states.shape[-1]).mean(axis=0)
        largest = np.abs(vector).max()
        if not 0 < largest < np.inf:
            raise ValueError("the model gives no usable numbers")
        return bytes(np.rint(vector * (127 / largest)).astype(np.int8))
