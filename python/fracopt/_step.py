"""The entry "step" of a parameter's state."""


class Step(int):
    """The steps taken, with the other numbers that the rule carries from one step to the next."""

    fields: dict[str, float]

    def item(self) -> int:
        """For code that expects torch.optim's tensor."""
        return int(self)
