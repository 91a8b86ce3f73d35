"""Which engine to use."""

from torchmatrix.engines.client import Client
from torchmatrix.engines.container import ContainerEngine
from torchmatrix.engines.local import LocalEngine
from torchmatrix.engines.protocol import Choice, EngineOptions
from torchmatrix.errors import MachineLacks


def choose_engine(options: EngineOptions) -> Choice:
    if options.name == "local":
        return Choice(LocalEngine(), "it was asked for")
    if options.name != "auto":
        return Choice(ContainerEngine(Client.connect(options.name), options), "it was asked for")
    passed_over = []
    for name in ("docker", "podman"):
        try:
            engine = ContainerEngine(Client.connect(name), options)
        except MachineLacks as error:
            passed_over.append(error.cause)
        else:
            return Choice(engine, "; ".join([*passed_over, f"{name} answers"]), LocalEngine())
    return Choice(LocalEngine(), "; ".join(passed_over))
