"""The ResNets in PyTorch."""

from torch import Tensor, nn
from torchvision.models import resnet

# The image's side, and the batch.
SIZES = {"resnet20": (32, 128), "resnet18": (224, 32), "resnet50": (224, 32)}


def stage(inputs: int, width: int) -> nn.Sequential:
    first = resnet.BasicBlock(width, width)
    if inputs != width:
        shortcut = nn.Sequential(nn.Conv2d(inputs, width, 1, 2, bias=False), nn.BatchNorm2d(width))
        first = resnet.BasicBlock(inputs, width, 2, shortcut)
    return nn.Sequential(first, resnet.BasicBlock(width, width), resnet.BasicBlock(width, width))


class ResNet20(nn.Module):
    def __init__(self, num_classes: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16)
        self.layer1, self.layer2, self.layer3 = stage(16, 16), stage(16, 32), stage(32, 64)
        self.fc = nn.Linear(64, num_classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.layer3(self.layer2(self.layer1(self.bn1(self.conv1(x)).relu_())))
        return self.fc(x.mean((2, 3)))


def build(name: str, classes: int) -> nn.Module:
    return (ResNet20 if name == "resnet20" else getattr(resnet, name))(num_classes=classes)
