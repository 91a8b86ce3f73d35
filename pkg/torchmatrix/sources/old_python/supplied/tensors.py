"""TH's tensors over today's. C sees a struct that describes a tensor, and calls back for whatever changes one."""

from __future__ import annotations

import contextlib
import functools
import threading
from typing import Any, Callable, Iterator

import torch

MAX_DIMENSIONS = 16
KINDS = {
    "Float": ("float", torch.float32),
    "Double": ("double", torch.float64),
    "Long": ("int64_t", torch.int64),
    "Int": ("int", torch.int32),
    "Short": ("short", torch.int16),
    "Char": ("int8_t", torch.int8),
    "Byte": ("uint8_t", torch.uint8),
}
TYPES = [(kind, is_cuda) for is_cuda in (False, True) for kind in KINDS]


def prefix(kind: str, is_cuda: bool) -> str:
    return f"THCuda{kind}".replace("Float", "") if is_cuda else f"TH{kind}"


def _new(empty: Any, *sizes: int) -> Any:
    return empty.new_empty([size for size in sizes if size >= 0])


def _resize(tensor: Any, *sizes: int) -> None:
    tensor.resize_([size for size in sizes if size >= 0])


def _view(method: str, letters: str) -> tuple[str, Callable[..., Any]]:
    """TH's views replace their first argument, and take it for the source too if that is null."""
    return "-tt" + letters, lambda to, of, *rest: to.set_(getattr(to if of is None else of, method)(*rest))


def _into(function: Callable[..., Any], letters: str) -> tuple[str, Callable[..., Any]]:
    def operation(to: Any, *arguments: Any) -> None:
        result = function(*arguments)
        to.resize_(result.shape).copy_(result)

    return "-t" + letters, operation


def _copy(to: Any, of: Any) -> None:
    to.copy_(of.reshape(to.shape))


# For each function, the letters of its result and its parameters, and what it does. The letters: t a tensor, i an
# integer, r a real, s a THLongStorage of sizes, e an empty tensor of the function's own type, which C does not pass.
OPERATIONS: dict[str, tuple[str, Callable[..., Any]]] = {
    "new": ("te", lambda empty: empty),
    **{f"newWithSize{count}d": ("te" + "i" * count, _new) for count in range(1, 6)},
    **{f"resize{count}d": ("-t" + "i" * count, _resize) for count in range(1, 6)},
    "newWithSize": (
        "tess",
        lambda e, sizes, strides: e.new_empty_strided(sizes, strides) if strides else _new(e, *sizes),
    ),
    "resize": (
        "-tss",
        lambda t, sizes, steps: t.set_(t.new_empty_strided(sizes, steps)) if steps else _resize(t, *sizes),
    ),
    "resizeAs": ("-tt", lambda tensor, other: tensor.resize_(other.shape)),
    "newWithTensor": ("tt", lambda tensor: tensor),
    "newContiguous": ("tt", lambda tensor: tensor.contiguous()),
    "newClone": ("tt", lambda tensor: tensor.clone(memory_format=torch.contiguous_format)),
    "newView": ("tts", lambda tensor, sizes: tensor.view(sizes)),
    "newSelect": ("ttii", torch.select),
    "newNarrow": ("ttiii", torch.narrow),
    "newTranspose": ("ttii", torch.transpose),
    "set": ("-tt", lambda to, of: to.set_(of)),
    "select": _view("select", "ii"),
    "narrow": _view("narrow", "iii"),
    "transpose": _view("transpose", "ii"),
    "unsqueeze1d": _view("unsqueeze", "i"),
    "squeeze1d": _view("squeeze", "i"),
    "zero": ("-t", lambda tensor: tensor.zero_()),
    "fill": ("-tr", lambda tensor, value: tensor.fill_(value)),
    "copy": ("-tt", _copy),
    **{f"get{n}d": ("rt" + "i" * n, lambda tensor, *at: tensor[at].item()) for n in range(1, 5)},
    **{
        f"set{n}d": ("-t" + "i" * n + "r", lambda tensor, *rest: tensor[rest[:-1]].fill_(rest[-1])) for n in range(1, 5)
    },
    "add": _into(torch.add, "tr"),
    "mul": _into(torch.mul, "tr"),
    "div": _into(lambda a, b: torch.div(a, b, rounding_mode=None if a.is_floating_point() else "trunc"), "tr"),
    "cadd": _into(lambda a, scale, b: torch.add(a, b.reshape(a.shape), alpha=scale), "trt"),
    "csub": _into(lambda a, scale, b: torch.sub(a, b.reshape(a.shape), alpha=scale), "trt"),
    "cmul": _into(lambda a, b: a * b.reshape(a.shape), "tt"),
    "addmm": _into(lambda beta, t, alpha, a, b: torch.addmm(t, a, b, beta=beta, alpha=alpha), "rtrtt"),
    "addmv": _into(lambda beta, t, alpha, a, b: torch.addmv(t, a, b, beta=beta, alpha=alpha), "rtrtt"),
    "sumall": ("dt", lambda tensor: tensor.sum(dtype=torch.float64).item()),
    "maxall": ("rt", lambda tensor: tensor.max().item()),
    "minall": ("rt", lambda tensor: tensor.min().item()),
}


