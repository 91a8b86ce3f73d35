class _InstanceFunction:
    """An autograd.Function of torch 1.2 and before: it is made first, and then called."""

    _static = None
    saved_tensors = needs_input_grad = _dirty = _constant = ()
    saved_variables = property(lambda self: self.saved_tensors)

    def __init__(self, inplace=False):
        self.inplace = inplace

    def __call__(self, *inputs):
        # Each call has its own copy, or a second call would replace what the first keeps for its backward.
        call = object.__new__(type(self))
        vars(call).update(vars(self), saved_tensors=(), _dirty=(), _constant=())
        return self._function().apply(call, self, *inputs)

    @classmethod
    def apply(cls, *inputs):
        return object.__new__(cls)(*inputs)

    def save_for_backward(self, *tensors):
        self.saved_tensors = tensors

    def mark_dirty(self, *tensors):
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors):
        self._constant = tensors

    def mark_shared_storage(self, *pairs):
        pass

    def backward(self, *gradients):
        raise NotImplementedError(type(self).__name__ + " has no backward")

    @staticmethod
    def _function():
        import torch

        if _InstanceFunction._static:
            return _InstanceFunction._static

        class InstanceFunction(torch.autograd.Function):
            @staticmethod
            def forward(ctx, call, original, *inputs):
                ctx.call, call.needs_input_grad = call, ctx.needs_input_grad[2:]
                result = call.forward(*inputs)
                outputs = result if isinstance(result, tuple) else (result,)
                ctx.save_for_backward(*call.saved_tensors)
                ctx.mark_dirty(*call._dirty)
                ctx.mark_non_differentiable(*call._constant)
                call.saved_tensors = tuple(each if each is None else each.detach() for each in call.saved_tensors)
                call._dirty = call._constant = ()
                # An output that the instance held would hold its own graph, and never be freed.
                for name, value in list(vars(call).items()):
                    if torch.is_tensor(value) and any(value is output for output in outputs):
                        vars(call)[name] = value.detach()
                vars(original).update(vars(call))
                del call.saved_tensors
                return result

            @staticmethod
            @torch.autograd.function.once_differentiable
            def backward(ctx, *gradients):
                ctx.call.saved_tensors = ctx.saved_tensors
                result = ctx.call.backward(*gradients)
                del ctx.call.saved_tensors
                return (None, None, *(result if isinstance(result, tuple) else (result,)))

        _InstanceFunction._static = InstanceFunction
        return InstanceFunction
