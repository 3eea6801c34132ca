"""Trains torchvision's resnet18 with the regulariser.

usage: torchvision_resnet.py FOLDER [EPOCHS]
"""

import sys

import torch
import torch.nn.functional as F
from parsimony_torch import ClusterRegularizer
from torchvision import datasets, models, transforms

data = datasets.ImageFolder(
    sys.argv[1], transforms.Compose([transforms.Resize((64, 64)), transforms.ToTensor()])
)
device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)
model = models.resnet18(num_classes=len(data.classes)).to(device)
regularizer = ClusterRegularizer(
    model, {"layer3": "spatial", "avgpool": "sample"}, k=10, weight=0.1
)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

for epoch in range(int(sys.argv[2]) if len(sys.argv) > 2 else 10):
    for x, labels in torch.utils.data.DataLoader(data, batch_size=32, shuffle=True):
        loss = F.cross_entropy(model(x.to(device)), labels.to(device)) + regularizer()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch + 1}: loss {loss.item():.4f}, clusters {regularizer.clusters_in_use()}")
