"""Runs chains on a Claw and reports on them.

`dispatch_pulse` and `execute` block until the actions end. A caller that must not block drives the same
steps itself: `begin`, then `resume` with each action's result while `Execution.action` is set, then `frame`.
Those steps do no I/O and are handed the time. One adapter belongs to one thread.
"""

import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from math import inf
from typing import Any

from cns_bridge.contracts.chain import AgentState, ClawAction, Command, CommandChain, cost_of
from cns_bridge.contracts.pulse import LARGEST, ConstraintKind, IntentType, ReasoningPulse
from cns_bridge.contracts.telemetry import SensorPayload, Status, TelemetryFrame
from cns_bridge.nmi.claw import Claw
from cns_bridge.nmi.dispatcher import NmiDispatcher, PulseRefused
from cns_bridge.nmi.energy import TRIM_ABOVE, ConservationBudget, Tension
from cns_bridge.nmi.results import ActionResult, run_action
from cns_bridge.protocol.limits import DEFAULT_LIMITS
from cns_bridge.protocol.names import did_you_mean
from cns_bridge.runtime.settings.actions import ActionSettings

Action = ActionSettings | Callable[[ReasoningPulse], Any]


@dataclass
class Execution:
    """One pulse on its way. `action` names the action whose result it waits for, if any.

    `alert` is set on the one pulse that finds tension newly critical. `moved` is set once an action has
    reported how far the Claw went, which then stands in for the step.
    """

    pulse: ReasoningPulse
    tension: Tension
    status: Status = Status.SUCCESS
    reason: str | None = None
    action: str | None = None
    deadline: float = inf
    alert: bool = False
    may_have_run: bool = False
    moved: bool = False
    cost: float = 0.0
    actions_done: int = 0
    pending: deque[Command] = field(default_factory=deque)
    executed: list[str] = field(default_factory=list)
    trimmed: tuple[Command, ...] = ()
    sensed: dict[str, Any] = field(default_factory=dict)
    say: str | None = None


