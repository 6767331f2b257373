"""What the clients raise."""


class RpcError(Exception):
    """The node refused, or could not be asked. `code` is None if no node answered."""

    def __init__(self, code: int | None, message: str) -> None:
        super().__init__(message)
        self.code = code


class CallStopped(Exception):
    """The node has refused a guarded call, or holds it for approval. It did not run. The message is meant for the model."""

    def __init__(self, message: str, outcome: dict[str, str], reference: str | None) -> None:
        super().__init__(message)
        self.outcome = outcome
        self.reference = reference
