"""Decides what a pulse means, and whether it may run. Deciding spends and changes nothing."""

from collections.abc import Collection, Mapping

from cns_bridge.contracts.chain import (
    AgentState,
    Command,
    CommandChain,
    EquipmentSlot,
    cost_of,
    reflex_commands,
)
from cns_bridge.contracts.pulse import ConstraintKind, IntentType, ReasoningPulse
from cns_bridge.errors import CnsError
from cns_bridge.nmi.claw import Claw
from cns_bridge.nmi.energy import ConservationBudget, Tension

_THINK, _ACT = Command.set_state(AgentState.THINKING), Command.set_state(AgentState.ACTING)
_REST = (*map(Command.unequip, EquipmentSlot), Command.set_state(AgentState.IDLE))
# For each intent that is work: the slots that it equips, and whether it thinks before it acts.
_TABLE: dict[IntentType, tuple[tuple[EquipmentSlot, ...], bool]] = {
    IntentType.NAVIGATE: ((), True),
    IntentType.INTERACT: ((EquipmentSlot.ARMS,), False),
    IntentType.OBSERVE: ((EquipmentSlot.HEAD,), True),
    IntentType.EQUIP: ((EquipmentSlot.TORSO, EquipmentSlot.LEGS), False),
}


class PulseRefused(CnsError):
    """Energy or a constraint forbids the pulse. Its telemetry says ReThink."""


class NmiDispatcher:
    """`bindings` maps an intent to an action's name, and `needs` an action's name to the slots it needs."""

    def __init__(
        self,
        budget: ConservationBudget | None = None,
        *,
        claw: Claw | None = None,
        bindings: Mapping[str, str] | None = None,
        needs: Mapping[str, Collection[EquipmentSlot]] | None = None,
    ) -> None:
        self.budget, self.claw = budget or ConservationBudget(), claw or Claw()
        self.bindings = {IntentType(intent): action for intent, action in (bindings or {}).items()}
        self._needs = needs or {}

    def tension(self, pulse: ReasoningPulse) -> Tension:
        return Tension.of(pulse.gravity, self.budget)

    def translate(self, pulse: ReasoningPulse) -> CommandChain:
        """The pulse's chain at the present tension, trimmed if that is above 0.7."""
        intent, tension = pulse.intent_type, self.tension(pulse)
        action = self.bindings.get(intent)
        if intent == IntentType.REST:  # free, or an empty Claw could never recover
            return CommandChain(pulse.pulse_id, (*_REST, Command.invoke(action)) if action else _REST)
        reflex = intent == IntentType.REFLEX
        commands = reflex_commands(None, action) if reflex else self._work(pulse, action)
        kept = tuple(command for command in commands if command.essential or not tension.should_trim)
        trimmed = tuple(command for command in commands if command not in kept)
        return CommandChain(pulse.pulse_id, kept, cost_of(len(kept), tension.level), trimmed, reflex)

    def validate(
        self, pulse: ReasoningPulse, chain: CommandChain | None = None, *, waited: float = 0.0
    ) -> None:
        """Raises PulseRefused, with the reason, unless the chain may run now.

        `chain` defaults to the pulse's own. `waited` is how many seconds ago the pulse reached the bus.
        """
        chain = self.translate(pulse) if chain is None else chain
        # A reflex is judged as if the Claw were fresh, so fatigue alone can never refuse it.
        cost = cost_of(len(chain), 0.0) if chain.reflex else chain.estimated_cost
        if cost > pulse.energy_quota:
            raise PulseRefused(f"it costs {cost:g}, over its energy quota of {pulse.energy_quota:g}")
        for constraint in pulse.constraints:
            limit = constraint.value
            match constraint.kind:
                case ConstraintKind.TIME_BUDGET if waited >= limit:
                    raise PulseRefused(f"its time budget of {limit:g} s ran out before it could start")
                case ConstraintKind.ENERGY_CEILING if cost > limit:
                    raise PulseRefused(f"it costs {cost:g}, over its energy ceiling of {limit:g}")
                case ConstraintKind.PRECISION:
                    self._check_precision(pulse, chain, limit)
                case ConstraintKind.REQUIRED_SLOTS:
                    self._check_slots(chain, limit)
                case ConstraintKind.AVOIDED_STATES:
                    self._check_states(pulse, chain, limit)
        if not (chain.reflex or self.budget.can_afford(cost)):
            raise PulseRefused(
                f"it costs {cost:g}, and only {self.budget.remaining:.3g} energy is left; rest, or wait"
            )

    def _work(self, pulse: ReasoningPulse, action: str | None) -> tuple[Command, ...]:
        intent = pulse.intent_type
        slots, thinks = _TABLE[intent]
        needed = self._needs.get(action, slots) if action else slots
        essential = set(needed).union(*pulse.limits(ConstraintKind.REQUIRED_SLOTS))
        commands = [
            Command.equip(slot, essential=slot in essential)
            for slot in EquipmentSlot
            if slot in slots or slot in needed
        ]
        if thinks:
            commands.append(_THINK)
        if action or intent != IntentType.EQUIP:
            commands.append(_ACT)
        if action:
            commands.append(Command.invoke(action))
        if intent == IntentType.NAVIGATE:  # after the action, so that a blocked way leaves the position alone
            commands.append(Command.step(pulse.target_coordinates))
        elif not action and intent != IntentType.EQUIP:
            commands.append(Command.step())
        return tuple(commands)

    def _check_precision(self, pulse: ReasoningPulse, chain: CommandChain, wanted: float) -> None:
        tension = self.tension(pulse)
        possible = round(1.0 - tension.fuzziness, 9)
        if possible < wanted and not (chain.reflex or pulse.intent_type == IntentType.REST):
            raise PulseRefused(
                f"it needs a precision of {wanted:g}, and tension {tension.level:.2f} allows {possible:.2f}"
            )

    def _check_slots(self, chain: CommandChain, required: tuple[EquipmentSlot, ...]) -> None:
        held = self.claw.slots | {command.slot for command in chain if command.action == "equip"}
        if missing := [slot for slot in required if slot not in held]:
            raise PulseRefused(f"a required slot is not equipped: {', '.join(missing)}")

    def _check_states(
        self, pulse: ReasoningPulse, chain: CommandChain, avoided: tuple[AgentState, ...]
    ) -> None:
        states = chain.states
        if self.claw.state == AgentState.ERROR and pulse.intent_type != IntentType.REST:
            states.append(AgentState.ERROR)
        if entered := [state for state in avoided if state in states]:
            raise PulseRefused(f"it would pass through an avoided state: {', '.join(entered)}")