class ClawNmiAdapter:
    """`actions` maps a name to ActionSettings, or to a function that takes the pulse and returns sensor data.

    `bindings` maps an intent to one of those names.
    """

    def __init__(
        self,
        actions: Mapping[str, Action] | None = None,
        *,
        bindings: Mapping[str, str] | None = None,
        budget: ConservationBudget | None = None,
        claw: Claw | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.budget, self.claw = budget or ConservationBudget(), claw or Claw()
        self.declare(actions or {}, bindings)
        self._clock = clock
        self.updated = clock()
        self.gravity = 0.5
        self.alerted = False

    def declare(self, actions: Mapping[str, Action], bindings: Mapping[str, str] | None) -> None:
        """Replaces the actions and the bindings. What is under way goes on."""
        self.actions = dict(actions)
        needs = {
            name: action.needs
            for name, action in self.actions.items()
            if isinstance(action, ActionSettings) and action.needs is not None
        }
        self.dispatcher = NmiDispatcher(self.budget, claw=self.claw, bindings=bindings, needs=needs)

    def dispatch_pulse(self, pulse: ReasoningPulse) -> TelemetryFrame:
        """Translates, validates and runs the pulse. A refusal or a failure is a frame, not an exception."""
        return self._complete(self.begin(pulse, self._clock()))

    def execute(self, chain: CommandChain) -> TelemetryFrame:
        """Runs a chain that was made elsewhere, such as by PincherHook, at the present cost."""
        intent = IntentType.REFLEX if chain.reflex else IntentType.INTERACT
        pulse = ReasoningPulse(intent, energy_quota=LARGEST, pulse_id=chain.source_pulse_id)
        return self._complete(self.begin(pulse, self._clock(), chain))

    def reset(self) -> None:
        """Leaves Error. Energy and slots stay as they are."""
        self.claw.fault = None

    def budget_at(self, now: float) -> ConservationBudget:
        """A copy of the budget as time will have left it."""
        budget = replace(self.budget)
        budget.recover(now - self.updated)
        return budget

    def conclude(self, pulse: ReasoningPulse, now: float, status: Status, reason: str | None) -> Execution:
        """An execution that is over without running a command."""
        self.budget.recover(now - self.updated)
        self.updated = now
        return Execution(pulse, self.dispatcher.tension(pulse), status, reason)

    def begin(
        self, pulse: ReasoningPulse, now: float, chain: CommandChain | None = None, waited: float = 0.0
    ) -> Execution:
        """Pays for the whole chain, so that chains which overlap cannot overspend, and runs up to an action."""
        run = self.conclude(pulse, now, Status.SUCCESS, None)
        resting = pulse.intent_type == IntentType.REST
        if chain is None:
            chain = self.dispatcher.translate(pulse)
        else:
            cost = cost_of(len(chain), run.tension.level)
            chain = CommandChain(chain.source_pulse_id, chain.commands, cost, chain.trimmed, chain.reflex)
        if not resting:
            self._note_tension(run)
        if obstacle := self._obstacle(chain, resting):
            run.status, run.reason = Status.FAILURE, obstacle
            return run
        try:
            self.dispatcher.validate(pulse, chain, waited=waited)
        except PulseRefused as refusal:
            run.status, run.reason = Status.RETHINK, str(refusal)
            return run
        if resting:
            self.budget.rest()
            self.reset()
        self.budget.spend(chain.estimated_cost)
        run.cost, run.trimmed = chain.estimated_cost, chain.trimmed
        if pulse.constraints and (budgets := pulse.limits(ConstraintKind.TIME_BUDGET)):
            run.deadline = now - waited + min(budgets)
        if chain.trimmed:
            run.status = Status.PARTIAL_SUCCESS
            run.reason = f"tension {run.tension.level:.2f} trimmed {', '.join(map(str, chain.trimmed))}"
        run.pending.extend(chain.commands)
        self._advance(run)
        return run

    def resume(self, run: Execution, result: ActionResult) -> None:
        """Takes the result of `run.action`, and goes on up to the next action or the end."""
        name, run.action = run.action, None
        self.claw.running -= 1
        run.sensed.update(result.data)
        run.say = result.say or run.say
        run.may_have_run |= result.may_have_run
        if moved := SensorPayload.from_dict(result.data).positional_delta:
            self.claw.move(moved)
            run.moved = True
        if result.status != Status.SUCCESS:
            run.status, run.reason = result.status, f"action {name}: {result.reason}"
        if result.status == Status.FAILURE:
            self.claw.fault = run.reason
            if run.actions_done:
                run.status = Status.PARTIAL_SUCCESS
        if result.status.ok:
            run.actions_done += 1
            run.executed.append(f"{ClawAction.INVOKE} {name}")
            self._advance(run)

    def frame(self, run: Execution, now: float) -> TelemetryFrame:
        claw = self.claw
        return TelemetryFrame(
            run.pulse.pulse_id,
            datetime.fromtimestamp(now, UTC).isoformat(),
            run.tension.level,
            claw.state_hash,
            SensorPayload.from_dict(run.sensed) if run.sensed else SensorPayload(),
            run.status,
            run.reason,
            tuple(run.executed),
            tuple(map(str, run.trimmed)),
            claw.state,
            claw.equipped,
            self.budget.remaining,
            run.cost,
            run.tension.fuzziness,
            run.may_have_run,
            run.say,
        )

    def _note_tension(self, run: Execution) -> None:
        self.gravity = run.pulse.gravity
        # Judged by energy, not by this pulse's tension: a light pulse between two grave ones is no relief.
        if 1.0 - self.budget.share_left <= TRIM_ABOVE:
            self.alerted = False
        if run.tension.is_critical and not self.alerted:
            self.alerted = run.alert = True

    def _obstacle(self, chain: CommandChain, resting: bool) -> str | None:
        if self.claw.fault is not None and not (chain.reflex or resting):
            return f"the Claw is in Error until a rest or a reset, after: {self.claw.fault}"
        for command in chain.commands:
            if command.action == ClawAction.INVOKE and command.name not in self.actions:
                hint = did_you_mean(str(command.name), self.actions)
                return f"no action {command.name!r:.80} is declared{hint}"
        return None

    def _advance(self, run: Execution) -> None:
        claw = self.claw
        while run.pending:
            command = run.pending.popleft()
            if command.action == ClawAction.INVOKE:
                run.action = command.name
                claw.running += 1
                return
            run.executed.append(str(command))
            if command.slot:
                (claw.slots.add if command.action == ClawAction.EQUIP else claw.slots.discard)(command.slot)
            elif command.state == AgentState.ERROR:
                claw.fault = "a command set the state to Error"
            elif command.target and not run.moved:
                stride = run.sensed["positional_delta"] = claw.stride_toward(command.target)
                claw.move(stride)

    def _complete(self, run: Execution) -> TelemetryFrame:
        while run.action:
            self.resume(run, self._perform(run, run.action))
        return self.frame(run, self._clock())

    def _perform(self, run: Execution, name: str) -> ActionResult:
        action = self.actions[name]
        if isinstance(action, ActionSettings):
            if action.send:
                return ActionResult(Status.FAILURE, f"sending to {action.send} needs the bus")
            if action.needs_no_program:
                return ActionResult(Status.FAILURE, "its topic needs the bus")
            if action.confirm:
                return ActionResult(Status.FAILURE, "asking for its confirmation needs the bus")
            request = {**run.pulse.to_dict(), "action": name, "slots": {}}
            return run_action(action, request, time_limit(action, run, self._clock()), DEFAULT_LIMITS)
        try:
            result = ActionResult.reported(action(run.pulse))
        except Exception as error:
            return ActionResult(Status.FAILURE, f"{type(error).__name__}: {error}")
        if self._clock() > run.deadline:  # a function cannot be interrupted
            return replace(
                result, status=Status.FAILURE, reason="it outran the time budget", may_have_run=True
            )
        return result


def time_limit(action: ActionSettings, run: Execution, now: float) -> float:
    """The action's own limit, or what is left of the pulse's time budget if that is less."""
    return min(action.timeout, max(0.001, round(min(run.deadline - now, LARGEST), 3)))