class Library:
    def __init__(self, ffi: Any, lib: Any) -> None:
        self._ffi = ffi
        self._held: dict[Any, _Held] = {}
        """Each tensor that C can see, by the pointer to its struct."""
        self._thread = threading.local()
        self._types = {ffi.typeof(f"{prefix(*each)}Tensor *"): each for each in TYPES}
        ffi.def_extern("th_call")(self._call_from_c)

    def wrap(self, function: Any, _ffi: object = None) -> Any:
        if not callable(function):
            return function
        parameters = self._ffi.typeof(function).args

        @functools.wraps(function)
        def call(*arguments: Any) -> Any:
            tensors = {id(each): each for each in arguments if torch.is_tensor(each)}
            for index, (argument, parameter) in enumerate(zip(arguments, parameters)):
                self._check(argument, parameter, f"argument {index + 1} of {function.__name__}")
            with _on_their_gpu(list(tensors.values())), torch.no_grad(), self._lent(tensors) as pointers:
                given = [
                    self._ffi.cast("void *", pointers[id(each)]) if id(each) in pointers else each for each in arguments
                ]
                self._thread.error = None
                result = function(*(self._ffi.NULL if each is None else each for each in given))
                if self._thread.error:
                    raise vars(self._thread).pop("error")
                if isinstance(result, self._ffi.CData) and self._ffi.typeof(result) in self._types:
                    return self._held.pop(self._ffi.cast("th_tensor *", result)).tensor if result else None
                return result

        return call

    def _check(self, argument: Any, parameter: Any, place: str) -> None:
        """C would read any memory as its own type."""
        if not torch.is_tensor(argument):
            return
        if parameter not in self._types:
            raise TypeError(f"{place} is a {parameter.cname}, and was given a tensor")
        kind, is_cuda = self._types[parameter]
        # Comparisons gave bytes before torch had bool.
        dtype = torch.uint8 if argument.dtype == torch.bool else argument.dtype
        if (dtype, argument.device.type, argument.layout) != (
            KINDS[kind][1],
            "cuda" if is_cuda else "cpu",
            torch.strided,
        ):
            raise TypeError(f"{place} must be a torch{'.cuda' * is_cuda}.{kind}Tensor, and is a {argument.type()}")

    @contextlib.contextmanager
    def _lent(self, tensors: dict[int, Any]) -> Iterator[dict[int, Any]]:
        """Much C ignores strides, so it is given contiguous copies, and what it writes there is copied back."""
        lent = {key: _Held(self._ffi, each.detach().contiguous(), is_argument=True) for key, each in tensors.items()}
        before = {key: _geometry(each.tensor) for key, each in lent.items()}
        copies = {key: each.tensor.clone() for key, each in lent.items() if not tensors[key].is_contiguous()}
        self._held.update((each.pointer, each) for each in lent.values())
        made: list[Any] = []
        self._thread.made = made
        try:
            yield {key: each.pointer for key, each in lent.items()}
        except BaseException:
            for pointer in made:
                self._held.pop(pointer, None)
            raise
        finally:
            for each in lent.values():
                self._held.pop(each.pointer, None)
        for key, each in lent.items():
            if _geometry(each.tensor) != before[key]:
                tensors[key].set_(each.tensor)
            elif key in copies and not torch.equal(_bytes(each.tensor), _bytes(copies[key])):
                tensors[key].data.copy_(each.tensor)

    def _call_from_c(self, name: Any, values: Any) -> int:
        """`values[0]` holds the index of the function's type, and takes the result."""
        try:
            self._operate(self._ffi.string(name).decode(), values)
        except BaseException as error:
            self._thread.error = error
            return 1
        return 0

    def _operate(self, name: str, values: Any) -> None:
        ffi = self._ffi
        if name == "error":
            raise RuntimeError(ffi.string(ffi.cast("char *", values[1].p)).decode(errors="replace"))
        if name == "stream":
            values[0].i = torch.cuda.current_stream().cuda_stream
        elif name == "blas":
            values[0].i = torch.cuda.current_blas_handle()
        elif name in ("free", "retain"):
            held = self._held.get(ffi.cast("th_tensor *", values[1].p))
            if held and not held.is_argument:
                held.references += 1 if name == "retain" else -1
                if not held.references:
                    del self._held[held.pointer]
        else:
            self._compute(name, values)

    def _compute(self, name: str, values: Any) -> None:
        (letters, operation), (kind, is_cuda) = OPERATIONS[name], TYPES[values[0].i]
        real = "d" if KINDS[kind][1].is_floating_point else "i"
        result, parameters = letters[0], letters[1:]
        arguments = (
            [torch.empty(0, dtype=KINDS[kind][1], device="cuda" if is_cuda else "cpu")] if "e" in letters else []
        )
        arguments += [self._read(letter, values[at + 1], real) for at, letter in enumerate(parameters.lstrip("e"))]
        with torch.no_grad():
            answer = operation(*arguments)
        if result == "t":
            held = _Held(self._ffi, answer, is_argument=False)
            self._held[held.pointer] = held
            vars(self._thread).setdefault("made", []).append(held.pointer)
            values[0].p = held.pointer
        elif result != "-":
            setattr(values[0], real if result == "r" else result, answer)
        else:
            changed = self._held[self._ffi.cast("th_tensor *", values[1].p)]
            memory = changed.pointer.memory.data
            changed.describe()
            # A storage that grows may move, with all its views.
            if memory and changed.pointer.memory.data != memory:
                for each in [each for each in list(self._held.values()) if each.pointer.memory.data == memory]:
                    each.describe()

    def _read(self, letter: str, value: Any, real: str) -> Any:
        if letter in "ir":
            return getattr(value, real if letter == "r" else "i")
        if not value.p:
            return None
        if letter == "t":
            return self._held[self._ffi.cast("th_tensor *", value.p)].tensor
        sizes = self._ffi.cast("th_storage *", value.p)
        return self._ffi.unpack(self._ffi.cast("int64_t *", sizes.data), sizes.size)


