import torch.autograd as autograd


class Largest(autograd.Function):
    def forward(self, x, weight):
        self.value, index = (x * weight).max(0)
        self.save_for_backward(x, weight, index)
        self.mark_non_differentiable(index)
        return self.value, index

    def backward(self, gradient, _):
        x, weight, index = self.saved_variables
        chosen = x.new_zeros(x.shape).index_fill(0, index, 1) * gradient
        return chosen * weight, chosen * x if self.needs_input_grad[1] else None


class Double(autograd.function.InplaceFunction):
    def forward(self, x):
        self.mark_dirty(x)
        return x.mul_(2)

    def backward(self, gradient):
        return 2 * gradient
