"""What `run`, `compare` and `certify` give: the keys of the command's `--json`, as attributes."""

import copy
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from ._errors import InputError

if TYPE_CHECKING:
    import pandas


class Fields(Mapping[str, Any]):
    """A JSON object whose keys can also be read as attributes. It cannot be changed."""

    _kinds: ClassVar[dict[str, type["Fields"]]] = {}
    """The classes of the objects inside it."""
    _when_absent: ClassVar[dict[str, Any]] = {}
    """The attributes for keys that the JSON leaves out when they have nothing to say."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields

    def __getitem__(self, key: str) -> Any:
        return _wrapped(self._fields[key], self._kinds.get(key, Fields))

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields]

    def __repr__(self) -> str:
        return repr(self._fields)

    def to_dict(self) -> dict[str, Any]:
        """A copy as plain dicts and lists."""
        return copy.deepcopy(self._fields)

    # A type checker should know only the attributes that are declared.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if not name.startswith("_") and name in self._fields:
                return self[name]
            if name in self._when_absent:
                return self._when_absent[name]
            raise AttributeError(f"{type(self).__name__} has no field {name!r}")


def _wrapped(value: Any, kind: type[Fields]) -> Any:
    if isinstance(value, list):
        return [_wrapped(item, kind) for item in value]
    return kind(value) if isinstance(value, dict) else value


class Failure(Fields):
    """Why one episode failed. For an exception in a function, `log_tail` is the traceback."""

    episode: int
    error_type: str
    party: Literal["player", "game", "host", "unknown"]
    slot: int | None
    player: str | None
    phase: str
    message: str
    causes: list[str]
    hint: str | None
    log: str | None
    log_tail: list[str]
    repeat: str


class Side(Fields):
    """How A or B fared in a comparison."""

    _when_absent: ClassVar[dict[str, Any]] = {"llm": None}

    player: str
    fallbacks: int
    own_fallbacks: int
    fallbacks_reported: bool
    timeouts: int
    failures: int
    episodes: int
    hardly_played: int
    latency: Fields | None
    llm: Fields | None
    slots: Fields


class Adjusted(Fields):
    """A's share of the points with the luck taken out. The verdict rests on it if it `decides`."""

    score: float
    interval: list[float] | None
    elo: float | None
    elo_interval: list[float | None] | None
    p: float | None
    variance_ratio: float | None
    decides: bool


class Step(Fields):
    """One step of a certification."""

    id: str
    status: Literal["pass", "warn", "fail", "skip"]
    detail: str
    reason: str | None
    summary: str
    findings: list[Fields]
    seconds: float


class _Result(Fields):
    """It prints as the command does, and a notebook shows it as tables and plots."""

    def __init__(self, done: dict[str, Any]) -> None:
        super().__init__(done["fields"])
        self._done = done

    def __repr__(self) -> str:
        return str(self._done["text"]).rstrip()

    def _repr_html_(self) -> str:
        return str(self._done["html"])


def _data_frame(rows: list[dict[str, Any]], columns: list[str]) -> "pandas.DataFrame":
    try:
        import pandas
    except ImportError as error:
        raise ImportError("to_pandas() needs pandas: pip install pandas") from error
    return pandas.DataFrame(rows, columns=columns)


class _Batch(_Result):
    _when_absent: ClassVar[dict[str, Any]] = {"llm_total": None, "shared_episodes": 0}

    format: int
    game: str
    config: str
    runtime: Literal["embedded", "process", "docker"]
    planned: int
    jobs: int
    oversubscribed: bool
    reused_containers: bool
    shared_episodes: int
    stopped: str | None
    llm_total: Fields | None
    seconds: float
    output: str

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each slot of each episode, read from the `output` folder.

        The columns are episode, seed, slot, player, score, won, fallbacks, status and seconds.
        """
        columns = ["episode", "seed", "slot", "player", "score", "won", "fallbacks", "status", "seconds"]
        if json.loads(Path(self.output, "summary.json").read_bytes()) != self._fields:
            raise InputError(f"a later run has replaced {self.output}", hint="give each its own output_dir")
        seatings = self._done["seatings"]
        rows = []
        with open(Path(self.output) / "episodes.jsonl", encoding="utf-8") as journal:
            for record in map(json.loads, journal):
                for slot, player in enumerate(seatings[(record["episode"] - 1) % len(seatings)]):
                    of_the_slot = {
                        "slot": slot,
                        "player": player,
                        "score": record["scores"] and record["scores"][slot],
                        "won": record["winner"] == slot,
                        "fallbacks": record["fallbacks"] and sum(record["fallbacks"][slot].values()),
                    }
                    rows.append({**record, **of_the_slot})
        return _data_frame(rows, columns)


class Summary(_Batch):
    """What `run` gives: the keys of `sandlot run-episode --json`. Lists of figures are by slot."""

    _kinds: ClassVar[dict[str, type[Fields]]] = {"failures": Failure}
    _when_absent: ClassVar[dict[str, Any]] = {"llm": None, "llm_total": None, "shared_episodes": 0}

    version: str
    game_config: Fields
    first_seed: int | None
    players: list[str]
    completed: int
    failed: int
    partial: bool
    scored: int
    wins: list[int]
    mean_scores: list[float | None]
    fallbacks: list[int]
    fallbacks_by_reason: list[Fields]
    fallbacks_reported: bool
    own_fallbacks: list[int]
    latency: list[Fields | None]
    llm: Fields | None
    failures_by_party: Fields
    failures_by_slot: list[int]
    failures: list[Failure]


class Comparison(_Batch):
    """What `compare` gives: the keys of `sandlot compare --json`. `finding` is the verdict on A."""

    _kinds: ClassVar[dict[str, type[Fields]]] = {"a": Side, "b": Side, "adjusted": Adjusted}

    design: Literal["pairs", "score", "rank"]
    a: Side
    b: Side
    pairs: int
    voided: Fields
    pentanomial: list[int] | None
    score: float | None
    elo: float | None
    elo_interval: list[float | None] | None
    elo_error: float | None
    normalized_elo: float | None
    normalized_elo_error: float | None
    los: float | None
    sign_test_p: float | None
    elo_bound: float | None
    adjusted: Adjusted | None
    metric: Fields | None
    margin: Fields
    margin_by_slot: Fields
    margin_bootstrap: Fields | None
    rough: bool
    identical: bool
    sprt: Fields | None
    llr: float | None
    verdict: str | None
    finding: Literal["better", "worse", "not_better", "not_worse", "unclear"]
    caveats: list[Fields]
    conclusion: str
    forecast: Fields | None
    worst_losses: list[Fields]


class Certification(_Result):
    """What `certify` gives: the keys of `sandlot certify --json`. It is true only if it `passed`."""

    _kinds: ClassVar[dict[str, type[Fields]]] = {"steps": Step}
    _when_absent: ClassVar[dict[str, Any]] = {"partial": False, "failed_step": None, "failure_reason": None}

    passed: bool
    manifest: str
    steps: list[Step]
    seconds: float
    host_fault: bool
    partial: bool
    failed_step: str | None
    failure_reason: str | None
    report: str
    output: str

    def __bool__(self) -> bool:
        return self.passed

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each step. The columns are id, status, summary, reason and seconds."""
        return _data_frame(self._fields["steps"], ["id", "status", "summary", "reason", "seconds"])
