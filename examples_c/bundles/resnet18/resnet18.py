"""ResNet-18 in plain tinygrad, with its tensors named as in timm's checkpoint."""

from pathlib import Path

from tinygrad import Tensor, nn
from tinygrad.nn.state import load_state_dict, safe_load

INPUT_SHAPE = (1, 3, 224, 224)


class Conv:
    """A convolution that pads its output width to a multiple of 4, and then crops the result.

    tinygrad's untuned kernels vectorise rows of 16 or 8 values, but not rows of 14 or 7.
    """

    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1) -> None:
        self.weight, self.stride = Tensor.empty(outputs, inputs, size, size), stride

    def __call__(self, x: Tensor) -> Tensor:
        edge, width = self.weight.shape[-1] // 2, x.shape[-1] // self.stride
        extra = -width % 4 * self.stride
        padded = x.pad((edge, edge + extra, edge, edge)).contiguous()
        return padded.conv2d(self.weight, stride=self.stride).contiguous()[..., :width]


class Block:
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        self.conv1 = Conv(inputs, outputs, 3, stride)
        self.bn1 = nn.BatchNorm(outputs)
        self.conv2 = Conv(outputs, outputs, 3)
        self.bn2 = nn.BatchNorm(outputs)
        self.downsample = (
            [Conv(inputs, outputs, 1, stride), nn.BatchNorm(outputs)] if stride > 1 else []
        )

    def __call__(self, x: Tensor) -> Tensor:
        y = self.bn1(self.conv1(x)).relu()
        return (self.bn2(self.conv2(y)) + x.sequential(self.downsample)).relu()


class ResNet18:
    def __init__(self, folder: Path) -> None:
        self.conv1 = Conv(3, 64, 7, stride=2)
        self.bn1 = nn.BatchNorm(64)
        self.layer1 = [Block(64, 64), Block(64, 64)]
        self.layer2 = [Block(64, 128, stride=2), Block(128, 128)]
        self.layer3 = [Block(128, 256, stride=2), Block(256, 256)]
        self.layer4 = [Block(256, 512, stride=2), Block(512, 512)]
        self.fc = nn.Linear(512, 1000)
        load_state_dict(self, safe_load(folder / "model.safetensors"), verbose=False)

    def __call__(self, image: Tensor) -> Tensor:
        """The probability of each ImageNet class, for a normalised image."""
        x = self.bn1(self.conv1(image)).relu().max_pool2d(3, stride=2, padding=1)
        x = x.sequential([*self.layer1, *self.layer2, *self.layer3, *self.layer4])
        return self.fc(x.mean((2, 3))).softmax()
