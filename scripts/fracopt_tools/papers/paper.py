"""What the reproduction of any paper consists of."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from fracopt.report import results
from fracopt.report.page import Table
from fracopt.report.plotting import Chart
from fracopt_tools import command


@dataclass(frozen=True)
class Workspace:
    folder: Path
    quick: bool

    def sweep(self, name: str, flags: str, *more: str) -> results.Results:
        """Runs `fracopt`. Paths go in `more`, which is not split into words."""
        out = self.folder / (f"{name}-quick" if self.quick else name)
        words = [str(command.fracopt_binary()), *shlex.split(flags), *more]
        command.run_sweep(words, out, quiet=True)
        return results.load(out)


@dataclass(frozen=True)
class Check:
    """One testable part of a claim, and what was measured for it."""

    passed: bool
    question: str
    measured: str

    def __str__(self) -> str:
        return f"{self.question} {'Yes' if self.passed else 'No'}: {self.measured}."


@dataclass(frozen=True)
class Claim:
    statement: str
    checks: list[Check]

    @property
    def standing(self) -> str:
        passed = [check.passed for check in self.checks]
        return "holds" if all(passed) else "holds in part" if any(passed) else "does not hold"


@dataclass(frozen=True)
class Reproduction:
    citation: str
    method: str
    claims: list[Claim]
    tables: list[Table]
    charts: list[Chart]

    def __str__(self) -> str:
        lines = [self.citation, self.method]
        for number, claim in enumerate(self.claims, start=1):
            lines.append(f"\n{number}. {claim.statement} [{claim.standing}]")
            lines += [f"   {check}" for check in claim.checks]
        for table in self.tables:
            lines += ["", table.caption, *(" | ".join(row) for row in [table.header, *table.rows])]
        return "\n".join(lines)
