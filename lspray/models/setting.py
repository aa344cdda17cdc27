"""The temperatures of the objective, in canonical form.

Notation, for the whole package. An example x has an output y and a hidden h, with s(y,h) = w·φ(x,y,h).

    A_y(t) = log Σ_h exp(t·s(y,h))      a = (α+β−1)/ε_h      b = β/ε_h
    S(y)   = (A_y(a) − A_y(b)) / (a − b)
    J(w)   = ½‖w‖² + C·risk(w)
    risk   = Σ_i ω_i [ε_y log Σ_y exp((Δ(y_i,y) + S_i(y))/ε_y) − S_i(y_i)]

ω_i = c_i/n is example i's *loss weight*. A *candidate* is one value of h, and its *share* is its part in S (see
`shares`). Scores are always maximised.
"""

import math
from numbers import Real
from typing import NamedTuple

from lspray.errors import InputError


def rounded(value: float) -> float:
    """`value` to 12 significant digits, with one zero."""
    return float(f"{value:.12g}") + 0.0


class Setting(NamedTuple):
    """ε_y and the pair a ≥ b. Every case in which S is max_h s has a = inf and b = 0."""

    epsilon_y: float
    a: float
    b: float

    @classmethod
    def of(cls, epsilon_y: float, epsilon_h: float, alpha: float, beta: float) -> "Setting":
        """The canonical form of the arguments: two sets of them that define one S give equal settings."""
        for name, value in (("epsilon_y", epsilon_y), ("epsilon_h", epsilon_h), ("alpha", alpha), ("beta", beta)):
            if not isinstance(value, Real) or not value >= 0 or (math.isinf(value) and name != "alpha"):
                kind = "a number or inf" if name == "alpha" else "a finite number"
                raise InputError(f"{name} must be {kind}, 0 or more; got {value!r}")
        # Rounded absolutely as well, or 0.7 + 0.3 − 1 would not be the 0 that it is meant to be.
        order = round(alpha + beta - 1, 14)
        if epsilon_h == 0 and order < 0:
            raise InputError(f"epsilon_h = 0 needs alpha + beta of 1 or more; got alpha = {alpha}, beta = {beta}")
        if epsilon_h == 0 or math.isinf(alpha):
            return cls(rounded(epsilon_y), math.inf, 0.0)
        b, a = sorted((rounded(order / epsilon_h), rounded(beta / epsilon_h)))
        return cls(rounded(epsilon_y), a, b)

    @property
    def is_max(self) -> bool:
        return self.a == math.inf
