"""dinov2-small in `transformers` and in ONNX Runtime, and PyTorch's attention."""

import tempfile
from pathlib import Path

import torch
import torch.nn.functional as F
from pytorch_peer import Form, Work
from torch import Tensor, nn

BATCH = 16
CASES = [
    "features/dinov2-small",
    "step/dinov2-small/none",
    *(f"attention/dinov2-small/{n}/{way}" for n in (257, 1370) for way in ("forward", "backward")),
]


class Classifier(nn.Module):
    """Its table of positions has the images' size already, which spares it the resizing."""

    def __init__(self) -> None:
        from transformers import Dinov2Config, Dinov2Model

        super().__init__()
        self.body = Dinov2Model(Dinov2Config(hidden_size=384, num_attention_heads=6, patch_size=14))
        self.head = nn.Linear(384, 10)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.body(x).pooler_output)


def attention(tokens: int, backward: bool, form: Form, device: str) -> Work:
    dtype = torch.bfloat16 if form.autocast else torch.float32
    shape = (BATCH if tokens < 1000 else 2, tokens, 6, 64)
    q, k, v, dy = (torch.randn(shape, dtype=dtype, device=device).transpose(1, 2) for _ in range(4))
    if not backward:
        return lambda: F.scaled_dot_product_attention(q, k, v)
    y = F.scaled_dot_product_attention(*(x.requires_grad_() for x in (q, k, v)))
    return lambda: torch.autograd.grad(y, (q, k, v), dy, retain_graph=True)


def prepare(case: str, form: Form, device: str) -> Work:
    family, _, *rest = case.split("/")
    if family == "attention":
        return attention(int(rest[0]), rest[1] == "backward", form, device)
    model, x = Classifier().to(device), torch.randn(BATCH, 3, 224, 224, device=device)
    if family == "features":
        logits_of = form.compile(model.eval().forward, "all")
        return torch.no_grad()(lambda: logits_of(x))
    labels = torch.randint(10, (BATCH,), device=device)
    loss_of = form.compile(lambda: F.cross_entropy(model(x), labels), "all")
    adamw = torch.optim.AdamW(model.parameters(), 1e-5, fused=True, capturable=form.graph)

    def step() -> None:
        adamw.zero_grad()
        loss_of().backward()
        adamw.step()

    return step


def onnx_features(threads: int) -> Work:
    """In float32: ONNX Runtime's CPU kernels have no bfloat16."""
    import onnxruntime

    x, options = torch.randn(BATCH, 3, 224, 224), onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "model.onnx"
        torch.onnx.export(Classifier().eval(), (x,), file, input_names=["x"], dynamo=False)
        session = onnxruntime.InferenceSession(file, options)
    return lambda: session.run(None, {"x": x.numpy()})
