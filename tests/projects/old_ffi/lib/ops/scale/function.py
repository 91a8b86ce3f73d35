from torch.autograd import Function

from ._ext import scale


class Scale(Function):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, x):
        self.x, y = x, x.new()
        (scale.scale_forward_cuda if x.is_cuda else scale.scale_forward)(x, y, self.factor)
        return y

    def backward(self, dy):
        dx = dy.new()
        scale.scale_backward(self.x, dy, dx, self.factor)
        return dx
