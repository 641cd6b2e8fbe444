"""The options' types, for type checkers and editors. Their defaults and ranges are in C++."""

from typing import TypedDict


class StepOptions(TypedDict, total=False):
    maximize: bool


class SGDEOptions(StepOptions, total=False):
    lr_power: float
    radius: float


class SGDEROptions(StepOptions, total=False):
    regularization: float


class FracOptions(StepOptions, total=False):
    order: float
    delta: float
    rate_order: float
    lr_power: float
    weight_decay: float
    decoupled_weight_decay: bool


class FracSGDOptions(FracOptions, total=False):
    plain_first_step: bool


class FracAdagradOptions(FracSGDOptions, total=False):
    eps: float
    delta_in_accumulator: bool


class FracMomentumOptions(FracSGDOptions, total=False):
    momentum: float
    momentum_power: float


class FracAdamOptions(FracOptions, total=False):
    betas: tuple[float, float]
    eps: float