class _Held:
    def __init__(self, ffi: Any, tensor: Any, *, is_argument: bool) -> None:
        self._ffi, self.is_argument, self.references = ffi, is_argument, 1
        # Its own tensor over the same memory, which C may resize without touching any other.
        self.tensor = tensor.new_empty(0).set_(tensor)
        self.pointer = ffi.new("th_tensor *")
        self.pointer.storage = ffi.addressof(self.pointer, "memory")
        self.describe()

    def describe(self) -> None:
        tensor, struct = self.tensor, self.pointer
        # TH has no scalars, and an empty tensor has no dimensions.
        sizes, strides = list(tensor.shape) or [1], list(tensor.stride()) or [1]
        if len(sizes) > MAX_DIMENSIONS:
            raise ValueError(f"a tensor for C can have {MAX_DIMENSIONS} dimensions, and this has {len(sizes)}")
        if tensor.is_contiguous():
            # torch lets a dimension of one element have any stride.
            strides = [torch.Size(sizes[at + 1 :]).numel() for at in range(len(sizes))]
        struct.size[0 : len(sizes)], struct.stride[0 : len(sizes)] = sizes, strides
        struct.rank, struct.nDimension = len(sizes), len(sizes) if tensor.numel() else 0
        struct.elements, struct.is_contiguous = tensor.numel(), tensor.is_contiguous()
        struct.device, struct.storageOffset = tensor.get_device(), tensor.storage_offset()
        storage = tensor.untyped_storage() if hasattr(tensor, "untyped_storage") else tensor.storage()
        struct.data = self._ffi.cast("void *", tensor.data_ptr())
        struct.memory.data = self._ffi.cast("void *", storage.data_ptr())
        struct.memory.size = storage.size() * storage.element_size() // tensor.element_size()


def _geometry(tensor: Any) -> tuple[object, ...]:
    return tensor.shape, tensor.stride(), tensor.data_ptr()


def _bytes(tensor: Any) -> Any:
    """For a comparison in which NaN equals itself."""
    return tensor.view(-1).view(torch.uint8)


def _on_their_gpu(tensors: list[Any]) -> Any:
    devices = {tensor.device for tensor in tensors if tensor.is_cuda}
    if len(devices) > 1:
        raise RuntimeError(f"the tensors are on different GPUs: {', '.join(sorted(map(str, devices)))}")
    return torch.cuda.device(devices.pop()) if devices else contextlib.nullcontext()
