"""One camera frame, read in place by two graphs.

Usage: shared_frame.py DETECT.onnx CLASSIFY.onnx [URL]

Both models take "image", float32[batch, 3, 224, 224]. The first gives "boxes", the second "logits".
"""

import sys

import numpy as np

import htpsim


def main(detect_path: str, classify_path: str, url: str | None = None) -> None:
    pixels = np.random.default_rng(0).random((1, 3, 224, 224), np.float32)

    with htpsim.connect(url, profile="SM8650") if url else htpsim.Device("SM8650") as dev:
        ctx = dev.context()
        detect = ctx.load(detect_path, dims={"batch": 1})
        classify = ctx.load(classify_path, dims={"batch": 1})

        frame = dev.alloc(602_112, kind="ion", name="camera")
        image = ctx.register(frame, "float32", (1, 3, 224, 224))  # Once, for every graph of ctx.
        image.write(pixels)

        boxes = detect.run({"image": image})["boxes"].read()
        label = classify.run({"image": image})["logits"].read().argmax()
        print(f"{boxes.size} boxes, label {label}, {dev.stats().copied_bytes} bytes copied")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
