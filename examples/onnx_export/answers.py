"""A whole model: from pixels to the answers that `parsimony-inspect predict` gives."""

import json
import math

import numpy as np
import onnx

from .graph import Port, Value, to_model
from .networks import NETWORKS, Body, dense
from .runs import CannotExport, Run, Tensors

USUAL_RATE = 0.05


def network_input(run: Run, pixels: Value) -> Value:
    """Published weights, which a defect run keeps as they came, do not say how to scale it."""
    usual_mean, usual_deviation = (
        ([0.5], [0.5])
        if run.model == "vit-base"
        else ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    )
    mean = run.weights.get("input.mean", 255 * np.array(usual_mean))
    scale = run.weights.get("input.scale", 1 / (255 * np.array(usual_deviation)))
    x = pixels.transpose(0, 3, 1, 2)
    if run.weights.about.get("channel_order") == "bgr":
        x = x.take(np.arange(run.image[2])[::-1], 1)
    return (x - (mean if mean.ndim == 3 else mean[:, None, None])) * scale[:, None, None]


def threshold_for(scores: np.ndarray, rate: float) -> float:
    """As in models/fitted/held_out.cpp."""
    if len(scores) == 0 or rate == 0:
        return math.inf
    above = int(rate * (len(scores) + 1) + 1e-9)
    return float(np.sort(scores)[-min(max(above, 1), len(scores))])


def random_signs(count: int) -> np.ndarray:
    """Those of `narrowed` in models/fitted/whitening.cpp: the top bits of SplitMix64, from 0."""
    z = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        z = (z ^ (z >> np.uint64(shift))) * np.uint64(factor)
    return 1.0 - 2.0 * (z >> np.uint64(63))


def novelty_of(features: Value, width: int, fitted: Tensors) -> Value:
    """As in models/fitted/class_centers.cpp."""
    whitening, centers = fitted["whitening"].T, fitted["centers"]
    if width > len(whitening):
        whitening = whitening[np.arange(width) % len(whitening)] * random_signs(width)[:, None]
    cosines = (features @ whitening).unit_length() @ centers.T
    count = min(len(centers), 3)
    distances = Value("Sub", 1.0, cosines.then("TopK", [count])).then("Max", 1e-6)
    spread = Value("Gather", fitted["spreads"], cosines.then("ArgMax", axis=1, keepdims=0))
    if count > 1:
        spread = spread * (distances.take(1, 1) * distances.take(count - 1, 1)).then("Sqrt")
    return distances.take(0, 1) / spread.then("Sqrt")


def classifier_outputs(run: Run, body: Body, rate: float) -> tuple[dict[str, Port], float | None]:
    logits = dense(run, body.last_layer, body.last_input)
    units, width = run.weights[body.last_layer + ".weight"].shape
    if units > len(run.classes):
        logits = logits.take(np.arange(len(run.classes)), 1)
    if run.fitted:
        logits = logits * run.fitted["logit_scale"]
    outputs: dict[str, Port] = {"probabilities": (logits.then("Softmax"), (len(run.classes),))}
    if not run.fitted:
        return outputs, None
    held_out = (run.fitted["novelty.folds"], run.fitted["novelty.validation"])
    threshold = max((threshold_for(one, rate) for one in held_out if len(one)), default=math.inf)
    novelty = novelty_of(body.features, width, run.fitted)
    outputs |= {"novelty": (novelty, ()), "unknown": (novelty.then("Greater", threshold), ())}
    return outputs, threshold


def defect_outputs(
    fitted: Tensors, body: Body, rate: float
) -> tuple[dict[str, Port], float | None]:
    """As in models/fitted/patch_centers.cpp."""
    if (layer := fitted.about["layer"]) not in body.patches:
        raise CannotExport(
            f"this defect run reads {layer}, and only a ResNet's stages and a transformer's "
            "blocks and tokens are exported"
        )
    patches, (rows, columns) = body.patches[layer]
    nearest = (patches.unit_length() @ fitted["centers"].T).then("ReduceMax", axes=[2], keepdims=0)
    distances = Value("Sub", 1.0, nearest).then("Relu")
    novelty = distances.then("TopK", [math.ceil(rows * columns / 100)]).mean(1)
    threshold = threshold_for(fitted["held_out"], rate)
    outputs: dict[str, Port] = {
        "novelty": (novelty, ()),
        "defective": (novelty.then("Greater", threshold), ()),
        "distances": (distances.reshape(0, rows, columns), (rows, columns)),
    }
    return outputs, threshold


def model_of(run: Run, rate: float | None = None) -> onnx.ModelProto:
    if run.model not in NETWORKS:
        raise CannotExport(
            f"this run is of {run.model}, and only these are exported: {', '.join(NETWORKS)}"
        )
    pixels = Value()
    body = NETWORKS[run.model](run, network_input(run, pixels))
    about = {"pixels_of": json.dumps(run.reading)}
    if run.fitted and not run.classes:
        own_rate = float(run.fitted.about["rate"])
        outputs, threshold = defect_outputs(run.fitted, body, own_rate if rate is None else rate)
    else:
        outputs, threshold = classifier_outputs(run, body, USUAL_RATE if rate is None else rate)
        about["classes"] = json.dumps(run.classes)
    if threshold is not None:
        about["threshold"] = str(threshold)
    model = to_model(run.model, {"pixels": (pixels, run.image)}, outputs)
    onnx.helper.set_model_props(model, about)
    return model
